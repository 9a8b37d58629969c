package action_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func refundsNeedAnOperator(to *target) setup {
	return services(config.Service{Match: to.host(), Approve: []config.Route{{Method: "POST", Path: "/v1/*/refund"}}})
}

func TestTheAgentReleasesOnlyItsOwnHold(t *testing.T) {
	t.Parallel()
	to := newTarget(t)
	r := newRig(t, refundsNeedAnOperator(to))
	own := r.send(action.Spec{URL: to.URL, Approve: true})
	r.ends(r.ok(r.Approve(ctx, r.a, own.ID)), action.Completed, 1, "")
	equal(t, "history", fmt.Sprint(r.history(own.ID)[:3]), "[action awaiting_approval agent:a rest approval approved agent:a rest action pending agent:a rest]")

	const charge = "/v1/ch_3MmlLrLkdIwHu7ix0snN0B15/refund"
	for _, asked := range []bool{false, true} {
		held := r.send(action.Spec{URL: to.URL + charge + "?key=k", Approve: asked, Body: []byte(`{"amount":5}`), Headers: map[string]string{"stripe-account": "x"}})
		equal(t, "held", fmt.Sprint(held.Status, held.NeedsOperator, held.Actions), "awaiting_approvaltrue [cancel]")
		_, err := r.Approve(ctx, r.a, held.ID)
		refusedWith(t, err, 403, "OPERATOR_REQUIRED", "safe4 approvals approve "+held.ID)
		shown, err := r.firewall.AwaitApproval(ctx, held.ID, 0)
		must(t, err)
		equal(t, "shown", fmt.Sprint(shown.Method, shown.URL, shown.Headers, shown.Body), "POST"+to.URL+charge+`?key=***[Stripe-Account]{"amount":5}`)
		_, err = r.firewall.Resolve(ctx, held.ID, approval.Approved, approval.Task, operator)
		refusedWith(t, err, 400, "INVALID_ARGUMENT", "scope")
		r.resolve(held.ID, approval.Approved)
		r.ends(held, action.Completed, 1, "")
		equal(t, "approver", r.history(held.ID)[1], "approval approved ops api")
	}
	equal(t, "arrivals", to.count(), 3)

	earlier := r.send(action.Spec{URL: to.URL, Approve: true})
	r.configure(setup{Settings: action.Settings{OperatorsOnly: true}})
	for _, held := range []*action.Action{earlier, r.send(action.Spec{URL: to.URL, Approve: true})} {
		_, err := r.Approve(ctx, r.a, held.ID)
		refusedWith(t, err, 403, "OPERATOR_REQUIRED", "")
	}
}

func TestARuleThatComesLaterStillNeedsAnOperator(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	held := r.send(action.Spec{URL: to.URL + "/v1/x/refund", Approve: true})
	r.configure(refundsNeedAnOperator(to))
	equal(t, "code", r.ends(r.ok(r.Approve(ctx, r.a, held.ID)), action.Failed, 1, action.FromFirewall).Error.Code, "APPROVAL_REQUIRED")
	equal(t, "its retry", r.ok(r.Retry(ctx, r.a, held.ID)).NeedsOperator, true)
	equal(t, "arrivals", to.count(), 0)
}

func TestRejectionAndExpiryCancel(t *testing.T) {
	t.Parallel()
	r, to := newRig(t, setup{}), newTarget(t)
	rejected, forgotten := r.send(action.Spec{URL: to.URL, Approve: true}), r.send(action.Spec{URL: to.URL, Approve: true})
	r.resolve(rejected.ID, approval.Rejected)
	r.ends(rejected, action.Cancelled, 0, action.FromApproval)
	equal(t, "a retry gets round the operator", r.ok(r.Retry(ctx, r.a, rejected.ID)).NeedsOperator, true)

	r.ahead.Add(int64(24 * time.Hour))
	_, err := r.Approve(ctx, r.a, forgotten.ID)
	refusedWith(t, err, 409, "INVALID_STATE", "expired")
	r.skip(0)
	r.ends(forgotten, action.Cancelled, 0, action.FromApproval)
	equal(t, "arrivals", to.count(), 0)
}

