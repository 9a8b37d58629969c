package api_test

import (
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

type args = apitest.Args

const (
	allowed   = "TASK_PURCHASE_MATCH"
	mismatch  = "PURCHASE_PURPOSE_MISMATCH"
	elsewhere = "0x3333333333333333333333333333333333333333"
)

var giftCard = args{"purchase": "Gift card"}

// together runs some calls at once.
func together(count int, call func(i int) apitest.Answer) []apitest.Answer {
	answers := make([]apitest.Answer, count)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() { answers[i] = call(i) })
	}
	calls.Wait()
	return answers
}

func TestDecisionNamesItsAuditEntryWhichHasEveryField(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	_, payment := x402test.NewWallet().Pay(apitest.Fee)
	purpose := strings.Repeat("competitor pricing ", 300)
	made := d.Authorize(apitest.Bound, args{
		"purchase_purpose": purpose, "allowed_counterparties": []string{apitest.Host, elsewhere},
		"task_id": "mine", "agent_id": "helper", "payment": payment,
	}).Decision(allowed)

	entry := d.Entries()[0]
	if entry.Link != made.Audit || entry.Agent != "researcher" || entry.Door != "rest" || made.TaskID != "q4-deck" || made.TaskContext != "principal-bound" {
		t.Errorf("the decision %+v has the entry %s", made, entry.Line)
	}
	want := decision.Claims{
		Task:     decision.Task{ID: "mine", Text: apitest.TaskText, Categories: []string{"market-data", "research"}, Hosts: []string{apitest.Host}, Addresses: []string{elsewhere}},
		Purchase: "Market data API subscription", Currency: "USDC", Counterparty: apitest.Host, Category: "market-data", AgentID: "helper",
	}
	facts := entry.Facts
	if !reflect.DeepEqual(*facts.Claims, want) || facts.Request.Purpose != purpose || facts.Payment.Amount.String() != "0.50" {
		t.Errorf("a field is missing from %s", entry.Line)
	}
	if !strings.HasPrefix(facts.Payment.Identity, "eip155:84532/") || strings.Contains(entry.Line, signatureIn(t, payment)) || strings.Contains(entry.Line, payment[:60]) {
		t.Errorf("the payment is not recorded by its identity alone: %s", entry.Line)
	}
	if again := decision.Evaluate(facts); again.Code != made.ReasonCode {
		t.Errorf("the recorded facts give %s", again.Code)
	}
}

func TestCredentialInACounterpartyIsNotRecorded(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	for _, place := range []string{"https://me:hunter2@data.example.com/?api_key=hunter2", "data.example.com/pricing?api_key=hunter2", "data.example.com?api_key=hunter2"} {
		d.Authorize(apitest.Bound, args{"counterparty": place}).Decision(allowed)
	}
	for _, place := range []string{"wss://me:hunter2@data.example.com/?api_key=hunter2", "https://data.example.com/a?api_key=hunter2"} {
		d.Authorize(apitest.Bound, args{"counterparty": place, "allowed_counterparties": []string{place, "https://me:hunter2@data.example.com/b?api_key=hunter2"}}).Decision(allowed)
	}
	for _, entry := range d.Entries() {
		if strings.Contains(entry.Line, "hunter2") {
			t.Errorf("recorded: %s", entry.Line)
		}
	}
}

func TestAllowedCounterpartyIsReadAsItWasMeant(t *testing.T) {
	t.Parallel()
	const outside = "COUNTERPARTY_OUTSIDE_TASK"
	d := apitest.Free(t)
	for _, c := range [][3]string{
		{"Acme Data, Inc.", "Acme Data, Inc.", allowed},
		{"AT&T", "Acme, at&t", allowed},
		{"vendors/acme", "vendors/acme", allowed},
		{"vendors/other", "vendors/acme", outside},
		{"https://market.example/acme/prices", "https://market.example/acme/", allowed},
		{"https://market.example/acme/prices", "https://market.example/", allowed},
		{"https://market.example/acme2", "https://market.example/acme", outside},
		{"https://market.example/acme/../other", "market.example/acme", outside},
		{"market.example", "https://market.example/acme", outside},
	} {
		if got := d.Authorize(apitest.Unbound, args{"counterparty": c[0], "allowed_counterparties": c[1], "dry_run": true}); got.Code() != c[2] {
			t.Errorf("%s among %s: got %s", c[0], c[1], got.Body)
		}
	}
}

func TestRequestsTaskIsUsedWhenNoneIsBound(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	if made := d.Authorize(apitest.Unbound, args{"task_id": "mine"}).Decision(allowed); made.TaskContext != "request-supplied" || made.TaskID != "mine" {
		t.Errorf("got %+v", made)
	}
	d.Authorize(apitest.Unbound, giftCard).Decision(mismatch)
	d.Authorize(apitest.Unbound, args{"task": " "}).Decision("TASK_REQUIRED")
	d.Authorize(apitest.Unbound, args{"allowed_service_categories": "travel"}).Decision("SERVICE_CATEGORY_OUTSIDE_TASK")
	d.Authorize(apitest.Unbound, args{"amount": "1.01"}).Decision("AGENT_TRANSACTION_CAP_EXCEEDED")
	d.ExpectLeft(apitest.Unbound, "9.50")
}

