package proxy

import (
	"crypto/sha256"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	// challengeLife is how long a seller's description is taken to hold.
	challengeLife = 10 * time.Minute
	// challengeMemoryBytes bounds the memory. Forgetting costs one unpaid request.
	challengeMemoryBytes = 16 << 20
	challengeOverhead    = 256
)

// challengeMemory holds the challenge that each request last got.
type challengeMemory struct {
	mu    sync.Mutex
	seen  *simplelru.LRU[[sha256.Size]byte, seenChallenge]
	bytes int
}

type seenChallenge struct {
	challenge *x402.Challenge
	// bodySHA256 and bodyStart describe the request that got an A2A task's challenge.
	bodySHA256, bodyStart string
	at                    time.Time
}

func (s seenChallenge) size() int { return s.challenge.Size() + len(s.bodyStart) + challengeOverhead }

// bodyKey names a request by all of its body. Only a seller that has answered in
// JSON-RPC is trusted to ignore a call's id, as the request's own Key does.
func (x *exchange) bodyKey() string {
	if x.content.call() == nil {
		return "body " + x.request.Key()
	}
	return "body " + x.request.Key() + " " + x.content.digest()
}

// callKey names a call whose challenge came in a JSON-RPC answer.
func callKey(request *firewall.Request) string { return "call " + request.Key() }

// taskKey names an A2A task at one URL, so that its challenge vouches for nothing else that the host sells.
func (x *exchange) taskKey(id string) string {
	target := strings.Replace(x.request.Target, "/message:stream", "/message:send", 1)
	return "task " + x.Agent.Name + " " + x.Host + target + " " + id
}

func newChallengeMemory() *challengeMemory {
	memory := &challengeMemory{}
	// The only error is for a size that is not positive.
	memory.seen, _ = simplelru.NewLRU(challengeMemoryBytes/challengeOverhead, func(_ [sha256.Size]byte, old seenChallenge) {
		memory.bytes -= old.size()
	})
	return memory
}

func (m *challengeMemory) remember(request string, seen seenChallenge) {
	key := sha256.Sum256([]byte(request))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen.Remove(key)
	seen.at = time.Now()
	m.seen.Add(key, seen)
	for m.bytes += seen.size(); m.bytes > challengeMemoryBytes; {
		m.seen.RemoveOldest()
	}
}

func (m *challengeMemory) find(request string) seenChallenge {
	key := sha256.Sum256([]byte(request))
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen, found := m.seen.Get(key); found && time.Since(seen.at) < challengeLife {
		return seen
	}
	return seenChallenge{}
}
