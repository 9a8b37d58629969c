package report

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

// tricky is text that looks like an entry's own members.
var tricky = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{
		"plain", "é", `\`, `"`, "]", "\n", `"amount":"9.00"`, `"host":"x"`, `,"payment":{`, `"ledger":{"resent":true`, `"observed":true`,
		`"facts":`, `"task_context":"request-supplied"`, `"approval_id":"a"`, `"service":`, `"payees":["x"]`, `"request":{`, "amount",
	}), 0, 3).Draw(t, "pieces"), "")
})

func sometimes[T any](t *rapid.T, value T) (drawn T) {
	if rapid.Bool().Draw(t, "present") {
		return value
	}
	return drawn
}

func drawDecision(t *rapid.T) *firewall.DecisionEntry {
	text := func() string { return tricky.Draw(t, "text") }
	texts := func() []string { return rapid.SliceOfN(tricky, 0, 2).Draw(t, "texts") }
	one := func(of ...string) string { return rapid.SampledFrom(of).Draw(t, "one") }
	money := func() decision.Money { return decision.MustMoney(one("0", "0.001", "2", "3.5")) }
	task := decision.Task{ID: text(), Text: text(), Hosts: texts(), Budget: new(money())}
	facts := &decision.Facts{
		Principal: decision.Policy{Observe: sometimes(t, true), Task: sometimes(t, &task)},
		Service:   sometimes(t, decision.Service{Name: text(), Description: text(), PayTo: texts()}),
		Request:   decision.Request{URL: text(), Host: text(), Purpose: text()},
		Claims:    sometimes(t, &decision.Claims{Task: task, Category: text(), AgentID: text()}),
		Seller:    decision.Seller{Description: text()},
		Payment:   sometimes(t, decision.Payment{Source: decision.FromSignature, Identity: text(), Payees: texts(), Amount: money()}),
		Match:     sometimes(t, decision.Match{Matched: texts(), Explanation: text()}),
		Approvals: sometimes(t, []decision.Waiver{{ID: text(), Amount: money()}}),
		Refusal:   sometimes(t, decision.Refuse(decision.TaskRequired, "%s", text())),
	}
	if facts.Payment.Source != "" {
		facts.Ledger = sometimes(t, decision.Ledger{Task: money(), Resent: sometimes(t, true), Prepaid: money(), CreditEntry: sometimes[uint64](t, 17), Pinned: texts()})
	}
	return &firewall.DecisionEntry{Stage: one(firewall.StagePayment, firewall.StageAuthorize, firewall.StageRequest), Agent: text(), Facts: facts, Ruling: firewall.Ruling{
		Decision: one(firewall.Allowed, firewall.Denied), ReasonCode: decision.Approved, Reason: text(), TaskID: text(),
		Checks:      sometimes(t, []decision.Check{{Code: decision.TaskRequired, Reason: text(), Observed: sometimes(t, true)}}),
		TaskContext: one("principal-bound", "request-supplied"), ApprovalID: text(), Payment: sometimes(t, &firewall.Fee{Amount: "7"}),
	}}
}

func TestARowIsWhatDecodingTheWholeEntryGives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entry, s, at := drawDecision(t), storetest.Open(t, new(storetest.Memory)), time.Unix(1e9, 0).UTC()
		storetest.Update(t, s, func(tx *store.Tx) error {
			_, err := audit.Append(tx, at, KindDecision, entry)
			return err
		})
		want := row{sequence: 1, time: at}
		want.names[kindField], want.names[stageField], want.names[agentField], want.names[taskField] = KindDecision, entry.Stage, entry.Agent, BoundTask(&entry.Ruling)
		want.addDecision(entry)
		var got row
		err := s.Read(t.Context(), func(chain store.Snapshot) error {
			line, err := audit.Entry(chain, 1)
			if t.Logf("%s", line); err == nil {
				got, err = readRow(line, amounts{})
			}
			return err
		})
		if err != nil || got != want {
			t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}
