package match

import (
	"context"
	"errors"
	"sync"
)

var errBusy = errors.New("no turn came in time")

// turns lets a few pieces of slow work run at once. Each agent first queues in a
// lane of its own, so a flood from one agent puts only a few places between
// another agent and its turn.
type turns struct {
	running chan struct{}
	mutex   sync.Mutex
	lanes   map[string]*lane
}

type lane struct {
	places chan struct{}
	users  int
}

// maxLaneUsers bounds the waiting work of one lane.
const maxLaneUsers = 256

func newTurns(atOnce int) *turns {
	return &turns{running: make(chan struct{}, atOnce), lanes: map[string]*lane{}}
}

// take runs work in its turn, or returns errBusy if the context ends first.
func (t *turns) take(ctx context.Context, name string, work func() error) error {
	l, users := t.count(name, 1)
	defer t.count(name, -1)
	if users > maxLaneUsers {
		return errBusy
	}
	return holding(ctx, l.places, func() error { return holding(ctx, t.running, work) })
}

func holding(ctx context.Context, places chan struct{}, work func() error) error {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
		return work()
	case <-ctx.Done():
		return errBusy
	}
}

// count changes the number of a lane's users. A lane lasts while it has any.
func (t *turns) count(name string, change int) (l *lane, users int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if l = t.lanes[name]; l == nil {
		l = &lane{places: make(chan struct{}, cap(t.running))}
		t.lanes[name] = l
	}
	if l.users += change; l.users == 0 {
		delete(t.lanes, name)
	}
	return l, l.users
}
