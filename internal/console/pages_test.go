package console_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

func TestTheChainPageShowsAChangedEntry(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, company)
	w.Pad(3)
	w.Must(w.Books.Store.Update(context.Background(), func(tx *store.Tx) error {
		key := fmt.Sprintf("audit/%020d", 2)
		line, _, err := store.Load[store.Raw](tx, key)
		tx.Save(key, store.Raw(strings.Replace(string(line), "ops", "eve", 1)))
		return err
	}))
	v := signIn(t, w)
	if page := v.expect(200, "POST", "/chain", v.csrf()).Body.String(); !strings.Contains(page, "Broken at entry 2") {
		t.Errorf("the page says: %s", page)
	}
}

func TestEveryKindOfDecisionHasAPage(t *testing.T) {
	t.Parallel()
	w, ctx := consoletest.New(t, `{"agents": [{"name": "taskless"}, {"name": "a", "task": {"id": "t", "match": "off"}}]}`), context.Background()
	largest := decision.MustMoney(strings.Repeat("9", 59))
	for _, agent := range []*config.Principal{w.Agent("a"), w.Agent("taskless"), config.Stranger("0xabc", largest, largest)} {
		for _, amount := range []decision.Money{decision.MustMoney("0.5"), largest} {
			_, err := w.Firewall.Authorize(ctx, agent, &firewall.Question{
				Task: "Competitor pricing", Purchase: "Competitor pricing", Purpose: "Competitor pricing", Amount: amount, Currency: "USD", TaskID: strings.Repeat("é", 200),
				Counterparty: "Acme & Sons", Category: "data", AllowedCategories: []string{"data"}, AllowedCounterparties: []string{"Acme & Sons"}, DryRun: agent.Name == "a",
			})
			w.Must(err)
		}
	}
	w.Buy(w.Agent("taskless"), "https://x.test/", "", 0.1)
	w.Conclude(w.Buy(w.Agent("a"), "https://x.test/", "", 0.1), ledger.Released, "0")
	request := &firewall.Request{Agent: w.Agent("taskless"), Method: "POST", Scheme: "https", Host: "x.test:443", Target: "/refunds", BodyStart: "charge=ch_1"}
	held, err := w.Firewall.Admit(ctx, request, true)
	w.Must(err)
	_, err = w.Firewall.Refuse(ctx, request, decision.Refuse(decision.PaymentMalformed, "It cannot be read."))
	w.Must(err)
	v := signIn(t, w)
	for sequence := range entryCount(withToken(t, w)) {
		v.expect(200, "GET", fmt.Sprint("/entries/", sequence+1), "")
	}
	for path, want := range map[string]string{
		"/": "Payment malformed", "/?period=30d&budgets=all": "last 30 days", "/decisions": "dry run", "/chain": "Reconciliation",
		"/spend?by=day": "$0.10 was returned", "/spend?wallets=true": "wallet:0xabc", "/approvals/" + held.ApprovalID: "charge=ch_1",
	} {
		if page := v.expect(200, "GET", path, "").Body.String(); !strings.Contains(page, want) {
			t.Errorf("%s does not show %q", path, want)
		}
	}
}

func TestADecisionWithNoTaskHasAPage(t *testing.T) {
	t.Parallel()
	w := consoletest.New(t, `{"agents": [{"name": "enforced"}, {"name": "observed", "mode": "observe"}]}`)
	v := signIn(t, w)
	for _, agent := range []string{"enforced", "observed"} {
		made := w.Buy(w.Agent(agent), "https://x.test/", "Gift card", 0.5)
		if page := v.expect(200, "GET", fmt.Sprint("/entries/", made.Audit.Sequence), "").Body.String(); !strings.Contains(page, string(decision.TaskRequired)) {
			t.Errorf("%s: the page says: %s", agent, page)
		}
	}
}
