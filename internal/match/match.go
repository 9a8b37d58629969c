// Package match tells whether a purchase serves a task.
package match

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
)

// Input is one question, with each text kept apart by who wrote it.
type Input struct {
	// Task and Categories come from the principal.
	Task       string
	Categories []string
	// Listed is the operator's description of the service. It stands in for
	// empty or generic seller text, and never excuses off-task seller text.
	Listed string
	// Purchase is the seller's description of what is bought.
	Purchase string
	// URL is the real destination. The agent wrote its query.
	URL string
	// Tool is the name of the MCP tool that is paid for, if any.
	Tool string
	// Purpose and Body come from the agent. Body is the start of the request's
	// body, or the tool's arguments.
	Purpose string
	Body    string
	// Agent names who asks. It chooses the lane that slow work queues in, and never the answer.
	Agent string
}

// Matcher scores purchases. It is safe for concurrent use, and never fails: a
// case that it cannot score is one to ask a human about.
type Matcher interface {
	Match(ctx context.Context, in Input) decision.Match
	// Name names the scorer at work now, with its version.
	Name() string
}
