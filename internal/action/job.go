package action

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
)

// KeptFor is how long a finished action can be read and retried.
const KeptFor = 7 * 24 * time.Hour

// kind says whose request a job is. It is also the start of the job's id.
type kind string

const (
	kindAction   kind = "act"
	kindCallback kind = "cbk"
	kindNotice   kind = "ntc"
)

// job is the small, changing part of something to deliver. Its request and its
// response lie beside it as bytes, whose size the store can count.
type job struct {
	ID     string `json:"id"`
	Kind   kind   `json:"kind"`
	Status Status `json:"status"`
	Agent  string `json:"agent,omitempty"`
	TaskID string `json:"task_id,omitempty"`
	Method string `json:"method"`
	Host   string `json:"host,omitempty"`
	// Destination is the URL, fit for the audit chain.
	Destination string `json:"destination,omitempty"`
	// Key is the Idempotency-Key, unless the agent gave its own.
	Key         string `json:"key"`
	DedupeKey   string `json:"dedupe_key,omitempty"`
	Attempts    int    `json:"attempts,omitzero"`
	Retries     int    `json:"retries"`
	Paid        bool   `json:"paid,omitzero"`
	HasCallback bool   `json:"has_callback,omitzero"`
	CallbackOf  string `json:"callback_of,omitempty"`
	RetryOf     string `json:"retry_of,omitempty"`
	RetriedAs   string `json:"retried_as,omitempty"`

	AgentMayApprove  bool `json:"agent_may_approve,omitzero"`
	OperatorApproved bool `json:"operator_approved,omitzero"`
	// Rejected is set once an operator has said no to it, or to one that it retries.
	Rejected bool `json:"rejected,omitzero"`
	// Unanswered is set once an attempt may have taken effect unseen, and
	// Doubted if that holds for an action that this one retries.
	Unanswered bool `json:"unanswered,omitzero"`
	Doubted    bool `json:"doubted,omitzero"`

	// FirstTried is when the service may first have seen its key.
	FirstTried time.Time `json:"first_tried,omitzero"`
	// Claimant names the dispatcher that makes the current attempt.
	Claimant string `json:"claimant,omitempty"`
	// Due is its time in the schedule of its status.
	Due time.Time `json:"due,omitzero"`

	ResponseCode int       `json:"response_code,omitzero"`
	Truncated    bool      `json:"truncated,omitzero"`
	DurationMS   *int64    `json:"duration_ms,omitzero"`
	Error        *Failure  `json:"error,omitzero"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
}

func jobKey(id string) string      { return "action/" + id }
func requestKey(id string) string  { return "action-request/" + id }
func responseKey(id string) string { return "action-response/" + id }

// unfinishedKey counts an agent's jobs of every kind. Notices have no agent.
func unfinishedKey(agent string) string { return "action-unfinished/" + agent }

const (
	// attemptsDue holds pending jobs, leases active ones until they are taken
	// for lost, and expiries finished actions.
	attemptsDue = store.Schedule("action-due")
	leases      = store.Schedule("action-lease")
	expiries    = store.Schedule("action-expiry")
)

func (s Status) schedule() (schedule store.Schedule, has bool) {
	switch s {
	case Pending:
		return attemptsDue, true
	case Active:
		return leases, true
	}
	return expiries, s.Finished()
}

func (j *job) appointment() store.Appointment {
	return store.Appointment{At: j.Due, Name: j.ticket().String()}
}

func newJob(of kind, now time.Time) *job {
	id := store.NewID(string(of), now)
	return &job{ID: id, Kind: of, Key: id, CreatedAt: now}
}

// Entry is an audit entry of the kind "action": an action, or its callback, has
// a new status.
type Entry struct {
	ActionID    string `json:"action_id"`
	State       Status `json:"state"`
	Agent       string `json:"agent"`
	TaskID      string `json:"task_id,omitempty"`
	Method      string `json:"method"`
	Destination string `json:"destination"`
	// BodySHA256 and Headers, the names only, are in an action's first entry.
	BodySHA256     string   `json:"body_sha256,omitempty"`
	Headers        []string `json:"headers,omitempty"`
	RetryOf        string   `json:"retry_of,omitempty"`
	CallbackOf     string   `json:"callback_of,omitempty"`
	Attempt        int      `json:"attempt,omitzero"`
	ResponseCode   int      `json:"response_code,omitzero"`
	Failure        *Failure `json:"failure,omitzero"`
	firewall.Actor `json:",inline"`
}

// step is one change of status.
type step struct {
	to Status
	// after is the wait for the next attempt, or the length of the lease.
	after time.Duration
	actor firewall.Actor
	// bodySHA256 and headers describe a new action.
	bodySHA256 string
	headers    []string
}

var byDelivery = firewall.Actor{By: "safe4", Via: "delivery"}

// move is the one place where a job changes status. It saves the job, and
// keeps the schedules, the index and the audit chain in step with it.
func (q *Queue) move(tx *store.Tx, j *job, next step) error {
	from, now := j.Status, q.firewall.Time()
	if !slices.Contains(moves[from], next.to) {
		return fmt.Errorf("the action %s cannot go from %s to %s", j.ID, from, next.to)
	}
	if schedule, has := from.schedule(); has {
		schedule.Remove(tx, j.appointment())
	}
	if j.Status, j.UpdatedAt, j.Due = next.to, now, now.Add(next.after); j.Status.Finished() {
		j.Due = now.Add(KeptFor)
	}
	err := errors.Join(countUnfinished(tx, j, from), reindex(tx, j, from, j.Status), record(tx, j, next))
	if j.Status.Finished() && j.Kind != kindAction {
		tx.Delete(jobKey(j.ID))
		if j.Kind == kindNotice {
			tx.Delete(requestKey(j.ID))
		}
		return err
	}
	tx.Save(jobKey(j.ID), *j)
	if schedule, has := j.Status.schedule(); has {
		schedule.Add(tx, j.appointment())
	}
	if j.Status == Pending {
		// The claim is a later transaction, so it sees this one or nothing.
		q.wake(j.ticket(), next.after)
	} else if j.Status.Finished() && j.HasCallback && err == nil {
		return q.queueCallback(tx, j)
	}
	return err
}

func countUnfinished(tx *store.Tx, j *job, from Status) error {
	if from != unborn && !j.Status.Finished() {
		return nil
	}
	count, _, err := store.Load[int](tx, unfinishedKey(j.Agent))
	if from == unborn {
		count++
	} else {
		count--
	}
	tx.Save(unfinishedKey(j.Agent), count)
	return err
}

func record(tx *store.Tx, j *job, next step) error {
	if j.Kind == kindNotice {
		return nil
	}
	entry := Entry{
		ActionID: j.ID, State: j.Status, Agent: j.Agent, TaskID: j.TaskID, Method: j.Method, Destination: j.Destination,
		BodySHA256: next.bodySHA256, Headers: next.headers, RetryOf: j.RetryOf, CallbackOf: j.CallbackOf, Attempt: j.Attempts, Actor: next.actor,
	}
	if j.Status != Active {
		entry.ResponseCode, entry.Failure = j.ResponseCode, j.Error
	}
	_, err := audit.Append(tx, j.UpdatedAt, "action", &entry)
	return err
}

// expire deletes a finished action whose time is up.
func expire(tx *store.Tx, due store.Appointment) error {
	expiries.Remove(tx, due)
	j, found, err := store.Load[job](tx, jobKey(parseTicket(due.Name).id))
	if !found {
		return err
	}
	tx.Delete(jobKey(j.ID))
	tx.Delete(requestKey(j.ID))
	tx.Delete(responseKey(j.ID))
	if j.DedupeKey != "" {
		var first firstSent
		if first, _, err = store.Load[firstSent](tx, j.DedupeKey); first.ID == j.ID {
			tx.Delete(j.DedupeKey)
		}
	}
	return errors.Join(err, reindex(tx, &j, j.Status, unborn))
}
