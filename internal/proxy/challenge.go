package proxy

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/x402"
)

// screen passes on a 402 with only the offers that would be allowed, or
// refuses it. The challenge is remembered if the request's body is known.
func (x *exchange) screen(response *http.Response, remember bool) (kept *http.Response, err error) {
	defer func() {
		if kept != response {
			_ = response.Body.Close()
		}
	}()
	challenge, text, err := readChallenge(response)
	if err != nil {
		return nil, err
	} else if challenge == nil {
		return response, nil
	}
	if remember {
		x.challenges.remember(x.request.Key(), challenge)
	}
	keep, refused, err := x.firewall.Screen(x.out.Context(), &x.request, challenge)
	if err != nil {
		return nil, err
	} else if refused != nil {
		return x.refusal(refused), nil
	} else if !slices.Contains(keep, false) {
		return response, nil
	}
	if text, err = x402.KeepOffers(response.Header, text, keep); err != nil {
		return nil, err
	} else if text != nil {
		replaceBody(response, text)
	}
	return response, nil
}

// readChallenge reads the terms in a 402, and its body as text. The response
// can still be read from its start.
func readChallenge(response *http.Response) (*x402.Challenge, []byte, error) {
	if response.StatusCode != http.StatusPaymentRequired {
		return nil, nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(response.Body, x402.MaxChallengeBytes+1))
	if err != nil {
		return nil, nil, upstreamError{err}
	}
	response.Body = readCloser{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	// No client takes terms from a body that is too large or cannot be decoded.
	text, err := decodeContent(response.Header, start, x402.MaxChallengeBytes)
	if err != nil {
		text = nil
	}
	challenge, err := x402.ReadChallenge(response.Header, text)
	return challenge, text, err
}

func replaceBody(response *http.Response, text []byte) {
	response.Body = readCloser{bytes.NewReader(text), response.Body}
	response.ContentLength = int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
	for _, stale := range []string{"Content-Encoding", "Etag", "Content-Digest", "Repr-Digest", "Digest"} {
		response.Header.Del(stale)
	}
}

type readCloser struct {
	io.Reader
	io.Closer
}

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
	at        time.Time
}

func newChallengeMemory() *challengeMemory {
	memory := &challengeMemory{}
	// The only error is for a size that is not positive.
	memory.seen, _ = simplelru.NewLRU(challengeMemoryBytes/challengeOverhead, func(_ [sha256.Size]byte, old seenChallenge) {
		memory.bytes -= old.challenge.Size() + challengeOverhead
	})
	return memory
}

func (m *challengeMemory) remember(request string, challenge *x402.Challenge) {
	key := sha256.Sum256([]byte(request))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen.Remove(key)
	m.seen.Add(key, seenChallenge{challenge, time.Now()})
	for m.bytes += challenge.Size() + challengeOverhead; m.bytes > challengeMemoryBytes; {
		m.seen.RemoveOldest()
	}
}

func (m *challengeMemory) find(request string) *x402.Challenge {
	key := sha256.Sum256([]byte(request))
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen, found := m.seen.Get(key); found && time.Since(seen.at) < challengeLife {
		return seen.challenge
	}
	return nil
}
