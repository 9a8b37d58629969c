package decision

import (
	"fmt"
	"slices"
)

// Outcome is the result of one check. The zero value denies, and a lower
// outcome outranks a higher one.
type Outcome uint8

// The three outcomes.
const (
	Deny Outcome = iota
	Ask
	Pass
)

var outcomeNames = []string{Deny: "deny", Ask: "ask", Pass: "pass"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText writes the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads the outcome's name.
func (o *Outcome) UnmarshalText(text []byte) error {
	index := slices.Index(outcomeNames, string(text))
	if index < 0 {
		return fmt.Errorf("unknown outcome %q", text)
	}
	*o = Outcome(index) //nolint:gosec // an index into three names
	return nil
}

// Match is a matcher's answer to whether a purchase serves a task.
type Match struct {
	Outcome Outcome `json:"outcome"`
	// Score runs from 0 to 1. At 0.5 or more, the forced two-way answer is yes.
	Score float64 `json:"score"`
	// Matched holds the purchase's words that the task accounts for, and
	// Unaccounted those that it does not.
	Matched     []string `json:"matched,omitempty"`
	Unaccounted []string `json:"unaccounted,omitempty"`
	// Explanation is one sentence that a person can act on.
	Explanation string `json:"explanation"`
	// Matcher names the scorer and its version.
	Matcher string `json:"matcher"`
}
