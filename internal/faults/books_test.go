package faults_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/firewall"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestMain(m *testing.M) { s4.Main(m) }

// roomy keeps every cap but the task's budget out of the way.
const roomy = "daily 100000\nrepeats 60000"

// audit verifies the chain, recomputes the task's spending from it, and holds that
// against the ledger and against what reached the seller. It returns the number
// of payments that are counted.
func audit(t *testing.T, server *s4.Server, seller *s4.Seller) int {
	t.Helper()
	var recomputed decision.Money
	counted := map[string]bool{}
	for _, entry := range server.Entries(t) {
		if entry.Kind == "decision" && entry.Stage == firewall.StagePayment && entry.Allows() && !counted[entry.Facts.Payment.Identity] {
			if entry.Facts.Ledger.Task != recomputed {
				t.Fatalf("entry %d saw $%s spent, and the entries before it add up to $%s", entry.Sequence, entry.Facts.Ledger.Task, recomputed)
			}
			counted[entry.Facts.Payment.Identity], recomputed = true, recomputed.Add(entry.Facts.Payment.Amount)
		}
	}
	var task console.Task
	server.Console(t, http.MethodGet, "/v1/tasks/"+s4.TaskID, "").Expect(http.StatusOK, "").JSON(&task)
	if task.Spent != recomputed {
		t.Errorf("the ledger has $%s, and the chain $%s", task.Spent, recomputed)
	}
	reader, err := x402.NewReader(nil)
	s4.Must(t, err)
	seen := map[string]bool{}
	for _, value := range seller.Received() {
		payment, err := x402.FindPayment(http.Header{"Payment-Signature": {value}})
		s4.Must(t, err)
		terms, err := reader.Verify(t.Context(), payment, nil)
		s4.Must(t, err)
		if !counted[terms.Identity] || seen[terms.Identity] {
			t.Fatalf("the seller has %s: counted %t, received before %t", terms.Identity, counted[terms.Identity], seen[terms.Identity])
		}
		seen[terms.Identity] = true
	}
	return len(counted)
}

// pay sends one new payment, and returns the status, or zero for no answer.
func pay(ctx context.Context, client *http.Client, wallet *x402test.Wallet, url string, listing x402test.Listing) int {
	name, value := wallet.Pay(listing)
	response, err := client.Do(s4.NewRequest(http.MethodGet, url, "", name, value).WithContext(ctx))
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// load is agents that pay a cent at a time until they are stopped.
type load struct {
	delivered, unavailable atomic.Int64
	stop                   func()
}

func startLoad(t *testing.T, server *s4.Server, seller *s4.Seller) *load {
	const agents, mostPayments = 8, 2000
	url, listing, wallet := seller.Sell("/prices", s4.OnTask, "0.01"), seller.Listing(s4.OnTask, "0.01"), x402test.NewWallet()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	l := &load{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(l.stop)
	for range agents {
		client := server.Client(s4.Egress, s4.AgentToken)
		running.Go(func() {
			defer client.CloseIdleConnections()
			for sent := 0; sent < mostPayments && ctx.Err() == nil; sent++ {
				switch pay(ctx, client, wallet, url, listing) {
				case http.StatusOK:
					l.delivered.Add(1)
				case http.StatusServiceUnavailable:
					l.unavailable.Add(1)
					pause(ctx)
				default:
					pause(ctx)
				}
			}
		})
	}
	return l
}

// pause backs off as a client would, so that an outage does not use up the load.
func pause(ctx context.Context) {
	select {
	case <-time.After(100 * time.Millisecond):
	case <-ctx.Done():
	}
}

func awaitMore(t *testing.T, what string, counter *atomic.Int64, more int64) {
	t.Helper()
	goal := counter.Load() + more
	s4.Eventually(t, what, func() bool { return counter.Load() >= goal })
}