func TestRequestCanOnlyNarrowABoundTask(t *testing.T) {
	t.Parallel()
	const other, shop = "other.example.com", "0x4444444444444444444444444444444444444444"
	d := apitest.Free(t, func(c *config.Config, _ *selling.Price) {
		c.Agents[0].Task.Counterparties = []string{apitest.Host, other, "shop.example.com"}
		c.Services = append(c.Services, config.Service{Match: "shop.example.com", Category: "retail", PayTo: []string{shop}})
	})
	for _, c := range []struct {
		name    string
		changes args
		want    string
	}{
		{"its own task", args{"task": "Buy a gift card", "purchase": "Gift card", "purchase_purpose": "Buy a gift card"}, mismatch},
		{"no task", args{"task": "", "purchase": "Gift card", "purchase_purpose": ""}, mismatch},
		{"no task, and a fit purchase", args{"task": ""}, allowed},
		{"a narrower task", args{"task": "Water the plants", "purchase": "Competitor pricing", "purchase_purpose": ""}, "TASK_MATCH_UNCERTAIN " + mismatch},
		{"its own category", args{"counterparty": other, "service_category": "travel", "allowed_service_categories": "travel"}, "SERVICE_CATEGORY_OUTSIDE_TASK"},
		{"fewer categories", args{"allowed_service_categories": "research"}, "SERVICE_CATEGORY_OUTSIDE_TASK"},
		{"no category", args{"counterparty": other, "service_category": " "}, "SERVICE_CATEGORY_UNKNOWN"},
		{"its own counterparty", args{"counterparty": elsewhere, "allowed_counterparties": elsewhere}, "COUNTERPARTY_OUTSIDE_TASK"},
		{"fewer counterparties", args{"allowed_counterparties": other}, "COUNTERPARTY_OUTSIDE_TASK"},
		{"the address of a listed host", args{"counterparty": apitest.Payee}, allowed},
		{"the request's category, with no service", args{"counterparty": other}, allowed},
		{"a wrong category for a good service", args{"service_category": "retail"}, allowed},
		{"a good category for a shop's host", args{"counterparty": "SHOP.example.com."}, "SERVICE_CATEGORY_OUTSIDE_TASK"},
		{"a good category for a shop's URL", args{"counterparty": "https://shop.example.com/cards"}, "SERVICE_CATEGORY_OUTSIDE_TASK"},
		{"a good category for a shop's address", args{"counterparty": shop}, "SERVICE_CATEGORY_OUTSIDE_TASK"},
	} {
		if got := d.Authorize(apitest.Bound, c.changes); got.Status != http.StatusOK || !strings.Contains(c.want, got.Code()) {
			t.Errorf("%s: got %s, want %s", c.name, got.Body, c.want)
		}
	}
}

func TestAllowCountsAndNoInterleavingOverspends(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	d.Authorize(apitest.Bound, args{"dry_run": true}).Decision(allowed)
	d.Authorize(apitest.Bound, giftCard).Decision(mismatch)
	d.ExpectLeft(apitest.Bound, "5")
	codes := map[string]int{}
	for _, answer := range together(25, func(int) apitest.Answer { return d.Authorize(apitest.Bound, nil) }) {
		codes[answer.Code()]++
	}
	if codes[allowed] != 10 || codes["TASK_BUDGET_EXCEEDED"] != 15 {
		t.Errorf("got %v", codes)
	}
	d.ExpectLeft(apitest.Bound, "0")
}

func TestBudgetOfZeroAllowsNothing(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	_, token, err := d.Firewall.IssueTask(t.Context(), "researcher", config.Task{Text: apitest.TaskText, Categories: []string{"market-data"}, Budget: apitest.Dollars("0")}, 0, firewall.Actor{})
	apitest.Must(t, err)
	d.Authorize(token, nil).Decision("TASK_BUDGET_EXCEEDED")
}

func TestIdempotencyKeyGivesOneDecision(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t)
	answers := together(10, func(int) apitest.Answer { return d.Authorize(apitest.Bound, nil, "Idempotency-Key", "k") })
	for _, answer := range append(answers, d.Authorize(apitest.Bound, args{"amount": 0.5}, "Idempotency-Key", "k")) {
		if answer.Expect(http.StatusOK, allowed).Body != answers[0].Body {
			t.Fatalf("two answers differ:\n%s%s", answer.Body, answers[0].Body)
		}
	}
	d.ExpectLeft(apitest.Bound, "4.50")
	d.Authorize(apitest.Bound, giftCard, "Idempotency-Key", "k").Expect(http.StatusConflict, "IDEMPOTENCY_KEY_REUSED")
	if made := d.Authorize(apitest.Unbound, nil, "Idempotency-Key", "k").Decision(allowed); made.Audit.Sequence != 2 {
		t.Errorf("another agent's key gave entry %d", made.Audit.Sequence)
	}
}

func TestOnlyAnAgentsTokenOpensAFreeDoor(t *testing.T) {
	t.Parallel()
	d := apitest.Free(t, func(c *config.Config, _ *selling.Price) {
		c.Operators = []config.Operator{{Name: "ops", Token: "of-ops"}}
	})
	header, payment := x402test.NewWallet().Pay(apitest.Fee)
	for _, token := range []string{"", "wrong", "of-ops"} {
		if d.Authorize(token, nil, header, payment).Expect(http.StatusUnauthorized, "UNAUTHORIZED").Header.Get("WWW-Authenticate") == "" {
			t.Error("a 401 names no scheme")
		}
		d.Get("/v1/budget", token).Expect(http.StatusUnauthorized, "UNAUTHORIZED")
	}
	if got := d.Get("/v1/price", "").Body; got != `{"status":"ok","price":"0.00","accepts":[]}`+"\n" {
		t.Errorf("the price list is %s", got)
	}
}
