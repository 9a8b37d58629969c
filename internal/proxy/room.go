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
	// freeBodyBytes is the size up to which a body costs no more than its connection.
	freeBodyBytes = 64 << 10
	roomPatience  = time.Second
)

// rooms holds a *semaphore.Weighted for each agent's name. It outlives a reload, as requests do.
var rooms sync.Map

// withRoom runs read once there is memory for the most that the body can take.
// What the body then keeps stays counted until the request ends.
func (x *exchange) withRoom(read func() error) error {
	most := x.out.ContentLength
	if most < 0 || most > x402.MaxBodyBytes || codingsOf(x.out.Header) != nil {
		most = x402.MaxBodyBytes
	}
	if most <= freeBodyBytes {
		return read()
	}
	stored, _ := rooms.LoadOrStore(x.Agent.Name, semaphore.NewWeighted(roomPerAgent))
	room := stored.(*semaphore.Weighted)
	wait, cancel := context.WithTimeout(x.ctx, roomPatience)
	defer cancel()
	if room.Acquire(wait, most) != nil {
		return reply.Errorf(http.StatusServiceUnavailable, "TOO_MANY_BODIES",
			"This agent's requests under way hold their limit of %d MiB of bodies. Nothing was sent.", roomPerAgent>>20)
	}
	err := read()
	kept := int64(len(x.content.text))
	if x.content.held != nil {
		kept = max(kept, int64(len(x.content.held.start)))
	}
	kept = min(kept, most)
	room.Release(most - kept)
	context.AfterFunc(x.ctx, func() { room.Release(kept) })
	return err
}
