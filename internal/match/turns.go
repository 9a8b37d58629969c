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

// take waits for a turn, which lasts until leave is called. It returns errBusy if the context ends first.
func (t *turns) take(ctx context.Context, name string) (leave func(), err error) {
	l, users := t.count(name, 1)
	if users <= maxLaneUsers && enter(ctx, l.places) {
		if enter(ctx, t.running) {
			return func() {
				<-t.running
				<-l.places
				t.count(name, -1)
			}, nil
		}
		<-l.places
	}
	t.count(name, -1)
	return nil, errBusy
}

func enter(ctx context.Context, places chan struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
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
