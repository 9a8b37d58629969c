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
	// Approved marks a question that a human has answered with yes.
	Approved bool `json:"approved,omitzero"`
}

// Verdict is the answer to one set of facts. The zero value denies.
type Verdict struct {
	Outcome Outcome
	Code    Code
	Reason  string
	// Checks is empty when the payment was refused before the four checks.
	Checks []Check
	// Questions holds all that a human must agree to, or has.
	Questions []Check
}

// Allowed reports whether the payment may leave.
func (v Verdict) Allowed() bool { return v.Outcome == Pass }

// Evaluate runs the four checks in order: budget, category, counterparty and
// task match. The first denial decides, or else the first question for a human.
func Evaluate(f *Facts) Verdict {
	if refusal := Screen(f); refusal != nil {
		return Verdict{Code: refusal.Code, Reason: refusal.Text}
	}
	var v Verdict
	if f.Request.Gated {
		v.add(f, "approval", asked(ApprovalRequired, "The operator's rules for %s need a human to approve this %s request.", f.Service.Name, f.Request.Method))
	} else {
		v.Checks = make([]Check, 0, 4)
		observe, task, claimed := f.Principal.Observe, f.Principal.Task, &Task{}
		if f.Claims != nil {
			claimed = &f.Claims.Task
		}
		// Observe mode never waives the deployment's caps.
		v.add(f, "budget", checkDeploymentCaps(f), checkAgentCaps(f).observedIf(observe), checkRepeat(f).observedIf(observe), checkThreshold(f).observedIf(observe))
		v.add(f, "category", checkCategory(f, task).observedIf(observe), checkCategory(f, claimed).observedIf(observe))
		v.add(f, "counterparty", checkCounterparty(f, task).observedIf(observe), checkCounterparty(f, claimed).observedIf(observe))
		v.add(f, "task_match", checkMatch(f))
	}
	v.Outcome, v.Code, v.Reason = v.conclude(f)
	return v
}

// add sums up one check from its findings. An approval answers a question, and
// never overrides a denial.
func (v *Verdict) add(f *Facts, name string, findings ...Check) {
	for i, finding := range findings {
		if finding.enforced() != Ask {
			continue
		}
		if !slices.ContainsFunc(v.Questions, func(other Check) bool { return other.Code == finding.Code }) {
			v.Questions = append(v.Questions, finding.named(name))
		}
		findings[i].Approved = slices.ContainsFunc(f.Approvals, func(waiver Waiver) bool {
			return slices.Contains(waiver.Waives, finding.Code) && !f.Payment.Amount.Exceeds(waiver.Amount)
		})
	}
	v.Checks = append(v.Checks, worstOf(findings...).named(name))
}

func (v *Verdict) conclude(f *Facts) (Outcome, Code, string) {
	switch worst := worstOf(v.Checks...); {
	case worst.enforced() != Pass:
		return worst.Outcome, worst.Code, worst.Reason
	case len(v.Questions) > 0:
		return Pass, Approved, "A human approved it. The question was: " + v.Questions[0].Reason
	case worst.Observed:
		return Pass, MatchNotEnforced, "Observed only. Enforced, this would be " + string(worst.Code) + ": " + worst.Reason
	case f.Principal.Task.Match == MatchOff:
		return Pass, MatchNotEnforced, "Within every limit. The task match is off for this task."
	}
	return Pass, TaskPurchaseMatch, f.Match.Explanation
}

// Halt finds a reason to stop all that an agent asks for, paid or not, or returns nil.
func Halt(f *Facts) *Refusal {
	switch task := f.Principal.Task; {
	case f.Ledger.Frozen != "":
		return Refuse(Frozen, "An operator has frozen %s.", f.Ledger.Frozen)
	case f.Ledger.Revoked:
		return Refuse(TaskExpired, "An operator has revoked the task.")
	case task.Expired(f.Time):
		return Refuse(TaskExpired, "The task expired at %s.", time.UnixMilli(task.Expires).UTC().Format(time.RFC3339))
	}
	return nil
}

// Expired reports whether a task, which may be nil, has ended by itself.
func (t *Task) Expired(now time.Time) bool {
	return t != nil && t.Expires != 0 && now.UnixMilli() >= t.Expires
}

// Screen finds a reason to refuse that comes before the four checks, or
// returns nil. It does not read the match, so callers can use it to skip one.
func Screen(f *Facts) *Refusal {
	policy, payment := &f.Principal, &f.Payment
	latest := f.Time.Add(clockSkew).Unix() + policy.MaxValiditySeconds
	switch halt := Halt(f); {
	case halt != nil:
		return halt
	case f.Refusal != nil || f.Request.Gated:
		return f.Refusal
	case policy.Task == nil:
		return Refuse(TaskRequired, "This agent has no task, so no purchase can serve one. Give it a task in the configuration.")
	case payment.Source == FromAgent:
		return nil // nothing is signed yet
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
	if c.Observed || c.Approved {
		return Pass
	}
	return c.Outcome
}

// worstOf returns the first of the gravest checks. One that is enforced is
// graver than any that is only observed, or approved.
func worstOf(checks ...Check) Check {
	worst := checks[0]
	for _, check := range checks[1:] {
		if check.enforced() < worst.enforced() || check.enforced() == worst.enforced() && check.Outcome < worst.Outcome {
			worst = check
		}
	}
	return worst
}
