package decision_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	. "github.com/safe4-proxy/safe4/decision" //nolint:revive // the table is all this package's names
)

// goodPurchase is allowed, and stands exactly at each of its limits.
func goodPurchase() *Facts {
	now := time.Unix(1_800_000_000, 0).UTC()
	return &Facts{
		Time: now,
		Principal: Policy{
			Deployment: Caps{PerPayment: new(MustMoney("1")), Daily: new(MustMoney("100"))},
			Limits:     AgentLimits{PerPayment: MustMoney("1"), Daily: MustMoney("10"), Rate: per(3, time.Minute), ApproveAbove: new(MustMoney("1")), Repeats: 1},
			Task:       &Task{ID: "t", Text: "research", Budget: new(MustMoney("5")), Categories: []string{"Market Data"}, Hosts: []string{"*.example.com"}},
			Networks:   []string{"eip155:8453"}, MaxValiditySeconds: 600,
		},
		Service: Service{Category: "market_data", PayTo: []string{"0xseller"}},
		Request: Request{Method: "GET", Host: "data.example.com:443"},
		Payment: Payment{Source: FromSignature, Network: "eip155:8453", Payees: []string{"0xseller"}, Amount: MustMoney("1"), Expiry: now.Unix() + 600},
		Ledger:  Ledger{DeploymentDaily: MustMoney("99"), AgentDaily: MustMoney("9"), Task: MustMoney("4"), Recent: 2, Undelivered: 1},
		Match:   Match{Outcome: Pass, Explanation: "It serves the task."},
	}
}

var dust = MustMoney("0.000000000000000001")

// fault spoils a good purchase in one way.
type fault struct {
	code    Code
	outcome Outcome
	// waived is set when observe mode lets it out.
	waived bool
	spoil  func(*Facts)
}

// faults are in the order in which they are looked for.
var faults = []fault{
	{SignatureInvalid, Deny, false, func(f *Facts) { f.Refusal = Refuse(SignatureInvalid, "Forged.") }},
	{NetworkNotAllowed, Deny, false, func(f *Facts) { f.Payment.Network = "eip155:1" }},
	{ValidityTooLong, Deny, false, func(f *Facts) { f.Payment.Expiry += 60 }},
	{AuthorizationReused, Deny, false, func(f *Facts) { f.Ledger.Reused = true }},
	{TransactionCapExceeded, Deny, false, func(f *Facts) { *f.Principal.Deployment.PerPayment = MustMoney("1").Sub(dust) }},
	{DailyCapExceeded, Deny, false, func(f *Facts) { f.Ledger.DeploymentDaily = f.Ledger.DeploymentDaily.Add(dust) }},
	{AgentTransactionCapExceeded, Deny, true, func(f *Facts) { f.Principal.Limits.PerPayment = MustMoney("1").Sub(dust) }},
	{AgentDailyCapExceeded, Deny, true, func(f *Facts) { f.Ledger.AgentDaily = f.Ledger.AgentDaily.Add(dust) }},
	{TaskBudgetExceeded, Deny, true, func(f *Facts) { f.Ledger.Task = f.Ledger.Task.Add(dust) }},
	{VelocityLimitExceeded, Deny, true, func(f *Facts) { f.Ledger.Recent++ }},
	{RepeatPurchase, Ask, true, func(f *Facts) { f.Ledger.Undelivered++ }},
	{ApprovalRequired, Ask, true, func(f *Facts) { *f.Principal.Limits.ApproveAbove = MustMoney("1").Sub(dust) }},
	{ServiceCategoryUnknown, Ask, true, func(f *Facts) { f.Service.Category = "" }},
	{ServiceCategoryOutsideTask, Deny, true, func(f *Facts) { f.Service.Category = "games" }},
	{CounterpartyOutsideTask, Deny, true, func(f *Facts) { f.Request.Host = "badexample.com:443" }},
	{PayeeChanged, Ask, true, func(f *Facts) { f.Payment.Payees = []string{"0xseller", "0xthief"} }},
	{TaskMatchUncertain, Ask, true, func(f *Facts) { f.Match.Outcome = Ask }},
	{PurchasePurposeMismatch, Deny, true, func(f *Facts) { f.Match.Outcome = Deny }},
}

