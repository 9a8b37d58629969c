// Package apitest runs the agents' door below Caddy: a real firewall on a
// temporary Badger, and a facilitator on loopback.
package apitest

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/badger"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/mcp"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// The tokens of an agent with a task and of one without, and what they buy.
const (
	Bound    = "token-of-researcher"
	Unbound  = "token-of-helper"
	TaskText = "Research competitor pricing for the Q4 strategy deck"
	Host     = "data.example.com"
	Payee    = "0x1111111111111111111111111111111111111111"
	// Operator is paid for decisions.
	Operator = "0x2222222222222222222222222222222222222222"
)

// Fee is the offer that a door with a price makes first.
var Fee = x402test.Listing{PayTo: Operator, Amount: "10000"}

// Step stands between the seller and the facilitator. Calling the latter lets the request through.
type Step func(w http.ResponseWriter, r *http.Request, facilitator http.Handler)

// Door is a running safe4_api.
type Door struct {
	*api.Server
	URL         string
	Facilitator x402test.Facilitator
	// Disk can make a commit fail.
	Disk *storetest.Faulty

	t              testing.TB
	verify, settle atomic.Pointer[Step]
	ahead          atomic.Int64
	facilitatorURL string
}

// Edit changes the standard configuration. The price is nil for a free door.
type Edit func(*config.Config, *selling.Price)

// Free starts a door that sells nothing.
func Free(t testing.TB, edits ...Edit) *Door { return start(t).serve(nil, edits) }

// Priced starts a door that sells a decision for a cent, on Base Sepolia and Base.
func Priced(t testing.TB, edits ...Edit) *Door {
	d := start(t)
	return d.serve(d.price(), edits)
}

// PricedOn is Priced on another database. The door has no Disk.
func PricedOn(t testing.TB, driver store.Driver, edits ...Edit) *Door {
	d := startOn(t, driver)
	return d.serve(d.price(), edits)
}

// Replica starts a second door with a price, on the same store and facilitator.
func (d *Door) Replica(edits ...Edit) *Door {
	other := &Door{t: d.t, Server: &api.Server{Firewall: &firewall.Firewall{Store: d.Firewall.Store}}}
	return other.serve(d.price(), edits)
}

func (d *Door) price() *selling.Price {
	return &selling.Price{
		Amount: Dollars("0.01"), Facilitator: &selling.Facilitator{URL: d.facilitatorURL},
		Accept: []selling.Accept{{Network: "base-sepolia", PayTo: Operator}, {Network: "base", PayTo: Operator}},
	}
}

func start(t testing.TB) *Door {
	driver, err := badger.Open(t.TempDir(), slog.Default())
	Must(t, err)
	disk := &storetest.Faulty{Driver: driver}
	d := startOn(t, disk)
	d.Disk = disk
	return d
}

func startOn(t testing.TB, driver store.Driver) *Door {
	d := &Door{t: t, Server: &api.Server{Firewall: &firewall.Firewall{Store: storetest.Open(t, driver)}}}
	facilitator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if step := map[string]*Step{"verify": d.verify.Load(), "settle": d.settle.Load()}[path.Base(r.URL.Path)]; step != nil && *step != nil {
			(*step)(w, r, &d.Facilitator)
		} else {
			d.Facilitator.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(facilitator.Close)
	d.facilitatorURL = facilitator.URL
	return d
}

func (d *Door) serve(price *selling.Price, edits []Edit) *Door {
	written := config.Config{
		Services: []config.Service{{Match: Host, Category: "market-data", PayTo: []string{Payee}}},
		Agents: []config.Agent{
			{Name: "researcher", Token: new(Bound), Task: &config.Task{ID: "q4-deck", Text: TaskText, Budget: Dollars("5"), Categories: []string{"market-data", "research"}}},
			{Name: "helper", Token: new(Unbound)},
		},
	}
	for _, edit := range edits {
		edit(&written, price)
	}
	asWritten := func(text string) (string, error) { return text, nil }
	policy, err := written.Compile(asWritten)
	Must(d.t, err)
	d.Firewall.Policy, d.Firewall.Matcher = policy, match.Words()
	d.Firewall.Now = func() time.Time { return time.Now().Add(time.Duration(d.ahead.Load())) }
	if price != nil {
		terms, err := price.Compile(policy.Reader, asWritten)
		Must(d.t, err)
		d.Seller = &selling.Seller{Terms: terms, Firewall: d.Firewall}
	}
	server := httptest.NewServer(d.Routes(mcp.Handler(d.Server)))
	d.t.Cleanup(server.Close)
	d.URL = server.URL
	return d
}

// OnVerify sets what happens to requests for /verify. Nil lets them through.
func (d *Door) OnVerify(step Step) { d.verify.Store(&step) }

// OnSettle is OnVerify for /settle.
func (d *Door) OnSettle(step Step) { d.settle.Store(&step) }

// Skip moves the firewall's clock forward.
func (d *Door) Skip(by time.Duration) { d.ahead.Add(int64(by)) }

// Entry is an audit entry, and its whole Line.
type Entry struct {
	firewall.DecisionEntry
	audit.Link
	Line string `json:"-"`
}

// Entries returns the audit chain.
func (d *Door) Entries() (entries []Entry) {
	d.t.Helper()
	Must(d.t, d.Firewall.Store.View(d.t.Context(), func(snapshot store.Snapshot) error {
		return audit.Entries(snapshot, 0, func(line []byte) error {
			entry := Entry{Line: string(line)}
			err := json.Unmarshal(line, &entry)
			entries = append(entries, entry)
			return err
		})
	}))
	return entries
}

// ExpectLeft checks what a token has left of its task's budget or, with no task, of its day's.
func (d *Door) ExpectLeft(token, dollars string) {
	d.t.Helper()
	var budget firewall.Budget
	d.Get("/v1/budget", token).Expect(http.StatusOK, "").Read(&budget)
	if left := cmp.Or(budget.Remaining.Task, &budget.Remaining.Daily); *left != *Dollars(dollars) {
		d.t.Fatalf("$%s is left, want $%s", left, dollars)
	}
}

// ExpectCashed checks how many payments the facilitator has settled.
func (d *Door) ExpectCashed(want int) {
	d.t.Helper()
	if got := d.Facilitator.Cashed(); got != want {
		d.t.Fatalf("%d payments were cashed, want %d", got, want)
	}
}

// Dollars reads an amount.
func Dollars(text string) *decision.Money { return new(decision.MustMoney(text)) }

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
