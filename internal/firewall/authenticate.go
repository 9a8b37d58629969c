package firewall

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// tokenLife is how soon traffic that pays nothing learns of a revocation made
	// by another process. Payments learn at once, in their transaction.
	tokenLife    = time.Second
	cachedTokens = 16384
)

// Authenticate returns the agent that a token stands for, or nil. The token of
// an expired task still names its agent, so that it can be told why it is refused.
func (f *Firewall) Authenticate(token config.TokenHash) *config.Principal {
	if agent := f.Policy.Tokens.Agent(token); agent != nil {
		return agent
	}
	known, fresh, generation := f.issued.find(token)
	if fresh {
		return known
	}
	var agent *config.Principal
	err := f.Store.Read(context.Background(), func(snapshot store.Snapshot) error {
		id, found, err := store.Read[string](snapshot, tokenKey(token))
		if !found {
			return err
		}
		issued, found, err := ReadTask(snapshot, id)
		if found && issued.RevokedAt.IsZero() {
			agent = f.principalFor(issued)
		}
		return err
	})
	if err != nil {
		return known // while the store is away, no payment leaves anyway
	}
	f.issued.keep(token, agent, generation)
	return agent
}

// issuedTokens spares each request a read of the store.
type issuedTokens struct {
	mu   sync.Mutex
	seen *simplelru.LRU[config.TokenHash, seenToken]
	// generation counts revocations, so that a read from before one is not kept.
	generation uint64
}

type seenToken struct {
	agent      *config.Principal
	at         time.Time
	generation uint64
}

func (t *issuedTokens) find(token config.TokenHash) (agent *config.Principal, fresh bool, generation uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen, _ = simplelru.NewLRU[config.TokenHash, seenToken](cachedTokens, nil) // fails only for a size below one
	}
	seen, found := t.seen.Get(token)
	if !found || seen.generation != t.generation {
		return nil, false, t.generation // it may be the one that was revoked
	}
	return seen.agent, time.Since(seen.at) < tokenLife, t.generation
}

func (t *issuedTokens) keep(token config.TokenHash, agent *config.Principal, generation uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if agent == nil {
		t.seen.Remove(token)
	} else {
		t.seen.Add(token, seenToken{agent, time.Now(), generation})
	}
}

func (t *issuedTokens) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.generation++
}
