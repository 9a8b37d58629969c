// Package approval is the one queue where humans decide, as plain functions over
// a store transaction.
package approval

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Kind says what is held.
type Kind string

// A Request is a plain proxied request that the operator's rules hold.
const (
	Purchase Kind = "purchase"
	Request  Kind = "request"
	Action   Kind = "action"
)

// Status is where an approval stands.
//
//	pending ─► approved ─► used
//	   │           └─────► expired
//	   └─► rejected, cancelled or expired
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Approved  Status = "approved"
	Used      Status = "used"
	Rejected  Status = "rejected"
	Cancelled Status = "cancelled"
	Expired   Status = "expired"
)

// The scopes of a yes. Task also answers the same questions, for the same
// service and payee, for the rest of the task.
const (
	Once = "once"
	Task = "task"
)

// MaxPending is how many approvals of each kind one agent may have waiting.
var MaxPending = map[Kind]int{Purchase: 100, Request: 100, Action: 1000}

// ErrTooMany means that an agent has MaxPending approvals waiting.
var ErrTooMany = errors.New("the agent has too many approvals waiting")

// Approval is a question for a human, with all that the human is shown. A yes
// holds for that and nothing else.
type Approval struct {
	ID     string `json:"id"`
	Kind   Kind   `json:"kind"`
	Status Status `json:"status"`
	Agent  string `json:"agent"`
	TaskID string `json:"task_id,omitempty"`
	Task   string `json:"task,omitempty"`
	Method string `json:"method,omitempty"`
	// Destination is the URL, or the counterparty that an agent asked about.
	Destination string `json:"destination"`
	// URL is the whole URL of a held request or action, with the ids that
	// Destination masks. It is for the human alone, and never recorded.
	URL string `json:"url,omitempty"`
	// Headers holds the names of an action's headers.
	Headers     []string `json:"headers,omitempty"`
	Description string   `json:"description,omitempty"`
	// Body is the content of a held request or action.
	Body   string   `json:"body,omitempty"`
	Payees []string `json:"payees,omitempty"`
	// Amount is the most that may be paid.
	Amount  decision.Money   `json:"amount,omitzero"`
	Reasons []decision.Check `json:"reasons"`
	// AgentMayApprove is set when only the agent's own wish holds an action.
	AgentMayApprove bool      `json:"agent_may_approve,omitzero"`
	CreatedAt       time.Time `json:"created_at"`
	ExpiresAt       time.Time `json:"expires_at"`

	Scope     string    `json:"scope,omitempty"`
	DecidedBy string    `json:"decided_by,omitempty"`
	DecidedAt time.Time `json:"decided_at,omitzero"`
	// UsedBy is the identity of the payment that used it up.
	UsedBy string `json:"used_by,omitempty"`

	// Binding is equal for holds of the same thing, and Seller for those that
	// one yes of scope task answers. Both are hashes, and an action has neither.
	Binding string `json:"binding,omitempty"`
	Seller  string `json:"seller,omitempty"`
}

const (
	recordPrefix  = "approval/"
	pendingPrefix = "approval-pending/"
)

func (a *Approval) countKey() string   { return "agent/" + a.Agent + "/pending/" + string(a.Kind) }
func bindingKey(binding string) string { return "approval-of/" + binding }
func grantKey(seller string) string    { return "approval-grant/" + seller }

// Codes lists the questions that were asked.
func (a *Approval) Codes() (codes []decision.Code) {
	for _, reason := range a.Reasons {
		codes = append(codes, reason.Code)
	}
	return codes
}

// Waiver is the yes, as the checks read it.
func (a *Approval) Waiver() decision.Waiver {
	return decision.Waiver{ID: a.ID, By: a.DecidedBy, Scope: a.Scope, Waives: a.Codes(), Amount: a.Amount}
}

