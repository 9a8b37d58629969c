package report

import (
	"cmp"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

// The kinds of audit entry that reports treat apart.
const (
	KindDecision = "decision"
	KindBypass   = "bypass"
)

// The values of countedField, beside the empty one.
const countedPayment, countedAuthorization = firewall.StagePayment, firewall.StageAuthorize

// Result is a decision as an operator thinks of it.
type Result string

// The results. Observed was let out, and would have been refused or held if enforced.
const (
	Allowed  Result = "allowed"
	Observed Result = "observed"
	Held     Result = "held"
	Refused  Result = "refused"
)

// Results lists them all.
var Results = []Result{Allowed, Observed, Held, Refused}

// ResultOf returns a ruling's result, and the code that explains it: for one
// that was only observed, the code that enforcing would give.
func ResultOf(ruling *firewall.Ruling) (Result, decision.Code) {
	switch check := WouldStop(ruling); {
	case !ruling.Allows() && ruling.ApprovalID != "":
		return Held, ruling.ReasonCode
	case !ruling.Allows():
		return Refused, ruling.ReasonCode
	case check != nil:
		return Observed, check.Code
	}
	return Allowed, ruling.ReasonCode
}

// WouldStop returns the gravest check that was only observed, or nil.
func WouldStop(ruling *firewall.Ruling) (gravest *decision.Check) {
	for i := range ruling.Checks {
		if check := &ruling.Checks[i]; check.Observed && (gravest == nil || check.Outcome < gravest.Outcome) {
			gravest = check
		}
	}
	return gravest
}

// Spends reports whether a decision is counted against budgets, by Facts.Charge.
func Spends(entry *firewall.DecisionEntry) bool {
	return entry.Allows() && !entry.Facts.Ledger.Resent && (entry.Stage == countedPayment || entry.Stage == countedAuthorization)
}

// chargeOf is what the ledger counts for a decision. A payment takes over what
// was counted when the agent asked, since only it names both payee and service.
func chargeOf(facts *decision.Facts) decision.Money {
	if facts.Ledger.CreditEntry != 0 {
		return facts.Payment.Amount
	}
	return facts.Charge()
}

// ServiceOf names a seller by its service entry, or else by its host.
func ServiceOf(facts *decision.Facts) string {
	return cmp.Or(facts.Service.Name, strings.TrimSuffix(strings.TrimSuffix(facts.Request.Host, ":443"), ":80"))
}

// BoundTask leaves out a task id that the agent supplied, or one agent could put
// its spending under another's task.
func BoundTask(ruling *firewall.Ruling) string {
	if ruling.TaskContext == "request-supplied" {
		return ""
	}
	return ruling.TaskID
}
