package firewall

import (
	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
)

// The two words that a client needs to know. A question for a human is a Denied.
const (
	Allowed = "ALLOW"
	Denied  = "DENY"
)

// Where the task came from.
const (
	principalBound  = "principal-bound"
	requestSupplied = "request-supplied"
)

// Ruling is the part of a decision that its audit entry repeats.
type Ruling struct {
	Decision    string           `json:"decision"`
	ReasonCode  decision.Code    `json:"reason_code"`
	Reason      string           `json:"reason"`
	Checks      []decision.Check `json:"checks"`
	TaskID      string           `json:"task_id,omitempty"`
	TaskContext string           `json:"task_context"`
	// ApprovalID names the question that a human has been asked.
	ApprovalID string `json:"approval_id,omitempty"`
	// Payment is what was paid for this decision, if it was bought.
	Payment *Fee `json:"payment,omitzero"`
}

// Fee is the payment for a decision, by its identity.
type Fee struct {
	// Amount is in atomic units.
	Amount      string `json:"amount"`
	Network     string `json:"network"`
	Transaction string `json:"transaction"`
	Identity    string `json:"identity"`
}

// Decision is the one object that every door answers with.
type Decision struct {
	Ruling `json:",inline"`
	// MatchedConcepts holds the purchase's words that the task accounts for,
	// and UnmatchedConcepts those that it does not.
	MatchedConcepts   []string           `json:"matched_concepts"`
	UnmatchedConcepts []string           `json:"unmatched_concepts,omitempty"`
	Remaining         decision.Remaining `json:"remaining"`
	Audit             audit.Link         `json:"audit"`
}

// Allows reports whether the payment may leave.
func (r *Ruling) Allows() bool { return r.Decision == Allowed }

// DecisionEntry is an audit entry of the kind "decision". Its facts are all
// that decision.Evaluate needs to give the same ruling again.
type DecisionEntry struct {
	Stage      string `json:"stage"`
	Door       string `json:"door"`
	Agent      string `json:"agent"`
	Ruling     `json:",inline"`
	PolicyHash string          `json:"policy_hash"`
	Matcher    string          `json:"matcher"`
	Facts      *decision.Facts `json:"facts"`
}

func (f *Firewall) record(tx *store.Tx, c *purchase) (*Decision, error) {
	ruling := Ruling{Decision: Denied, ReasonCode: c.verdict.Code, Reason: c.verdict.Reason, Checks: c.verdict.Checks, TaskID: c.account.Task, TaskContext: principalBound}
	if c.verdict.Allowed() {
		ruling.Decision = Allowed
	}
	if c.held != nil {
		ruling.ApprovalID = c.held.ID
	}
	if c.asked != nil {
		ruling.Payment = c.asked.Fee
		if c.request.Agent.Rules.Task == nil {
			ruling.TaskID, ruling.TaskContext = c.facts.Claims.Task.ID, requestSupplied
		}
	}
	c.entry = &DecisionEntry{c.stage, c.request.Door, c.account.Agent, ruling, f.Policy.Hash, c.facts.Match.Matcher, &c.facts}
	if c.entry.Matcher == "" {
		c.entry.Matcher = f.Matcher.Name()
	}
	link, err := audit.Append(tx, c.facts.Time, "decision", c.entry)
	return &Decision{ruling, c.facts.Match.Matched, c.facts.Match.Unaccounted, c.remaining(), link}, err
}
