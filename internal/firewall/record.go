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

const principalBound = "principal-bound"

// Ruling is the part of a decision that its audit entry repeats.
type Ruling struct {
	Decision    string           `json:"decision"`
	ReasonCode  decision.Code    `json:"reason_code"`
	Reason      string           `json:"reason"`
	Checks      []decision.Check `json:"checks"`
	TaskID      string           `json:"task_id,omitempty"`
	TaskContext string           `json:"task_context"`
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
	ruling := Ruling{Denied, c.verdict.Code, c.verdict.Reason, c.verdict.Checks, c.account.Task, principalBound}
	if c.verdict.Allowed() {
		ruling.Decision = Allowed
	}
	entry := DecisionEntry{c.stage, c.request.Door, c.account.Agent, ruling, f.Policy.Hash, c.facts.Match.Matcher, &c.facts}
	if entry.Matcher == "" {
		entry.Matcher = f.Matcher.Name()
	}
	link, err := audit.Append(tx, c.facts.Time, "decision", &entry)
	return &Decision{ruling, c.facts.Match.Matched, c.facts.Match.Unaccounted, c.remaining(), link}, err
}
