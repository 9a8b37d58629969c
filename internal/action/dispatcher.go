package action

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// MaxPerHost is how many deliveries to one host may be under way. Past
	// maxDeliveries in all, each host still gets one, so slow ones hold up no other.
	MaxPerHost    = 128
	maxDeliveries = 2048
	// drainTime is how long Close lets deliveries that are under way go on.
	drainTime = 10 * time.Second
)

// ticket is a hint that a job may be due. The store has the truth, so a ticket
// that is stale, or held by two dispatchers, does no harm.
type ticket struct{ id, host string }

func (j *job) ticket() ticket   { return ticket{j.ID, j.Host} }
func (t ticket) String() string { return t.id + " " + t.host }

func parseTicket(name string) (t ticket) {
	t.id, t.host, _ = strings.Cut(name, " ")
	return t
}

// lane is the line of jobs for one host.
type lane struct {
	waiting []ticket
	workers int
}

// Dispatcher runs the deliveries of one store. It outlives a configuration, so
// a reload neither aborts a delivery nor waits for it.
type Dispatcher struct {
	store *store.Store
	log   *slog.Logger
	name  string

	// stopping ends the taking of new work, and aborting the work under way.
	stopping, aborting context.Context
	stop, abort        context.CancelFunc
	running            sync.WaitGroup

	mu sync.Mutex
	// queues holds the configurations that are running. The last one is in force.
	queues []*Queue
	lanes  map[string]*lane
	// inLine holds the tickets that wait in a lane.
	inLine  map[ticket]bool
	frozen  map[sender][]ticket
	workers int
}

// NewDispatcher makes a dispatcher, which starts when its first Queue runs.
func NewDispatcher(s *store.Store, log *slog.Logger) *Dispatcher {
	d := &Dispatcher{
		store: s, log: log, name: rand.Text()[:10],
		lanes: map[string]*lane{}, inLine: map[ticket]bool{}, frozen: map[sender][]ticket{},
	}
	d.stopping, d.stop = context.WithCancel(context.Background())
	d.aborting, d.abort = context.WithCancel(context.Background())
	return d
}

func (d *Dispatcher) use(q *Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A configuration that ended before this one ran was kept only for want of another.
	first := len(d.queues) == 0
	d.queues = append(slices.DeleteFunc(d.queues, func(old *Queue) bool { return old.ended }), q)
	if first && d.stopping.Err() == nil {
		d.running.Go(d.watch)
	}
}

// drop ends a configuration. If a reload failed, the one before it is in force again.
func (d *Dispatcher) drop(q *Queue) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q.ended = true; len(d.queues) > 1 {
		d.queues = slices.DeleteFunc(d.queues, func(other *Queue) bool { return other == q })
	}
}

func (d *Dispatcher) current() *Queue {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queues[len(d.queues)-1]
}

// offer puts jobs in line. It never blocks, so a transaction may call it.
func (d *Dispatcher) offer(tickets ...ticket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range tickets {
		if d.inLine[t] || d.stopping.Err() != nil {
			continue
		}
		line := d.lanes[t.host]
		if line == nil {
			line = new(lane)
			d.lanes[t.host] = line
		}
		d.inLine[t], line.waiting = true, append(line.waiting, t)
		d.hire(t.host, line)
	}
}

// hire gives a lane with jobs in line another worker, if it may have one.
func (d *Dispatcher) hire(host string, line *lane) {
	if len(line.waiting) == 0 || line.workers >= MaxPerHost || line.workers > 0 && d.workers >= maxDeliveries {
		return
	}
	line.workers++
	d.workers++
	d.running.Go(func() {
		for t, found := d.take(host, line); found; t, found = d.take(host, line) {
			d.current().deliver(t)
		}
	})
}

// take returns the next job of a lane, or lets its worker go.
func (d *Dispatcher) take(host string, line *lane) (t ticket, found bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(line.waiting) == 0 || d.stopping.Err() != nil {
		d.workers--
		if line.workers--; line.workers == 0 {
			delete(d.lanes, host)
		}
		return t, false
	}
	t, line.waiting = line.waiting[0], line.waiting[1:]
	delete(d.inLine, t)
	if len(line.waiting) > line.workers {
		d.hire(host, line) // room may have come free since they were offered
	}
	return t, true
}

// Close stops the deliveries. One that is still under way after a while is cut
// off, and recorded as having got no answer.
func (d *Dispatcher) Close() error {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	defer time.AfterFunc(drainTime, d.abort).Stop()
	d.running.Wait()
	d.abort()
	return nil
}
