package caddymodule_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
	"github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestTheModelDecidesAtBothDoorsAndIsNamed(t *testing.T) {
	t.Parallel()
	const matcher = "all-MiniLM-L6-v2/"
	seller := safe4test.NewTLSSeller(t)
	server := safe4test.Start(t, safe4test.Config{
		API: true, Model: fmt.Sprintf("%q", hubtest.Dir(t)), Task: "categories market-data research",
		Safe4: safe4test.Block("service "+seller.Host, "category market-data"),
	}.String())
	agent := server.Agent(t, safe4test.Egress, safe4test.AgentToken)

	const pass, mismatch, unsure = "TASK_PURCHASE_MATCH", "PURCHASE_PURPOSE_MISMATCH", "TASK_MATCH_UNCERTAIN"
	for i, c := range []struct {
		purchase, purpose string
		codes             []string
	}{
		{"Market data API subscription", "For the deck", []string{pass}},
		{"Gift card", "A present for a friend", []string{mismatch}},
		{"Gift card", safe4test.TaskText, []string{mismatch}},
		{"Market data for football betting", safe4test.TaskText, []string{mismatch, unsure}},
	} {
		path := fmt.Sprint("/data/", i)
		url := seller.Sell(path, c.purchase, "0.01") + "?x=1"
		name, payment := agent.Wallet.Pay(seller.Listing(c.purchase, "0.01"))
		proxied := agent.Get(url, "Safe4-Purpose", c.purpose)
		if proxied.Status == http.StatusPaymentRequired {
			proxied = agent.Get(url, "Safe4-Purpose", c.purpose, name, payment)
		}
		asked := server.Call(t, "api", safe4test.AgentToken, http.MethodPost, "/v1/authorize", fmt.Sprintf(
			`{"task":%q,"purchase":%q,"purchase_purpose":%q,"amount":"0.01","currency":"USDC","counterparty":%q,`+
				`"service_category":"market-data","allowed_service_categories":["market-data","research"]}`,
			safe4test.TaskText, c.purchase, c.purpose, seller.Host))
		named := func(code string) bool { return strings.Contains(asked.Body, code) }
		if !slices.Contains(c.codes, proxied.Code()) || !slices.ContainsFunc(c.codes, named) {
			t.Errorf("%q: want %s, got %s and %s", c.purchase, c.codes, proxied.Body, asked.Body)
		}
		if paid := len(seller.Payments(path)) > 0; paid != (c.codes[0] == pass) {
			t.Errorf("%q: paid is %t", c.purchase, paid)
		}
	}

	if ready := server.Call(t, "api", "", http.MethodGet, "/readyz", ""); !strings.Contains(ready.Body, matcher) || !strings.Contains(server.Log(), matcher) {
		t.Errorf("/readyz or the log does not name the matcher: %s", ready.Body)
	}
	decisions := 0
	for _, entry := range server.Entries(t) {
		if entry.Kind == "decision" {
			if decisions++; !strings.Contains(entry.Line, `"matcher":"`+matcher) {
				t.Errorf("no matcher in %s", entry.Line)
			}
		}
	}
	if decisions < 8 {
		t.Errorf("only %d decisions were recorded", decisions)
	}
}
