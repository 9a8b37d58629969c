package proxy

import (
	"bytes"
	"crypto/sha256"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/x402"
)

// screen passes on a 402 with only the offers that would be allowed, or
// refuses it. The challenge is remembered if the request's body is known.
func (x *exchange) screen(response *http.Response) (kept *http.Response, err error) {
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
	x.content.describe(&x.request)
	if x.content.upload == nil {
		x.challenges.remember(x.bodyKey(), seenChallenge{challenge: challenge})
	}
	keep, refused, err := x.firewall.Screen(x.ctx, &x.request, challenge)
	switch {
	case err != nil:
		return nil, err
	case refused != nil:
		return x.refusal(refused), nil
	case !slices.Contains(keep, false):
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
	text, err := decodeContent(codingsOf(response.Header), start, x402.MaxChallengeBytes)
	if err != nil {
		text = nil
	}
	challenge, err := x402.ReadChallenge(response.Header, text)
	return challenge, text, err
}

func replaceBody(response *http.Response, text []byte) {
	response.Body = readCloser{bytes.NewReader(text), response.Body}
	forgetBody(response.Header)
	response.ContentLength = int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
}

// forgetBody drops the headers that are true only of a body's original bytes.
func forgetBody(header http.Header) {
	for _, stale := range []string{"Content-Length", "Content-Encoding", "Etag", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		header.Del(stale)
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
