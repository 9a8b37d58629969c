package proxy

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	// roomPerAgent bounds the bodies that one agent's requests keep in memory together.
	roomPerAgent = 512 << 20
	// roomForAnswers bounds what is kept in memory to read sellers' answers, for all agents together.
	roomForAnswers = 256 << 20
	// freeBodyBytes is the size up to which a body costs no more than its connection.
	freeBodyBytes = 64 << 10
	roomPatience  = time.Second
)

// The rooms outlive a reload, as requests do.
var (
	// rooms holds a *semaphore.Weighted for each agent's name.
	rooms      sync.Map
	answerRoom = semaphore.NewWeighted(roomForAnswers)
)

// withRoom runs read once there is memory for the most that the body can take.
// What the body then keeps stays counted until the request ends.
func (x *exchange) withRoom(read func() error) error {
	most, codings := x.out.ContentLength, codingsOf(x.out.Header)
	if most < 0 || most > x402.MaxBodyBytes || codings != nil {
		most = x402.MaxBodyBytes
	}
	decoding := decodingBytes(codings, x.out.ContentLength)
	if most += decoding; most <= freeBodyBytes {
		return read()
	}
	stored, known := rooms.Load(x.Agent.Name)
	if !known {
		stored, _ = rooms.LoadOrStore(x.Agent.Name, semaphore.NewWeighted(roomPerAgent))
	}
	room := stored.(*semaphore.Weighted)
	if !room.TryAcquire(most) {
		wait, cancel := context.WithTimeout(x.ctx, roomPatience)
		defer cancel()
		if room.Acquire(wait, most) != nil {
			return reply.Errorf(http.StatusServiceUnavailable, "TOO_MANY_BODIES",
				"This agent's requests under way hold their limit of %d MiB of bodies. Nothing was sent.", roomPerAgent>>20)
		}
	}
	err := read()
	kept := int64(len(x.content.text))
	if x.content.held != nil {
		kept = max(kept, int64(len(x.content.held.start)))
	} else if x.content.upload != nil {
		kept += decoding
	}
	kept = min(kept, most)
	room.Release(most - kept)
	context.AfterFunc(x.ctx, func() { room.Release(kept) })
	return err
}

// decodingBytes is about the most that decoding a body takes, however little of it is sent. The length may be unknown.
func decodingBytes(codings []string, length int64) (size int64) {
	if length < 0 || len(codings) > 1 {
		length = MaxPaidBodyBytes
	}
	for _, coding := range codings[:min(len(codings), maxCodings)] {
		size += min(length, maxWaitingBytes)
		switch {
		case coding == "br":
			size += maxBrotliWindow
		case coding == "zstd":
			size += maxZstdWindow
		case isSnappy(coding):
			size += min(length, maxSnappyBlock) + min(length, maxSnappyBlock/maxSnappyExpansion)*maxSnappyExpansion
		}
	}
	return size
}

// share is the part of the answers' room that one answer holds, until its request ends. An answer
// that gets none passes unread, which only defers the decision to the payment.
type share struct {
	answer *http.Response

	mu              sync.Mutex
	held            int64
	watching, ended bool
}

// resize reports whether the answer may keep so many bytes in memory.
func (s *share) resize(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch more := int64(max(size-freeBodyBytes, 0)) - s.held; {
	case more < 0:
		answerRoom.Release(-more)
		s.held += more
	case more == 0:
	case s.ended || !answerRoom.TryAcquire(more):
		return false
	default:
		if s.held += more; !s.watching {
			s.watching = true
			context.AfterFunc(s.answer.Request.Context(), s.end)
		}
	}
	return true
}

func (s *share) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	answerRoom.Release(s.held)
	s.held, s.ended = 0, true
}