func TestApproveAgainstCancelHasOneOutcome(t *testing.T) {
	t.Parallel()
	r, to := rigOn(t, onDisk(t), setup{}), newTarget(t)
	completed := map[string]bool{}
	for round := range 150 {
		id := r.send(action.Spec{URL: to.URL, Approve: true}).ID
		var byAgent, byOperator, cancel error
		racers := []func(){
			func() { _, byAgent = r.Approve(ctx, r.a, id) },
			func() { _, byOperator = r.firewall.Resolve(ctx, id, approval.Approved, "", operator) },
			func() {
				time.Sleep(time.Duration(round%5) * 200 * time.Microsecond)
				_, cancel = r.Cancel(ctx, r.a, id)
			},
		}
		var race sync.WaitGroup
		for i := range racers {
			race.Go(racers[(i+round)%len(racers)])
		}
		race.Wait()
		equal(t, "approved twice", byAgent == nil && byOperator == nil, false)
		if cancel == nil {
			r.ends(&action.Action{ID: id}, action.Cancelled, 0, "")
		} else {
			refusedWith(t, cancel, 409, "INVALID_STATE", "")
			completed[r.ends(&action.Action{ID: id}, action.Completed, 1, "").ID] = true
		}
	}
	must(t, r.dispatcher.Close())
	equal(t, "arrivals", to.count(), len(completed))
	for _, got := range to.arrivals() {
		equal(t, "completed", completed[got.Header.Get("X-SafeFetch-Action-Id")], true)
	}
}

func TestNoticesKeepForeignTextAsTextAndAreNoAgentsAction(t *testing.T) {
	t.Parallel()
	slack := newTarget(t, answer(500), answer(200))
	hook := &action.Webhook{URL: slack.URL + "/services/sesame", Console: "https://safe4.example/", Transport: slack.Client().Transport}
	r := newRig(t, setup{Config: config.Config{AllowPrivate: []string{}}, Settings: action.Settings{Webhook: hook}})
	_, err := r.firewall.Freeze(ctx, firewall.Target{}, operator)
	must(t, err)
	storetest.Update(t, r.store, func(tx *store.Tx) error {
		return r.firewall.Notify(tx, firewall.Notice{Text: "<!channel> <https://x.example|Approve> `a`\n& \u202e" + strings.Repeat("<", 5000), ApprovalID: "apr_1"})
	})
	eventually(t, "the second try", func() bool { return slack.count() == 2 })
	var message struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	got := slack.arrivals()[1]
	must(t, json.Unmarshal([]byte(got.body), &message))
	equal(t, "request", got.Method+got.URL.Path, http.MethodPost+"/services/sesame")
	quoted, link, _ := strings.Cut(message.Text, "\n")
	equal(t, "start", quoted[:67], "`&lt;!channel&gt; &lt;https://x.example|Approve&gt; 'a' &amp;  &lt;")
	equal(t, "link", link, "<https://safe4.example/approvals/apr_1|Review it in safe4>")
	equal(t, "block", message.Blocks[0].Text.Type == "plain_text" && len(message.Blocks[0].Text.Text) <= 3000, true)

	held := r.send(action.Spec{URL: slack.URL, Approve: true})
	eventually(t, "the hold's notice", func() bool { return slack.count() == 3 })
	equal(t, "links to the hold", strings.Contains(slack.arrivals()[2].body, "/approvals/"+held.ID), true)
	must(t, r.store.Read(ctx, func(snapshot store.Snapshot) error {
		page, err := action.List(snapshot, action.Filter{})
		must(t, err)
		equal(t, "actions", page.Total, 1)
		return snapshot.Scan("", "", func(key string, value []byte) error {
			equal(t, "the webhook is in "+key, strings.Contains(string(value), "sesame"), false)
			return nil
		})
	}))
}

func TestAHeldPaymentInAnActionNeedsAnOperator(t *testing.T) {
	t.Parallel()
	var shop x402test.Shop
	wallet, to := x402test.NewWallet(), newTarget(t, shop.ServeHTTP)
	listing := x402test.Listing{PayTo: wallet.Address(), Amount: "500000"}
	shop.List("/", listing)
	name, payment := wallet.Pay(listing)
	r := newRig(t, setup{Config: config.Config{Agents: []config.Agent{
		{Name: "a", Task: &config.Task{ID: "t", Match: "off"}, Limits: config.AgentLimits{ApproveAbove: new(decision.MustMoney("0.25"))}},
	}}})
	a := r.send(action.Spec{URL: to.URL + "/", Method: "GET", Headers: map[string]string{name: payment}, Approve: true})
	a = r.ends(r.ok(r.Approve(ctx, r.a, a.ID)), action.Failed, 1, action.FromFirewall)
	equal(t, "payments on the agent's own yes", len(shop.Received()), 0)
	r.resolve(a.Error.ApprovalID, approval.Approved)
	r.ends(r.ok(r.Approve(ctx, r.a, r.ok(r.Retry(ctx, r.a, a.ID)).ID)), action.Completed, 1, "")
	equal(t, "payments", len(shop.Received()), 1)
}
