package firewall

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	taskPrefix = "task/"
	// DefaultTaskLife ends a task that nobody remembers to revoke.
	DefaultTaskLife = 24 * time.Hour
)

// IssuedTask is a task that an operator gave an agent at run time.
type IssuedTask struct {
	Agent     string        `json:"agent"`
	Task      decision.Task `json:"task"`
	CreatedAt time.Time     `json:"created_at"`
	CreatedBy string        `json:"created_by"`
	RevokedAt time.Time     `json:"revoked_at,omitzero"`
}

// TaskEntry is an audit entry of the kinds "task_issued" and "task_revoked".
type TaskEntry struct {
	Agent  string         `json:"agent"`
	TaskID string         `json:"task_id"`
	Task   *decision.Task `json:"task,omitzero"`
	Actor  `json:",inline"`
}

func tokenKey(token config.TokenHash) string { return "task-token/" + hex.EncodeToString(token[:]) }

// IssueTask gives an agent a task, and returns the token for that task alone.
// Only the token's hash is stored. A zero life is DefaultTaskLife.
func (f *Firewall) IssueTask(ctx context.Context, agent string, written config.Task, life time.Duration, actor Actor) (issued IssuedTask, token string, err error) {
	now := f.Time()
	written.ID = cmp.Or(written.ID, store.NewID("tsk", now))
	task, err := written.Compile()
	switch {
	case f.Policy.Agents[agent] == nil:
		return issued, "", reply.Invalid("agent: the configuration has no agent %.80q.", agent)
	case err != nil:
		return issued, "", reply.Invalid("The task is not valid: %v.", err)
	case life < 0:
		return issued, "", reply.Invalid("ttl must be above zero.")
	}
	task.Expires = now.Add(cmp.Or(life, DefaultTaskLife)).UnixMilli()
	issued, token = IssuedTask{Agent: agent, Task: *task, CreatedAt: now, CreatedBy: actor.By}, config.NewToken()
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		if _, taken, err := store.Load[IssuedTask](tx, taskPrefix+task.ID); err != nil || taken || f.Policy.HasTask(task.ID) {
			return cmp.Or[error](err, reply.Errorf(http.StatusConflict, "TASK_EXISTS", "There is a task %s already.", task.ID))
		}
		tx.Save(taskPrefix+task.ID, issued)
		tx.Save(tokenKey(config.HashToken(token)), task.ID)
		_, err := audit.Append(tx, f.Time(), "task_issued", &TaskEntry{agent, task.ID, task, actor})
		return err
	})
	return issued, token, err
}

// RevokeTask ends a task that was issued at run time. Its token then opens nothing.
func (f *Firewall) RevokeTask(ctx context.Context, id string, actor Actor) (issued IssuedTask, err error) {
	defer revocations.Add(1)
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		var found bool
		switch issued, found, err = store.Load[IssuedTask](tx, taskPrefix+id); {
		case err != nil || !issued.RevokedAt.IsZero():
			return err
		case !found && f.Policy.HasTask(id):
			return reply.Errorf(http.StatusConflict, "TASK_CONFIGURED", "The task %s is in the configuration. Freeze it, or remove it there.", id)
		case !found:
			return reply.Errorf(http.StatusNotFound, "NOT_FOUND", "There is no task %.80q.", id)
		}
		issued.RevokedAt = f.Time()
		tx.Save(taskPrefix+id, issued)
		_, err = audit.Append(tx, issued.RevokedAt, "task_revoked", &TaskEntry{Agent: issued.Agent, TaskID: id, Actor: actor})
		return err
	})
	return issued, err
}

// ReadTask reads a task that was issued at run time.
func ReadTask(from store.Snapshot, id string) (IssuedTask, bool, error) {
	return store.Read[IssuedTask](from, taskPrefix+id)
}

// Principal finds an agent under a task, as work that was queued needs to. It
// returns nil if the agent has left the configuration.
func (f *Firewall) Principal(tx *store.Tx, agent, taskID string) (*config.Principal, error) {
	issued, found, err := store.Load[IssuedTask](tx, taskPrefix+taskID)
	if found && issued.Agent == agent {
		return f.principalFor(issued), nil
	}
	return f.Policy.Agents[agent], err
}

func (f *Firewall) principalFor(issued IssuedTask) *config.Principal {
	agent := f.Policy.Agents[issued.Agent]
	if agent == nil {
		return nil
	}
	under := *agent
	under.Rules.Task, under.Issued = &issued.Task, true
	return &under
}
