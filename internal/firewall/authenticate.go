package firewall

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// tokenLife is how soon traffic that pays nothing learns of a revocation made
	// by another replica. Payments learn at once, in their transaction.
	tokenLife    = time.Second
	cachedTokens = 16384
)

// Authenticate returns the agent that a token stands for, or nil. The token of
// an expired task still names its agent, so that it can be told why it is refused.
func (f *Firewall) Authenticate(token config.TokenHash) *config.Principal {
	if agent := f.Policy.Tokens.Agent(token); agent != nil {
		return agent
	}
	generation := revocations.Load()
	known := f.issued.find(token, generation)
	if known.agent != nil && (!f.Store.Shared() || time.Since(known.at) < tokenLife) {
		return known.agent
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
		return known.agent // while the store is away, no payment leaves anyway
	}
	f.issued.keep(token, agent, generation)
	return agent
}

// issuedTokens spares each request a read of the store.
type issuedTokens struct {
	mu   sync.Mutex
	seen *simplelru.LRU[config.TokenHash, seenToken]
}

// revocations counts those of this process, under any policy. A token that was
// read before one is read again.
var revocations atomic.Uint64

type seenToken struct {
	agent      *config.Principal
	at         time.Time
	generation uint64
}

func (t *issuedTokens) find(token config.TokenHash, generation uint64) seenToken {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seen == nil {
		t.seen, _ = simplelru.NewLRU[config.TokenHash, seenToken](cachedTokens, nil) // fails only for a size below one
	}
	if seen, _ := t.seen.Get(token); seen.generation == generation {
		return seen
	}
	return seenToken{}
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