func TestEachFaultHasItsCode(t *testing.T) {
	for _, fault := range faults {
		facts := goodPurchase()
		fault.spoil(facts)
		if got := Evaluate(facts); got.Code != fault.code || got.Outcome != fault.outcome || got.Reason == "" {
			t.Errorf("got %+v, want %s %s", got, fault.outcome, fault.code)
		}
	}
}

func TestFirstDenialDecidesAndTheRecordedFactsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		facts, want := goodPurchase(), fault{code: TaskPurchaseMatch, outcome: Pass}
		facts.Principal.Observe = rapid.Bool().Draw(t, "observe")
		for _, fault := range faults {
			if rapid.IntRange(0, 9).Draw(t, string(fault.code)) != 4 {
				continue
			}
			if fault.spoil(facts); facts.Principal.Observe && fault.waived {
				if want.outcome == Pass {
					want.code = MatchNotEnforced
				}
			} else if fault.outcome < want.outcome {
				want = fault
			}
		}
		got := Evaluate(facts)
		if got.Code != want.code || got.Outcome != want.outcome {
			t.Fatalf("got %+v, want %s %s", got, want.outcome, want.code)
		}
		var recorded Facts
		text, err := json.Marshal(facts)
		if err == nil {
			err = json.Unmarshal(text, &recorded)
		}
		if again := Evaluate(&recorded); err != nil || !reflect.DeepEqual(again, got) {
			t.Fatalf("from %s: got %+v, %v, want %+v", text, again, err, got)
		}
	})
}

func TestEdgesOfTheChecks(t *testing.T) {
	for name, c := range map[string]struct {
		want   Code
		change func(*Facts)
	}{
		"no task":                       {TaskRequired, func(f *Facts) { f.Principal.Task, f.Principal.Observe = nil, true }},
		"no payee":                      {PaymentMalformed, func(f *Facts) { f.Payment.Payees = nil }},
		"no match":                      {PurchasePurposeMismatch, func(f *Facts) { f.Match = Match{} }},
		"match off":                     {MatchNotEnforced, func(f *Facts) { f.Match, f.Principal.Task.Match = Match{}, MatchOff }},
		"match observed, budget not":    {TaskBudgetExceeded, func(f *Facts) { f.Principal.Task.Match, f.Ledger.Task = MatchObserve, MustMoney("5") }},
		"a budget of zero":              {TaskBudgetExceeded, func(f *Facts) { f.Principal.Task.Budget, f.Ledger = &Money{}, Ledger{} }},
		"sent again with nothing left":  {TaskPurchaseMatch, func(f *Facts) { f.Ledger = Ledger{Resent: true, Task: MustMoney("5"), Recent: 9, Undelivered: 9} }},
		"no lists":                      {TaskPurchaseMatch, func(f *Facts) { f.Principal.Task, f.Service = &Task{}, Service{} }},
		"a listed address at any host":  {TaskPurchaseMatch, func(f *Facts) { f.Principal.Task.Addresses, f.Request.Host = f.Payment.Payees, "other.test:443" }},
		"a wildcard's own domain":       {CounterpartyOutsideTask, func(f *Facts) { f.Request.Host = "example.com:443" }},
		"another payee than the pinned": {PayeeChanged, func(f *Facts) { f.Service.PayTo, f.Ledger.Pinned = nil, []string{"0xfirst"} }},
		"pay_to outranks the pin":       {TaskPurchaseMatch, func(f *Facts) { f.Ledger.Pinned = []string{"0xfirst"} }},
		"pay_to any":                    {TaskPurchaseMatch, func(f *Facts) { f.Service.PayTo, f.Service.AnyPayee, f.Ledger.Pinned = nil, true, []string{"0xfirst"} }},
	} {
		facts := goodPurchase()
		c.change(facts)
		if got := Evaluate(facts); got.Code != c.want {
			t.Errorf("%s: got %+v, want %s", name, got, c.want)
		}
	}
}

func TestZeroValuesDeny(t *testing.T) {
	noLimits := goodPurchase()
	noLimits.Principal.Limits = AgentLimits{}
	for _, verdict := range []Verdict{{}, Evaluate(&Facts{}), Evaluate(noLimits)} {
		if verdict.Allowed() || verdict.Outcome != Deny {
			t.Errorf("got %+v", verdict)
		}
	}
}
