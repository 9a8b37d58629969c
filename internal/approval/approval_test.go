package approval_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

var (
	ctx      = context.Background()
	operator = firewall.Actor{By: "ops", Via: "api"}
)

// desk is the queue as agents meet it: through the inspector, before a seller in memory.
type desk struct {
	*firewall.Firewall
	t         *testing.T
	inspector *proxy.Inspector
	shop      x402test.Shop
	wallet    *x402test.Wallet
	payee     string
	ahead     atomic.Int64
	// keeps has the seller take a payment and deliver nothing.
	keeps   bool
	served  atomic.Int32
	notices []firewall.Notice
}

func dollars(text string) *decision.Money { return new(decision.MustMoney(text)) }

// newDesk has the agents a and b, each with a budget of 5 and a human asked above 0.25.
func newDesk(t *testing.T, services ...config.Service) *desk {
	settings := config.Config{Services: services}
	for _, name := range []string{"a", "b"} {
		settings.Agents = append(settings.Agents, config.Agent{
			Name: name, Task: &config.Task{ID: "t", Budget: dollars("5"), Match: "off"},
			Limits: config.AgentLimits{Caps: decision.Caps{PerPayment: dollars("4"), Daily: dollars("100")}, ApproveAbove: dollars("0.25")},
		})
	}
	d := &desk{t: t, wallet: x402test.NewWallet(), payee: x402test.NewWallet().Address()}
	policy, err := settings.Compile(nil)
	d.must(err)
	matcher, err := match.Open(ctx, match.Config{Model: match.ModelOff})
	d.must(err)
	d.Firewall = &firewall.Firewall{Policy: policy, Store: storetest.Open(t, new(storetest.Memory)), Matcher: matcher}
	d.Now = func() time.Time { return time.Now().Add(time.Duration(d.ahead.Load())) }
	d.Hooks.Notify = func(_ *store.Tx, _ time.Time, notice firewall.Notice) error {
		d.notices = append(d.notices, notice)
		return nil
	}
	d.inspector = proxy.NewInspector(d.Firewall)
	return d
}

func (d *desk) must(err error) {
	if d.t.Helper(); err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) RoundTrip(out *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	switch {
	case d.shop.Offers(out.URL.Path) == nil:
		d.served.Add(1)
		_, _ = io.WriteString(answer, out.Header.Get("Authorization"))
	case d.keeps && d.shop.Take(out):
		answer.WriteHeader(http.StatusInternalServerError)
	default:
		d.shop.ServeHTTP(answer, out)
	}
	return answer.Result(), nil
}

// outcome is what an agent learns.
type outcome struct {
	t      *testing.T
	status int
	code   string
	body   string
	firewall.Ruling
}

func (d *desk) do(agent, method, url, body string, headers ...string) outcome {
	out := httptest.NewRequest(method, url, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		out.Header.Set(headers[i], headers[i+1])
	}
	port := map[string]string{"http": ":80", "https": ":443"}[out.URL.Scheme]
	response, err := d.inspector.RoundTrip(&proxy.Route{Agent: d.Policy.Agents[agent], Scheme: out.URL.Scheme, Host: out.URL.Host + port, Transport: d}, out)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	got := outcome{t: d.t, status: response.StatusCode, code: response.Header.Get("Safe4-Reason"), body: string(text)}
	_ = json.Unmarshal(text, &got.Ruling) // a seller's body holds no ruling
	return got
}

// offer is a purchase that a test varies.
type offer struct{ agent, host, path, payee, cents, description string }

func (d *desk) sign(o offer) (url, header, payment string) {
	for field, usual := range map[*string]string{&o.host: "seller.test", &o.path: "/data", &o.payee: d.payee, &o.cents: "50", &o.description: "Prices"} {
		if *field == "" {
			*field = usual
		}
	}
	listing := x402test.Listing{PayTo: o.payee, Amount: o.cents + "0000", Description: o.description}
	d.shop.List(o.path, listing)
	header, payment = d.wallet.Pay(listing)
	return "https://" + o.host + o.path, header, payment
}

// buy asks for the challenge and, if that passes, pays.
func (d *desk) buy(o offer) outcome {
	if o.agent == "" {
		o.agent = "a"
	}
	url, header, payment := d.sign(o)
	if asked := d.do(o.agent, "GET", url, ""); asked.status != http.StatusPaymentRequired {
		return asked
	}
	return d.do(o.agent, "GET", url, "", header, payment)
}

func (o outcome) is(status int, code decision.Code) outcome {
	if o.t.Helper(); o.status != status || o.code != string(code) {
		o.t.Fatalf("got %d %s, want %d %s: %s", o.status, o.code, status, code, o.body)
	}
	return o
}

func (o outcome) held(code decision.Code) string {
	if o.t.Helper(); o.is(http.StatusForbidden, code).ApprovalID == "" {
		o.t.Fatalf("nobody was asked: %s", o.body)
	}
	return o.ApprovalID
}

