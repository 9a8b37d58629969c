package firewall

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// approvalPoll is how often a waiter looks, since another replica may take the answer.
	approvalPoll = 50 * time.Millisecond
	sweepEvery   = time.Second
	sweepBatch   = 100
)

// Actor is who changes something, and how they reached safe4.
type Actor struct {
	// By is an operator's name, or agent:NAME.
	By string `json:"by"`
	// Via is the way in, such as api, console, tool or elicitation.
	Via string `json:"via"`
}

// ApprovalEntry is an audit entry of the kind "approval": the end of a question.
type ApprovalEntry struct {
	ApprovalID  string          `json:"approval_id"`
	Held        approval.Kind   `json:"held"`
	Status      approval.Status `json:"state"`
	Scope       string          `json:"scope,omitempty"`
	Agent       string          `json:"agent"`
	TaskID      string          `json:"task_id,omitempty"`
	Destination string          `json:"destination"`
	Amount      decision.Money  `json:"amount,omitzero"`
	Reasons     []decision.Code `json:"reasons"`
	Actor       `json:",inline"`
}

// OpenApproval puts a question in the queue, and has humans told. Call LogHold
// once it is committed.
func (f *Firewall) OpenApproval(tx *store.Tx, question *approval.Approval) error {
	question.CreatedAt = f.Time()
	question.ExpiresAt = question.CreatedAt.Add(f.Policy.ApprovalExpiry)
	if err := approval.Open(tx, question); err != nil {
		return err
	}
	return f.Notify(tx, holdNotice(question))
}

// LogHold logs a new hold, with the command that approves it.
func (f *Firewall) LogHold(held *approval.Approval) {
	if f.Log != nil {
		f.Log.Warn("held for a human", "approval_id", held.ID, "agent", held.Agent, "destination", held.Destination,
			"amount", held.Amount.String(), "reasons", held.Codes(), "approve_with", "safe4 approvals approve "+held.ID)
	}
}

// Resolve answers a pending approval with Approved or Rejected, for an operator.
// The scope may be empty, for approval.Once.
func (f *Firewall) Resolve(ctx context.Context, id string, status approval.Status, scope string, actor Actor) (held *approval.Approval, err error) {
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		if held, err = approval.Find(tx, id); held == nil {
			return cmp.Or(err, errNoApproval(id))
		}
		return f.ResolveIn(tx, held, status, scope, actor)
	})
	return held, err
}

func errNoApproval(id string) error {
	return reply.Errorf(http.StatusNotFound, "NOT_FOUND", "There is no approval %.80q.", id)
}

// ResolveIn is Resolve inside a transaction. It also takes Cancelled.
func (f *Firewall) ResolveIn(tx *store.Tx, held *approval.Approval, status approval.Status, scope string, actor Actor) error {
	switch now := held.StatusAt(f.Time()); {
	case now != approval.Pending:
		return reply.Errorf(http.StatusConflict, "INVALID_STATE", "The approval is %s, and only one that is pending can be answered.", now)
	case scope != "" && scope != approval.Once && scope != approval.Task:
		return reply.Invalid("scope must be once or task.")
	case scope == approval.Task && held.Kind != approval.Purchase:
		return reply.Invalid("scope task is for purchases. A held %s is approved once.", held.Kind)
	}
	if status == approval.Approved {
		held.Scope = cmp.Or(scope, approval.Once)
	}
	return f.closeApproval(tx, held, status, actor)
}

func (f *Firewall) closeApproval(tx *store.Tx, held *approval.Approval, status approval.Status, actor Actor) error {
	now, wasPending := f.Time(), held.Status == approval.Pending
	if wasPending {
		held.DecidedBy, held.DecidedAt = actor.By, now
	}
	if err := approval.Move(tx, held, status); err != nil {
		return err
	}
	entry := ApprovalEntry{held.ID, held.Kind, status, held.Scope, held.Agent, held.TaskID, held.Destination, held.Amount, held.Codes(), actor}
	if _, err := audit.Append(tx, now, "approval", &entry); err != nil || held.Kind != approval.Action || !wasPending {
		return err
	} else if f.Hooks.ActionDecided == nil {
		return errors.New("actions are not running")
	}
	if err := f.Hooks.ActionDecided(tx, held, actor); err != nil || status != approval.Approved {
		return err
	}
	// An action needs no second request, so its approval is used up at once.
	used := *held
	return approval.Move(tx, &used, approval.Used)
}

// AwaitApproval returns an approval once it is no longer pending, or after a while.
func (f *Firewall) AwaitApproval(ctx context.Context, id string, wait time.Duration) (held *approval.Approval, err error) {
	for deadline := time.Now().Add(wait); ; {
		err = f.Store.Read(ctx, func(snapshot store.Snapshot) error {
			held, err = approval.Read(snapshot, id)
			return err
		})
		if held == nil {
			return nil, cmp.Or(err, errNoApproval(id))
		}
		if held.Status = held.StatusAt(f.Time()); held.Status != approval.Pending || !time.Now().Before(deadline) {
			return held, nil
		}
		select {
		case <-time.After(min(approvalPoll, time.Until(deadline))):
		case <-ctx.Done():
			return held, nil
		}
	}
}

// Run expires approvals until the context ends.
func (f *Firewall) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
		}
		if err := f.Sweep(ctx); err != nil && ctx.Err() == nil && f.Log != nil {
			f.Log.Error("expiring approvals", "error", err)
		}
	}
}

// Sweep expires the approvals whose time is up.
func (f *Firewall) Sweep(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = f.sweepSome(ctx)
	}
	return err
}

func (f *Firewall) sweepSome(ctx context.Context) (more bool, err error) {
	var due []store.Appointment
	err = f.Store.Read(ctx, func(snapshot store.Snapshot) (err error) {
		due, err = approval.Due(snapshot, f.Time(), sweepBatch)
		return err
	})
	for _, appointment := range due {
		err = cmp.Or(err, f.Store.Update(ctx, func(tx *store.Tx) error {
			open, err := approval.Retire(tx, appointment)
			if open == nil {
				return err
			}
			return f.closeApproval(tx, open, approval.Expired, Actor{"safe4", "expiry"})
		}))
	}
	return len(due) == sweepBatch, err
}
