package reconcile

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"
)

func answering(method string, result any, err error) func(*node) {
	return func(n *node) {
		n.override = func(asked string, _ []json.RawMessage) (any, error) {
			if asked == method || method == "" {
				return result, err
			}
			return nil, errPass
		}
	}
}

func status(code int) func(*node) {
	return func(n *node) {
		n.front = func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "no good: "+r.Host+r.URL.Path, code)
		}
	}
}

var faults = map[string]struct {
	apply func(*node)
	says  string
}{
	"hangs up":           {func(n *node) { n.front = func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) } }, "cannot be reached"},
	"unavailable":        {status(503), "503"},
	"redirects":          {status(307), "307"},
	"not JSON":           {status(200), "not the JSON-RPC"},
	"HTTP 429":           {status(429), "rate-limiting"},
	"throttles in JSON":  {answering("", nil, errors.New("over Rate Limit")), "rate-limiting"},
	"repeats the key":    {answering("", nil, errors.New("the key "+urlKey+" is revoked")), "the key *** is revoked"},
	"wrong chain":        {func(n *node) { n.chainID = 8453 }, "serves eip155:8453"},
	"no finalized block": {answering("eth_getBlockByNumber", nil, nil), "no finalized block"},
	"pruned":             {answering("eth_call", nil, errors.New("missing trie node")), "missing trie node"},
}

func TestFaultyRPCChangesNothing(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.must(r.RPC.Check(t.Context()))
			p := r.exact(25)
			r.node.mine(life + 1)
			fault.apply(r.node)
			r.node.requests = 0
			_, err := r.Step(t.Context())
			// A node that hangs up may still be in its handler.
			r.node.mu.Lock()
			if r.node.requests > 4 {
				t.Errorf("%d requests to a failing node", r.node.requests)
			}
			r.node.mu.Unlock()
			for _, err := range []error{err, r.RPC.Check(t.Context())} {
				if err == nil || !strings.Contains(err.Error(), fault.says) {
					t.Fatalf("got %v, want %q", err, fault.says)
				}
				wantNoURL(t, err)
			}
			r.wantState(p, "")
			r.wantSpent(25)

			r.node.mu.Lock()
			r.node.front, r.node.override, r.node.chainID = nil, nil, 84532
			r.node.mu.Unlock()
			r.step()
			r.wantState(p, "released 0.00")
		})
	}
}

func wantNoURL(t *testing.T, err error) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), urlKey) || strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("want an error without the URL, got %v", err)
	}
}

func TestStoppedNodeIsNotNamed(t *testing.T) {
	r := newRig(t)
	r.server.Close()
	_, err := r.Step(t.Context())
	wantNoURL(t, err)
	_, err = r.RPC.CallContract(t.Context(), ethereum.CallMsg{}, nil)
	wantNoURL(t, err)
}

func TestNodeThatFallsBehindRepeatsNothing(t *testing.T) {
	r := newRig(t)
	p := r.exact(25)
	hash := r.node.mine(1, plain(thief, 1))
	r.step()
	r.node.mine(life)
	r.node.lag, r.now = 2, r.now.Add(time.Hour)
	r.step()
	r.wantState(p, "")
	r.node.lag = 0
	r.step()
	r.wantState(p, "released 0.00")
	r.wantBypasses(hash)
}

func TestMissingLogsDelayOnlyWhatNeedsThem(t *testing.T) {
	for _, fault := range []error{nil, errors.New("history is pruned")} {
		r := newRig(t)
		idle, partial := r.exact(25), r.upto(50)
		r.node.mine(1, byProxy(partial, 5))
		hash := r.node.mine(life, plain(thief, 1))
		answering("eth_getLogs", nil, fault)(r.node)
		if _, err := r.Step(t.Context()); err == nil {
			t.Error("no error")
		}
		r.wantState(idle, "released 0.00")
		r.wantState(partial, "")
		r.node.override = nil
		r.step()
		r.wantState(partial, "confirmed 0.05")
		r.wantBypasses(hash)
	}
}

func TestFailuresAreBackedOff(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: time.Second, 1: time.Minute, 2: 2 * time.Minute, 5: 10 * time.Minute, 1000: 10 * time.Minute} {
		if got := new(Reconciler).pause(true, failures); got != want {
			t.Errorf("after %d failures the pause is %s, want %s", failures, got, want)
		}
	}
}

// Behind one URL there can be several nodes, and the one asked for logs may lack the blocks.
func TestEmptyLogsOfAMissingBlockAreNotBelieved(t *testing.T) {
	r := newRig(t)
	r.exact(1)
	hash := r.node.mine(1, plain(thief, 1))
	r.node.override = func(method string, params []json.RawMessage) (any, error) {
		if method == "eth_getLogs" {
			return []any{}, nil
		} else if method == "eth_getBlockByNumber" && string(params[0]) == `"0x1"` {
			return nil, nil
		}
		return nil, errPass
	}
	if _, err := r.Step(t.Context()); err == nil {
		t.Error("no error")
	}
	r.node.override = nil
	r.step()
	r.wantBypasses(hash)
}
