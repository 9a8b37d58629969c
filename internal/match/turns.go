package match

import (
	"context"
	"errors"
	"sync"
)

var errBusy = errors.New("no turn came in time")

// turns lets a few pieces of slow work run at once. Each task first queues in a
// lane of its own, so a flood from one task puts only a few places between
// another task and its turn.
type turns struct {
	running chan struct{}
	mutex   sync.Mutex
	lanes   map[string]*lane
}

type lane struct {
	places chan struct{}
	users  int
}

// maxLaneUsers bounds the waiting work of one task.
const maxLaneUsers = 256

func newTurns(atOnce int) *turns {
	return &turns{running: make(chan struct{}, atOnce), lanes: map[string]*lane{}}
}

// take runs work in its turn, or returns errBusy if the context ends first.
func (t *turns) take(ctx context.Context, task string, work func() error) error {
	l, users := t.count(task, 1)
	defer t.count(task, -1)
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
func (t *turns) count(task string, change int) (l *lane, users int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if l = t.lanes[task]; l == nil {
		l = &lane{places: make(chan struct{}, cap(t.running))}
		t.lanes[task] = l
	}
	if l.users += change; l.users == 0 {
		delete(t.lanes, task)
	}
	return l, l.users
}
