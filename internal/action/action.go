// Package action delivers HTTP requests that agents queue, past the same checks
// as the proxy's, and with them callbacks and notices for humans.
package action

import (
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/reply"
)

// Status is where an action stands.
type Status string

// The statuses.
const (
	Pending          Status = "pending"
	Active           Status = "active"
	AwaitingApproval Status = "awaiting_approval"
	Completed        Status = "completed"
	Failed           Status = "failed"
	Cancelled        Status = "cancelled"
)

// Statuses lists every status.
var Statuses = [...]Status{Pending, Active, AwaitingApproval, Completed, Failed, Cancelled}

// unborn is the status of a job before its first move.
const unborn Status = ""

// moves is the one table of states.
//
//	awaiting_approval ─► pending ◄─► active ─► completed
//	        │             │   │         │
//	        └► cancelled ◄┘   └► failed ◄┘
var moves = map[Status][]Status{
	unborn:           {AwaitingApproval, Pending},
	AwaitingApproval: {Pending, Cancelled},
	Pending:          {Active, Cancelled, Failed},
	Active:           {Pending, Completed, Failed},
}

// Finished reports whether the status is an action's last.
func (s Status) Finished() bool { return moves[s] == nil }

// The things that an agent can do to an action.
const (
	verbApprove = "approve"
	verbCancel  = "cancel"
	verbRetry   = "retry"
)

var verbs = map[Status][]string{
	AwaitingApproval: {verbApprove, verbCancel},
	Pending:          {verbCancel},
	Failed:           {verbRetry},
	Cancelled:        {verbRetry},
}

func (s Status) permits(verb string) error {
	if slices.Contains(verbs[s], verb) {
		return nil
	}
	takes := map[string]string{verbApprove: "awaiting_approval", verbCancel: "pending or awaiting_approval", verbRetry: "failed or cancelled"}
	return reply.Errorf(http.StatusConflict, "INVALID_STATE", "The action is %s, and %s takes one that is %s.", s, verb, takes[verb])
}

// Source says what kind of thing went wrong.
type Source string

// The sources of a failure.
const (
	// FromResponse is an answer other than 2xx, and FromNetwork the lack of one.
	FromResponse Source = "response"
	FromNetwork  Source = "network"
	// FromFirewall is a refusal by safe4, and FromApproval a human's no or silence.
	FromFirewall Source = "firewall"
	FromApproval Source = "approval"
	// UnknownOutcome means that the target may have carried the request out.
	UnknownOutcome Source = "unknown_outcome"
)

// Failure is why an action, or its last attempt, did not complete.
type Failure struct {
	Source  Source `json:"source"`
	Message string `json:"message"`
	// Code is the firewall's reason code.
	Code string `json:"code,omitempty"`
	// ApprovalID names the held purchase, if a payment in the action needs a human.
	ApprovalID string `json:"approval_id,omitempty"`
}

// Action is what every door shows of an action.
type Action struct {
	ID     string         `json:"id"`
	Status Status         `json:"status"`
	Agent  string         `json:"agent"`
	TaskID string         `json:"task_id,omitempty"`
	URL    string         `json:"url"`
	Method string         `json:"method"`
	Body   jsontext.Value `json:"body,omitzero"`
	// Headers has a mask for each value.
	Headers  map[string]string `json:"headers"`
	Dedupe   string            `json:"dedupe,omitempty"`
	Callback string            `json:"callback,omitempty"`
	Attempts int               `json:"attempts"`
	Retries  int               `json:"retries"`
	// Actions lists what its agent can do to it now.
	Actions []string `json:"actions"`
	// NeedsOperator is set while it is held and its agent cannot release it.
	NeedsOperator bool   `json:"needs_operator,omitzero"`
	RetryOf       string `json:"retry_of,omitempty"`
	RetriedAs     string `json:"retried_as,omitempty"`

	ResponseCode      int      `json:"response_code,omitzero"`
	ResponseBody      string   `json:"response_body,omitempty"`
	ResponseTruncated bool     `json:"response_truncated,omitzero"`
	DurationMS        *int64   `json:"duration_ms,omitzero"`
	Error             *Failure `json:"error,omitzero"`

	CreatedAt     time.Time `json:"created_at"`
	UpdatedAt     time.Time `json:"updated_at"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
	FinishedAt    time.Time `json:"finished_at,omitzero"`
}
