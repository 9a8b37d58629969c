package action_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/badger"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

const patience = 2 * time.Minute

var (
	ctx      = context.Background()
	silent   = slog.New(slog.DiscardHandler)
	operator = firewall.Actor{By: "ops", Via: "api"}
)

// tester is what testing.TB and rapid.T have in common.
type tester interface {
	storetest.T
	Fatalf(format string, args ...any)
}

// rig is a queue with the agents a and b, below Caddy.
type rig struct {
	*action.Queue
	t          tester
	store      *store.Store
	dispatcher *action.Dispatcher
	firewall   *firewall.Firewall
	a, b       action.Caller
	// ahead is how far the clock has been put forward.
	ahead atomic.Int64
	// end stops the configuration in force.
	end func()
}

// setup is what a test changes in a configuration.
type setup struct {
	config.Config
	action.Settings
	hosts []string
}

func newRig(t tester, s setup) *rig { return rigOn(t, storetest.Open(t, new(storetest.Memory)), s) }

func onDisk(t testing.TB) *store.Store {
	driver, err := badger.Open(t.TempDir(), silent)
	must(t, err)
	return storetest.Open(t, driver)
}

func rigOn(t tester, on *store.Store, s setup) *rig {
	r := &rig{t: t, store: on, dispatcher: action.NewDispatcher(on, silent), end: func() {}}
	t.Cleanup(func() { _ = r.dispatcher.Close() })
	r.configure(s)
	return r
}

// configure starts a configuration and then ends the one before it, as a reload does.
func (r *rig) configure(s setup) {
	if s.AllowPrivate == nil {
		s.AllowPrivate = []string{"127.0.0.1"}
	}
	if s.Agents == nil {
		s.Agents = []config.Agent{{Name: "a", Task: &config.Task{ID: "t", Match: "off"}}, {Name: "b"}}
	}
	if s.Backoff == 0 {
		s.Backoff = time.Millisecond
	}
	if s.Timeout == 0 {
		s.Timeout = patience
	}
	policy, err := s.Compile(nil)
	must(r.t, err)
	matcher, err := match.Open(ctx, match.Config{Model: match.ModelOff})
	must(r.t, err)
	if s.Transport == nil {
		s.Transport = action.Outlets{action.NewOutlet(&netguard.Guard{Private: policy.Private}, s.hosts, nil)}
	}
	r.firewall = &firewall.Firewall{Policy: policy, Store: r.store, Matcher: matcher, Now: func() time.Time {
		return time.Now().Add(time.Duration(r.ahead.Load()))
	}}
	queue := action.NewQueue(r.dispatcher, r.firewall, proxy.NewInspector(r.firewall), s.Settings)
	r.Queue, r.a, r.b = queue, action.Caller{Agent: policy.Agents["a"], Via: "rest"}, action.Caller{Agent: policy.Agents["b"], Via: "rest"}
	queue.Join()
	running, cancel := context.WithCancel(ctx)
	var run sync.WaitGroup
	run.Go(func() { queue.Run(running) })
	r.end()
	r.end = func() { cancel(); run.Wait() }
	r.t.Cleanup(r.end)
}

// skip puts the clock forward, and does what has come due.
func (r *rig) skip(by time.Duration) {
	r.ahead.Add(int64(by))
	must(r.t, r.firewall.Sweep(ctx))
	must(r.t, r.dispatcher.Sweep(ctx))
}

func must(t tester, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// ok takes the result of a call that must succeed.
func (r *rig) ok(a *action.Action, err error) *action.Action {
	r.t.Helper()
	must(r.t, err)
	return a
}

func (r *rig) send(spec action.Spec) *action.Action {
	r.t.Helper()
	return r.ok(r.Send(ctx, r.a, spec))
}

func eventually(t tester, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) await(id string, holds func(*action.Action) bool) (a *action.Action) {
	r.t.Helper()
	eventually(r.t, id, func() bool {
		a = r.ok(r.Get(ctx, r.a, id))
		return holds(a)
	})
	return a
}

// ends waits for an action's end, and checks its status, attempts and source of failure.
func (r *rig) ends(sent *action.Action, status action.Status, attempts int, source action.Source) *action.Action {
	r.t.Helper()
	a := r.await(sent.ID, func(a *action.Action) bool { return a.Status.Finished() })
	if a.Status != status || a.Attempts != attempts || (a.Error == nil) != (source == "") || a.Error != nil && a.Error.Source != source {
		r.t.Fatalf("got %s after %d attempts with %+v, want %s after %d with %q", a.Status, a.Attempts, a.Error, status, attempts, source)
	}
	return a
}

func (r *rig) resolve(id string, status approval.Status) {
	r.t.Helper()
	_, err := r.firewall.Resolve(ctx, id, status, "", operator)
	must(r.t, err)
}

// chain verifies the audit chain, and returns its lines.
func (r *rig) chain() (lines []string) {
	r.t.Helper()
	must(r.t, r.store.View(ctx, func(snapshot store.Snapshot) error {
		_, err := audit.Verify(func(verify func([]byte) error) error {
			return audit.Entries(snapshot, 0, func(line []byte) error {
				lines = append(lines, string(line))
				return verify(line)
			})
		})
		return err
	}))
	return lines
}

// history is an action's entries, as "kind state by via".
func (r *rig) history(id string) (steps []string) {
	for _, line := range r.chain() {
		var entry map[string]any
		must(r.t, json.Unmarshal([]byte(line), &entry))
		if entry["action_id"] == id || entry["approval_id"] == id {
			steps = append(steps, strings.Join([]string{entry["kind"].(string), entry["state"].(string), entry["by"].(string), entry["via"].(string)}, " "))
		}
	}
	return steps
}

func refusedWith(t tester, err error, status int, code, words string) {
	t.Helper()
	if err == nil {
		t.Fatalf("it was accepted, want %d %s", status, code)
	} else if got := reply.AsError(err); got.Status != status || got.Code != code || !strings.Contains(got.Message, words) {
		t.Fatalf("got %d %v, want %d %s with %q", got.Status, got, status, code, words)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	if t.Helper(); got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// arrival is a request that reached a target.
type arrival struct {
	*http.Request
	body string
}

// target is a loopback server that keeps what arrives.
type target struct {
	*httptest.Server
	mu   sync.Mutex
	seen []arrival
}

// newTarget answers each request with the next handler, and then keeps to the last.
func newTarget(t tester, answers ...http.HandlerFunc) *target {
	s := new(target)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.seen = append(s.seen, arrival{r.Clone(ctx), string(body)})
		count := len(s.seen)
		s.mu.Unlock()
		if len(answers) > 0 {
			answers[min(count, len(answers))-1](w, r)
		}
	}))
	s.Start()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *target) arrivals() []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func (s *target) count() int   { return len(s.arrivals()) }
func (s *target) host() string { return s.Listener.Addr().String() }

func answer(status int, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, http.StatusText(status))
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// stall answers once the channel is closed.
func stall(until <-chan struct{}) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-until:
		case <-r.Context().Done():
		}
	}
}

func services(entries ...config.Service) setup {
	return setup{Config: config.Config{Services: entries}}
}