// StatusAt is the status, also before the sweep that marks an expiry.
func (a *Approval) StatusAt(now time.Time) Status {
	if (a.Status == Pending || a.Status == Approved) && !now.Before(a.ExpiresAt) {
		return Expired
	}
	return a.Status
}

// Open files a new, pending approval.
func Open(tx *store.Tx, a *Approval) error {
	waiting, _, err := store.Load[int](tx, a.countKey())
	if err != nil {
		return err
	} else if waiting >= MaxPending[a.Kind] {
		return ErrTooMany
	}
	if a.Binding != "" {
		ids, _, err := store.Load[[]string](tx, bindingKey(a.Binding))
		if err != nil {
			return err
		}
		tx.Save(bindingKey(a.Binding), append(slices.Clip(ids), a.ID))
	}
	a.Status = Pending
	tx.Save(a.countKey(), waiting+1)
	tx.Save(pendingPrefix+a.ID, summary{a.Kind, a.Status, a.Agent, a.TaskID, a.ExpiresAt})
	due.Add(tx, store.Appointment{At: a.ExpiresAt, Name: a.ID})
	return save(tx, a)
}

// save writes bytes, since the store sizes its batches by those. Counted as
// small records, a few large bodies would fail a batch and each payment in it.
func save(tx *store.Tx, a *Approval) error {
	encoded, err := json.Marshal(a, jsontext.AllowInvalidUTF8(true))
	tx.Save(recordPrefix+a.ID, store.Raw(encoded))
	return err
}

// Find reads an approval, or returns nil.
func Find(tx *store.Tx, id string) (*Approval, error) {
	return decode(store.Load[store.Raw](tx, recordPrefix+id))
}

// Read is Find for a snapshot.
func Read(from store.Snapshot, id string) (*Approval, error) {
	return decode(store.Read[store.Raw](from, recordPrefix+id))
}

func decode(encoded store.Raw, found bool, err error) (*Approval, error) {
	if !found {
		return nil, err
	}
	a := new(Approval)
	if err := json.Unmarshal(encoded, a); err != nil {
		return nil, fmt.Errorf("a stored approval is damaged: %w", err)
	}
	return a, nil
}

// Move gives an approval a new status, and files it with any other changes.
func Move(tx *store.Tx, a *Approval, to Status) error {
	if a.Status == Pending {
		waiting, _, err := store.Load[int](tx, a.countKey())
		if err != nil {
			return err
		}
		tx.Save(a.countKey(), waiting-1)
		tx.Delete(pendingPrefix + a.ID)
	}
	a.Status = to
	if err := save(tx, a); err != nil || to != Approved || a.Scope != Task {
		return err
	}
	return grant(tx, a)
}

// Bound lists the approvals for one thing that have not expired.
func Bound(tx *store.Tx, binding string, now time.Time) (live []*Approval, err error) {
	ids, _, err := store.Load[[]string](tx, bindingKey(binding))
	for _, id := range ids {
		a, err := Find(tx, id)
		if err != nil {
			return nil, err
		} else if a != nil && now.Before(a.ExpiresAt) {
			live = append(live, a)
		}
	}
	return live, err
}

// maxGrants bounds the standing approvals for one seller. The oldest gives way.
const maxGrants = 32

func grant(tx *store.Tx, a *Approval) error {
	waiver := a.Waiver()
	// Each repeat risks new money for nothing, so each needs its own yes.
	waiver.Waives = slices.DeleteFunc(waiver.Waives, func(code decision.Code) bool { return code == decision.RepeatPurchase })
	grants, err := Grants(tx, a.Seller)
	tx.Save(grantKey(a.Seller), append(slices.Clip(grants[max(len(grants)-maxGrants+1, 0):]), waiver))
	return err
}

// Grants lists the standing approvals for a seller.
func Grants(tx *store.Tx, seller string) ([]decision.Waiver, error) {
	grants, _, err := store.Load[[]decision.Waiver](tx, grantKey(seller))
	return grants, err
}
