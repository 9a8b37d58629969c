package action_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

// world is a target that honours no Idempotency-Key. A request's path is its
// script, a letter for each attempt: ok, busy, refused connection, done with no answer.
type world struct {
	mu sync.Mutex
	// done counts the times that each action was carried out.
	done map[string]int
}

func (w *world) RoundTrip(out *http.Request) (*http.Response, error) {
	script := out.URL.Path[1:]
	outcome := script[(int(out.Header.Get(action.AttemptHeader)[0]-'1'))%len(script)]
	if outcome == 'r' {
		return nil, errors.New("connection refused")
	}
	httptrace.ContextClientTrace(out.Context()).GotConn(httptrace.GotConnInfo{})
	response := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}, Body: http.NoBody}
	if outcome == 'b' {
		return response, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[out.Header.Get(action.IDHeader)]++
	if response.StatusCode = http.StatusOK; outcome == 'd' {
		return nil, errors.New("connection reset")
	}
	return response, nil
}

// chaos is random calls, failed commits, restarts and steps of the clock.
type chaos struct {
	*rig
	world *world
	disk  *storetest.Faulty
	ids   []string
	// byKey is the action that a dedupe key gave. The other two hold acknowledged calls.
	byKey               map[string]string
	cancelled, released map[string]bool
}

func (h *chaos) start(t *rapid.T) {
	var ahead int64
	if h.rig != nil {
		// The store goes first, so deliveries under way are never recorded, as in a crash.
		_ = h.store.Close()
		_ = h.dispatcher.Close()
		ahead = h.ahead.Load()
	}
	h.disk.Next(nil)
	h.rig = rigOn(t, storetest.Open(t, h.disk), setup{Settings: action.Settings{Transport: h.world}})
	h.ahead.Store(ahead)
}

func (h *chaos) pick(t *rapid.T) string {
	if len(h.ids) == 0 {
		t.Skip("there is no action yet")
	}
	return h.ids[rapid.IntRange(0, 99).Draw(t, "action")%len(h.ids)]
}

func (h *chaos) steps(outer *rapid.T) map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"send": func(t *rapid.T) {
			spec := action.Spec{
				URL: "http://target.test/" + rapid.StringMatching("[obrd]{1,3}").Draw(t, "script"), Approve: rapid.Bool().Draw(t, "approve"),
				Dedupe: rapid.SampledFrom([]string{"", "", "k1", "k2"}).Draw(t, "dedupe"),
			}
			if a, err := h.Send(ctx, h.a, spec); err == nil {
				if first := h.byKey[spec.Dedupe]; spec.Dedupe != "" && first != "" {
					equal(t, "dedupe", a.ID, first)
				}
				h.ids, h.byKey[spec.Dedupe] = append(h.ids, a.ID), a.ID
			}
		},
		"approve": func(t *rapid.T) {
			id := h.pick(t)
			if _, err := h.firewall.Resolve(ctx, id, approval.Approved, "", operator); err == nil {
				h.released[id] = true
			}
		},
		"cancel": func(t *rapid.T) {
			if a, err := h.Cancel(ctx, h.a, h.pick(t)); err == nil {
				h.cancelled[a.ID] = true
			}
		},
		"retry": func(t *rapid.T) {
			if a, err := h.Retry(ctx, h.a, h.pick(t)); err == nil {
				h.ids = append(h.ids, a.ID)
			}
		},
		"lose a commit": func(*rapid.T) { h.disk.Next(storetest.Lost) },
		"keep a commit": func(*rapid.T) { h.disk.Next(storetest.Kept) },
		"crash":         func(*rapid.T) { h.start(outer) },
		"let it work":   func(*rapid.T) { time.Sleep(time.Millisecond) },
		"step the clock": func(t *rapid.T) {
			h.ahead.Add(int64(time.Duration(rapid.IntRange(-10, 10).Draw(t, "minutes")) * time.Minute))
			_ = h.dispatcher.Sweep(ctx)
		},
	}
}

func (h *chaos) check(t *rapid.T) {
	h.start(t)
	var depth map[action.Status]int
	eventually(t, "the queue to drain", func() bool {
		h.ahead.Add(int64(time.Minute))
		must(t, h.dispatcher.Sweep(ctx))
		must(t, h.store.View(ctx, func(snapshot store.Snapshot) (err error) {
			depth, err = action.Depth(snapshot)
			return err
		}))
		return depth[action.Pending]+depth[action.Active] == 0
	})
	must(t, h.dispatcher.Close())
	for _, id := range h.ids {
		a, done := h.ok(h.Get(ctx, h.a, id)), h.world.done[id]
		doubted := a.Error != nil && a.Error.Source == action.UnknownOutcome
		switch {
		case done > 1, a.Status == action.Completed && done == 0, a.Status != action.Completed && done == 1 && !doubted:
			t.Fatalf("%s is %s with %+v, and was carried out %d times", id, a.Status, a.Error, done)
		case h.cancelled[id] && a.Status != action.Cancelled, h.released[id] && a.Status == action.AwaitingApproval:
			t.Fatalf("%s is %s, so an acknowledged call was lost", id, a.Status)
		}
		steps := h.history(id)
		equal(t, fmt.Sprint("the last of ", steps), strings.Fields(steps[len(steps)-1])[1], string(a.Status))
	}
	for status, count := range depth {
		page, err := h.List(ctx, h.a, action.Filter{Status: status, Limit: action.MaxLimit})
		must(t, err)
		equal(t, "listed", len(page.Data), min(count, action.MaxLimit))
	}
}

func TestNoHistoryLosesAnActionOrCarriesOneOutTwice(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		h := &chaos{
			world: &world{done: map[string]int{}}, disk: &storetest.Faulty{Driver: new(storetest.Memory)},
			byKey: map[string]string{}, cancelled: map[string]bool{}, released: map[string]bool{},
		}
		h.start(t)
		t.Repeat(h.steps(t))
		h.check(t)
	})
}

func TestAnApprovedActionLeavesThoughTheClockStepsBack(t *testing.T) {
	t.Parallel()
	disk := &storetest.Faulty{Driver: new(storetest.Memory)}
	r := rigOn(t, storetest.Open(t, disk), setup{})
	held := r.send(action.Spec{URL: newTarget(t).URL, Approve: true})
	disk.Next(func(commit func() error) error {
		r.ahead.Add(-int64(time.Hour))
		return commit()
	})
	r.resolve(held.ID, approval.Approved)
	r.ends(held, action.Completed, 1, "")
}
