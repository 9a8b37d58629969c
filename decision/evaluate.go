package decision

import (
	"slices"
	"time"
)

// clockSkew forgives a signer whose clock runs a little ahead of safe4's.
const clockSkew = 5 * time.Second

// Check is the result of one of the four checks.
type Check struct {
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Code    Code    `json:"reason_code,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	// Observed marks a result that was recorded and not enforced.
	Observed bool `json:"observed,omitzero"`
}

// Verdict is the answer to one set of facts. The zero value denies.
type Verdict struct {
	Outcome Outcome
	Code    Code
	Reason  string
	// Checks is empty when the payment was refused before the four checks.
	Checks []Check
}

// Allowed reports whether the payment may leave.
func (v Verdict) Allowed() bool { return v.Outcome == Pass }

// Evaluate runs the four checks in order: budget, category, counterparty and
// task match. The first denial decides, or else the first question for a human.
func Evaluate(f *Facts) Verdict {
	if refusal := Screen(f); refusal != nil {
		return Verdict{Code: refusal.Code, Reason: refusal.Text}
	}
	checks := []Check{
		checkBudget(f).named("budget"),
		checkCategory(f).observedIf(f.Principal.Observe).named("category"),
		checkCounterparty(f).observedIf(f.Principal.Observe).named("counterparty"),
		checkMatch(f).named("task_match"),
	}
	if worst := worstOf(checks...); worst.enforced() != Pass {
		return Verdict{worst.Outcome, worst.Code, worst.Reason, checks}
	} else if worst.Observed {
		return Verdict{Pass, MatchNotEnforced, "Observed only. Enforced, this would be " + string(worst.Code) + ": " + worst.Reason, checks}
	}
	if f.Principal.Task.Match == MatchOff {
		return Verdict{Pass, MatchNotEnforced, "Within every limit. The task match is off for this task.", checks}
	}
	return Verdict{Pass, TaskPurchaseMatch, f.Match.Explanation, checks}
}

// Screen finds a reason to refuse that comes before the four checks, or
// returns nil. It does not read the match, so callers can use it to skip one.
func Screen(f *Facts) *Refusal {
	policy, payment := &f.Principal, &f.Payment
	latest := f.Time.Add(clockSkew).Unix() + policy.MaxValiditySeconds
	switch {
	case f.Refusal != nil:
		return f.Refusal
	case policy.Task == nil:
		return Refuse(TaskRequired, "This agent has no task, so no purchase can serve one. Give it a task in the configuration.")
	case len(payment.Payees) == 0:
		return Refuse(PaymentMalformed, "The payment names no payee.")
	case len(policy.Networks) > 0 && !slices.Contains(policy.Networks, payment.Network):
		return Refuse(NetworkNotAllowed, "The network %s is not among those allowed.", payment.Network)
	case payment.Expiry > latest:
		return Refuse(ValidityTooLong, "The payment could be cashed for %d seconds, and max_validity is %d seconds.",
			payment.Expiry-f.Time.Unix(), policy.MaxValiditySeconds)
	case f.Ledger.Reused:
		return Refuse(AuthorizationReused, "This authorization has left before, for another seller, task or terms. Sign a new one.")
	}
	return nil
}

func checkMatch(f *Facts) Check {
	mode := f.Principal.Task.Match
	result := Check{Outcome: f.Match.Outcome, Code: PurchasePurposeMismatch, Reason: f.Match.Explanation}
	switch {
	case mode == MatchOff || result.Outcome == Pass:
		return passed
	case result.Outcome == Ask:
		result.Code = TaskMatchUncertain
	}
	return result.observedIf(f.Principal.Observe || mode == MatchObserve)
}

var passed = Check{Outcome: Pass}

func denied(code Code, format string, args ...any) Check {
	return Check{Outcome: Deny, Code: code, Reason: Refuse(code, format, args...).Text}
}

func asked(code Code, format string, args ...any) Check {
	check := denied(code, format, args...)
	check.Outcome = Ask
	return check
}

func (c Check) named(name string) Check {
	c.Name = name
	return c
}

func (c Check) observedIf(observe bool) Check {
	c.Observed = observe && c.Outcome != Pass
	return c
}

func (c Check) enforced() Outcome {
	if c.Observed {
		return Pass
	}
	return c.Outcome
}

// worstOf returns the first of the gravest checks. One that is enforced is
// graver than any that is only observed.
func worstOf(checks ...Check) Check {
	worst := checks[0]
	for _, check := range checks[1:] {
		if check.enforced() < worst.enforced() || check.enforced() == worst.enforced() && check.Outcome < worst.Outcome {
			worst = check
		}
	}
	return worst
}
