package action

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// The defaults of Settings.
const (
	DefaultBackoff = 20 * time.Second
	DefaultTimeout = 30 * time.Second
)

const (
	// MaxSyncWait ends before the minute after which MCP clients give up.
	MaxSyncWait = 50 * time.Second
	// A waiter looks often at first, and then less. Another replica may do the delivery.
	firstLook, slowestLook = time.Millisecond, 100 * time.Millisecond
)

// Settings says how one configuration delivers.
type Settings struct {
	// Transport reaches the places that agents name, past the address guard.
	Transport http.RoundTripper
	// SigningSecret signs the bodies of actions and callbacks. It may be empty.
	SigningSecret string
	// Backoff is the first wait between attempts, and Timeout bounds each attempt.
	Backoff, Timeout time.Duration
	// OperatorsOnly keeps agents from releasing even the holds that they asked for.
	OperatorsOnly bool
	// NoOperators says that there is nobody but the agent's own user to ask.
	NoOperators bool
	// Webhook is where notices go, or nil.
	Webhook *Webhook
}

// Queue takes and delivers actions under one configuration.
type Queue struct {
	settings   Settings
	firewall   *firewall.Firewall
	inspector  *proxy.Inspector
	dispatcher *Dispatcher
	// join hands the dispatcher this configuration, the first time it is called.
	join func()
	// ended is set once Run has returned. The dispatcher's lock guards it.
	ended bool
}

// NewQueue makes a queue, and sets the firewall's hooks for actions and notices.
func NewQueue(d *Dispatcher, f *firewall.Firewall, inspector *proxy.Inspector, settings Settings) *Queue {
	settings.Backoff, settings.Timeout = cmp.Or(settings.Backoff, DefaultBackoff), cmp.Or(settings.Timeout, DefaultTimeout)
	q := &Queue{settings: settings, firewall: f, inspector: inspector, dispatcher: d}
	q.join = sync.OnceFunc(func() { d.use(q) })
	f.Hooks.ActionDecided = q.decided
	if settings.Webhook != nil {
		f.Hooks.Notify = q.notify
	}
	return q
}

// Run has jobs delivered under this configuration until the context ends.
// Deliveries that are under way then go on, until the Dispatcher is closed.
func (q *Queue) Run(ctx context.Context) {
	q.join()
	<-ctx.Done()
	q.dispatcher.drop(q)
}

func (q *Queue) wake(t ticket, after time.Duration) {
	// A request can come before Run, and its action must not meet an older policy.
	q.join()
	if after <= 0 {
		q.dispatcher.offer(t)
	} else {
		time.AfterFunc(after, func() { q.dispatcher.offer(t) })
	}
}

// Caller is an agent, and its way in: rest, mcp or elicitation.
type Caller struct {
	Agent *config.Principal
	Via   string
}

const agentActor = "agent:"

func (c Caller) actor() firewall.Actor {
	return firewall.Actor{By: agentActor + c.Agent.Name, Via: c.Via}
}

// Get returns one of the caller's actions.
func (q *Queue) Get(ctx context.Context, caller Caller, id string) (a *Action, err error) {
	err = q.firewall.Store.Read(ctx, func(snapshot store.Snapshot) error {
		a, err = q.readOwn(snapshot, caller, id)
		return err
	})
	return a, err
}

func (q *Queue) readOwn(from store.Snapshot, caller Caller, id string) (*Action, error) {
	s, err := read(from, id)
	if err != nil || s.Agent != caller.Agent.Name {
		return nil, cmp.Or(err, errNoAction(id))
	}
	return q.view(s)
}

func (q *Queue) view(s stored) (*Action, error) {
	s.AgentMayApprove = q.agentMayApprove(&s.job)
	return s.view()
}

func (q *Queue) agentMayApprove(j *job) bool { return j.AgentMayApprove && !q.settings.OperatorsOnly }

// List returns the caller's actions, whichever agent the filter names.
func (q *Queue) List(ctx context.Context, caller Caller, filter Filter) (page Page, err error) {
	filter.Agent = caller.Agent.Name
	err = q.firewall.Store.Read(ctx, func(snapshot store.Snapshot) error {
		page, err = list(snapshot, filter, func(from store.Snapshot, id string) (*Action, error) { return q.readOwn(from, caller, id) })
		return err
	})
	return page, err
}

// await returns an action at its end, or as it stands when the wait is over.
func (q *Queue) await(ctx context.Context, caller Caller, a *Action) *Action {
	ctx, cancel := context.WithTimeout(ctx, MaxSyncWait)
	defer cancel()
	for pause := firstLook; !a.Status.Finished(); pause = min(pause+pause/2, slowestLook) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return a
		case <-q.dispatcher.stopping.Done():
			return a
		}
		// The action is accepted, so an error here must not look like a refusal.
		if now, err := q.Get(ctx, caller, a.ID); err == nil {
			a = now
		}
	}
	return a
}

// change runs work on one of the caller's actions, if its status permits the
// verb, and returns the action whose id the work gives.
func (q *Queue) change(ctx context.Context, caller Caller, id, verb string, work func(*store.Tx, *stored) (string, error)) (*Action, error) {
	var s stored
	err := q.firewall.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if s, err = load(tx, id); err != nil || s.Agent != caller.Agent.Name {
			return cmp.Or(err, errNoAction(id))
		} else if err := s.Status.permits(verb); err != nil {
			return err
		}
		result, err := work(tx, &s)
		if err == nil {
			s, err = load(tx, result)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return q.view(s)
}

// Approve releases a hold that the agent asked for itself.
func (q *Queue) Approve(ctx context.Context, caller Caller, id string) (*Action, error) {
	return q.change(ctx, caller, id, verbApprove, func(tx *store.Tx, s *stored) (string, error) {
		if !q.agentMayApprove(&s.job) {
			return "", reply.Errorf(http.StatusForbidden, "OPERATOR_REQUIRED",
				"Only an operator can approve this action, in the console or with: safe4 approvals approve %s", id)
		}
		return id, q.resolve(tx, id, approval.Approved, caller)
	})
}

// Cancel ends an action that is pending or held.
func (q *Queue) Cancel(ctx context.Context, caller Caller, id string) (*Action, error) {
	return q.change(ctx, caller, id, verbCancel, func(tx *store.Tx, s *stored) (string, error) {
		if s.Status == AwaitingApproval {
			return id, q.resolve(tx, id, approval.Cancelled, caller)
		}
		return id, q.move(tx, &s.job, step{to: Cancelled, actor: caller.actor()})
	})
}