func (d *desk) approve(id, scope string) {
	d.t.Helper()
	_, err := d.Resolve(ctx, id, approval.Approved, scope, operator)
	d.must(err)
}

func (d *desk) status(id string) approval.Status {
	held, err := d.AwaitApproval(ctx, id, 0)
	d.must(err)
	return held.Status
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	if t.Helper(); got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAYesHoldsForWhatWasShownAndOnlyOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	id := d.buy(offer{}).held(decision.ApprovalRequired)
	equal(t, "asking again", d.buy(offer{}).held(decision.ApprovalRequired), id)
	equal(t, "notices", len(d.notices), 1)
	d.approve(id, "")
	for _, other := range []offer{{agent: "b"}, {host: "other.test"}, {path: "/other"}, {payee: d.wallet.Address()}, {cents: "51"}, {description: "Gift card"}} {
		equal(t, fmt.Sprint("joined by ", other), d.buy(other).held(decision.ApprovalRequired) == id, false)
	}
	equal(t, "payments", len(d.shop.Received()), 0)

	url, header, payment := d.sign(offer{cents: "40"})
	d.do("a", "GET", url, "").is(402, "")
	equal(t, "after the challenge", d.status(id), approval.Approved)
	d.do("a", "GET", url, "", header, payment).is(200, decision.Approved)
	equal(t, "after the payment", d.status(id), approval.Used)
	d.do("a", "GET", url, "", header, payment).is(200, decision.Approved)
	equal(t, "a new payment joins it", d.buy(offer{cents: "40"}).held(decision.ApprovalRequired) == id, false)
	_, err := d.Resolve(ctx, id, approval.Approved, "", operator)
	equal(t, "a second yes", reply.AsError(err).Status, http.StatusConflict)
}

func TestOneYesLetsOutOneOfManyPayments(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.approve(d.buy(offer{}).held(decision.ApprovalRequired), "")
	var buyers sync.WaitGroup
	for range 16 {
		url, header, payment := d.sign(offer{})
		buyers.Go(func() { d.do("a", "GET", url, "", header, payment) })
	}
	buyers.Wait()
	equal(t, "payments", len(d.shop.Received()), 1)
}

func TestNoYesOverridesACapOrAFreeze(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	equal(t, "asked about a denial", d.buy(offer{cents: "401"}).is(403, "AGENT_TRANSACTION_CAP_EXCEEDED").ApprovalID, "")
	first, second := offer{cents: "300"}, offer{cents: "300", path: "/more"}
	d.approve(d.buy(first).held(decision.ApprovalRequired), "")
	d.approve(d.buy(second).held(decision.ApprovalRequired), approval.Task)
	_, err := d.Freeze(ctx, firewall.Target{}, operator)
	d.must(err)
	d.buy(first).is(403, decision.Frozen)
	_, err = d.Unfreeze(ctx, firewall.Target{}, operator)
	d.must(err)
	d.buy(first).is(200, decision.Approved)
	url, header, payment := d.sign(second)
	d.do("a", "GET", url, "", header, payment).is(403, "TASK_BUDGET_EXCEEDED")
}

func TestScopeTaskWaivesWhatWasShownAndNeverARepeat(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.approve(d.buy(offer{}).held(decision.ApprovalRequired), approval.Task)
	d.buy(offer{}).is(200, decision.Approved)
	d.buy(offer{path: "/other", description: "More prices"}).is(200, decision.Approved)
	for _, other := range []offer{{agent: "b"}, {host: "other.test"}, {payee: d.wallet.Address()}, {cents: "51"}} {
		d.buy(other).held(decision.ApprovalRequired)
	}
	d.keeps = true
	lost := offer{path: "/lost"}
	d.buy(lost).is(500, decision.Approved)
	d.approve(d.buy(lost).held(decision.RepeatPurchase), approval.Task)
	d.buy(lost).is(500, decision.Approved)
	d.buy(lost).held(decision.RepeatPurchase)
}

func TestApprovalsExpireAndANoStands(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	forgotten, unused, refused := offer{path: "/1"}, offer{path: "/2"}, offer{path: "/3"}
	ids := map[offer]string{}
	for _, o := range []offer{forgotten, unused, refused} {
		ids[o] = d.buy(o).held(decision.ApprovalRequired)
	}
	d.approve(ids[unused], "")
	_, err := d.Resolve(ctx, ids[refused], approval.Rejected, "", operator)
	d.must(err)
	equal(t, "asked after a no", d.buy(refused).is(403, decision.ApprovalRequired).ApprovalID, "")

	d.ahead.Add(int64(24 * time.Hour))
	_, err = d.Resolve(ctx, ids[forgotten], approval.Approved, "", operator)
	equal(t, "a late yes", reply.AsError(err).Status, http.StatusConflict)
	for o, id := range ids {
		equal(t, "the old one", d.buy(o).held(decision.ApprovalRequired) == id, false)
	}
	d.must(d.Sweep(ctx))
	equal(t, "statuses", fmt.Sprintln(d.status(ids[forgotten]), d.status(ids[unused]), d.status(ids[refused])), "expired expired rejected\n")

	d.ahead.Add(int64(9 * 24 * time.Hour))
	d.must(d.Sweep(ctx))
	d.must(d.Sweep(ctx))
	d.must(d.Store.Read(ctx, func(snapshot store.Snapshot) error {
		return snapshot.Scan("approval", "", func(key string, _ []byte) error { return fmt.Errorf("%s is left", key) })
	}))
}

func TestOpenApprovalsAreBounded(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	var last string
	for i := range approval.MaxPending[approval.Purchase] {
		last = d.buy(offer{path: fmt.Sprint("/", i)}).held(decision.ApprovalRequired)
	}
	equal(t, "one more", d.buy(offer{}).is(403, decision.ApprovalRequired).ApprovalID, "")
	d.buy(offer{agent: "b"}).held(decision.ApprovalRequired)
	d.approve(last, "")
	d.buy(offer{}).held(decision.ApprovalRequired)

	d.ahead.Add(int64(24 * time.Hour))
	d.must(d.Sweep(ctx))
	d.must(d.Store.Read(ctx, func(snapshot store.Snapshot) error {
		return approval.Waiting(snapshot, func(id string) error { return fmt.Errorf("%s still waits", id) })
	}))
}

func TestBudgetsAreToldOfAt80And100Percent(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for range 21 {
		d.buy(offer{cents: "25"})
	}
	equal(t, "notices", fmt.Sprint(d.notices), "[{The budget of task t of agent a has reached 80%: $4.00 of $5.00 is spent. } "+
		"{The budget of task t of agent a has reached 100%: $5.00 of $5.00 is spent. }]")
}

func TestABudgetThatRefusesIsToldOfOnce(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.Policy.Agents["a"].Rules.Limits.ApproveAbove = nil
	for _, cents := range []string{"300", "300", "300", "150", "60", "60", "50"} {
		d.buy(offer{cents: cents})
	}
	const name = "{The budget of task t of agent a "
	equal(t, "notices", fmt.Sprint(d.notices), "["+name+"has refused $3.00: $3.00 of $5.00 is spent. } "+
		name+"has reached 80%: $4.50 of $5.00 is spent. } "+name+"is used up, and has refused $0.60: $4.50 of $5.00 is spent. }]")

	d.notices, d.Policy.Agents["a"].Rules.Task.Budget = nil, dollars("6")
	d.buy(offer{cents: "100"})
	equal(t, "once it is raised", fmt.Sprint(d.notices), "["+name+"has reached 100%: $6.00 of $6.00 is spent. }]")
}

func TestADailyCapThatHoversIsToldOfOnceADay(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	rules := &d.Policy.Agents["a"].Rules
	rules.Task.Budget, rules.Limits.Daily = nil, *dollars("1.20")
	// From the fourth on, each payment takes the last 24 hours from 0.75 to 1.00.
	for range 8 {
		url, _, _ := d.sign(offer{cents: "25"})
		header, payment := d.wallet.PayWith(d.shop.Offers("/data")[0], [32]byte{byte(d.ahead.Load() / int64(time.Hour))}, d.Now().Add(time.Minute))
		d.do("a", "GET", url, "", header, payment).is(200, decision.MatchNotEnforced)
		d.ahead.Add(int64(7 * time.Hour))
	}
	equal(t, "notices", len(d.notices), 2)
}

func TestAPlainRequestIsHeldAndBoundToItsBody(t *testing.T) {
	t.Parallel()
	d := newDesk(t, config.Service{Match: "api.test", Headers: map[string]string{"Authorization": "key"}})
	const url, body = "https://api.test/v1/ch_3MmlLrLkdIwHu7ix0snN0B15/refund", "password=hush&amount=5"
	id := d.do("a", "POST", url, body).held(decision.ApprovalRequired)
	shown, err := d.AwaitApproval(ctx, id, 0)
	d.must(err)
	equal(t, "shown", fmt.Sprint(shown.Kind, " ", shown.URL, " ", shown.Body), "request "+url+" password=***&amount=5")
	d.approve(id, "")
	d.do("a", "POST", url, body+"00").held(decision.ApprovalRequired)
	d.do("a", "POST", url+"?x=1", body).held(decision.ApprovalRequired)
	d.do("a", "POST", url, body, "X-HTTP-Method-Override", "DELETE").held(decision.ApprovalRequired)
	d.do("b", "POST", url, body).held(decision.ApprovalRequired)
	equal(t, "credential", d.do("a", "POST", url, body).is(200, decision.Approved).body, "key")
	d.do("a", "POST", url, body).held(decision.ApprovalRequired)
	equal(t, "served", d.served.Load(), 1)
	equal(t, "over plain HTTP", d.do("a", "GET", "http://api.test/", "").is(200, "").body, "")
}
