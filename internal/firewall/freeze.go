package firewall

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	frozenKey = "frozen"
	// maxFrozen bounds a list that every payment is held against.
	maxFrozen = 1000
)

// Target is what to freeze: one of its fields or, with none, everything.
type Target struct {
	Agent string `json:"agent,omitempty"`
	Task  string `json:"task,omitempty"`
	// Payee is an address or a host.
	Payee string `json:"payee,omitempty"`
}

// Frozen is a freeze that is in force. It is also the body of the audit entries
// of the kinds "freeze" and "unfreeze".
type Frozen struct {
	Target `json:",inline"`
	Actor  `json:",inline"`
	Since  time.Time `json:"since"`
}

func (t Target) String() string {
	switch {
	case t.Agent != "":
		return "the agent " + t.Agent
	case t.Task != "":
		return "the task " + t.Task
	case t.Payee != "":
		return "the payee " + t.Payee
	}
	return "everything"
}

func (t Target) covers(agent *config.Principal, facts *decision.Facts) bool {
	switch {
	case t.Agent != "":
		return t.Agent == agent.Name
	case t.Task != "":
		return agent.Rules.Task != nil && t.Task == agent.Rules.Task.ID
	case t.Payee != "":
		// An agent that asks about a host names no address, so the host's own stand in.
		payees := facts.Payment.Payees
		if len(payees) == 0 {
			payees = slices.Concat(facts.Service.PayTo, facts.Ledger.Pinned)
		}
		return slices.Contains(payees, t.Payee) || decision.HostMatches(t.Payee, facts.Request.Host)
	}
	return true
}

// checkTarget refuses a target that would stop nothing, as a misspelt name would.
func (f *Firewall) checkTarget(tx *store.Tx, t Target) error {
	known := true
	if t.Agent != "" {
		known = f.Policy.Agents[t.Agent] != nil
	} else if t.Task != "" && !f.Policy.HasTask(t.Task) {
		var err error
		if _, known, err = store.Load[IssuedTask](tx, taskPrefix+t.Task); err != nil {
			return err
		}
	}
	if !known {
		return reply.Errorf(http.StatusNotFound, "NOT_FOUND", "Nothing was changed: %.100s does not exist.", t)
	}
	return nil
}

func (t Target) canonical() (Target, error) {
	named := slices.DeleteFunc([]string{t.Agent, t.Task, t.Payee}, func(name string) bool { return name == "" })
	t = Target{strings.TrimSpace(t.Agent), strings.TrimSpace(t.Task), strings.TrimSpace(t.Payee)}
	// A name that is blank must not stand for everything.
	if len(named) > 1 || len(named) == 1 && t == (Target{}) {
		return t, reply.Invalid("Name one of agent, task and payee, or none for everything.")
	} else if t.Payee == "" {
		return t, nil
	}
	payee, err := config.ParseCounterparty(t.Payee)
	if err != nil {
		return t, reply.Invalid("payee: %v", err)
	}
	return Target{Payee: cmp.Or(payee.Address, payee.Host)}, nil
}

// Freeze stops a target's payments, actions and use of credentials, until
// Unfreeze. It returns all that is now frozen.
func (f *Firewall) Freeze(ctx context.Context, target Target, actor Actor) (frozen []Frozen, err error) {
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		frozen, err = f.FreezeIn(tx, target, actor)
		return err
	})
	return frozen, err
}

// FreezeIn is Freeze inside a transaction.
func (f *Firewall) FreezeIn(tx *store.Tx, target Target, actor Actor) ([]Frozen, error) {
	target, frozen, index, err := findFreeze(tx, target)
	switch {
	case err != nil || index >= 0:
		return frozen, err
	case len(frozen) >= maxFrozen && target != Target{}:
		return nil, reply.Errorf(http.StatusConflict, "TOO_MANY_FREEZES", "%d freezes are in force, which is the limit. Lift some, or freeze everything.", maxFrozen)
	}
	if err := f.checkTarget(tx, target); err != nil {
		return nil, err
	}
	one := Frozen{target, actor, f.Time()}
	frozen = append(slices.Clip(frozen), one)
	tx.Save(frozenKey, frozen)
	_, err = audit.Append(tx, one.Since, "freeze", &one)
	return frozen, err
}

// Unfreeze lifts the one freeze with this target, and returns those that remain.
func (f *Firewall) Unfreeze(ctx context.Context, target Target, actor Actor) (frozen []Frozen, err error) {
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		var index int
		if target, frozen, index, err = findFreeze(tx, target); err != nil {
			return err
		} else if index < 0 {
			return f.checkTarget(tx, target)
		}
		lifted := Frozen{target, actor, frozen[index].Since}
		frozen = slices.Concat(frozen[:index], frozen[index+1:])
		tx.Save(frozenKey, frozen)
		_, err = audit.Append(tx, f.Time(), "unfreeze", &lifted)
		return err
	})
	return frozen, err
}

func findFreeze(tx *store.Tx, written Target) (target Target, frozen []Frozen, index int, err error) {
	if target, err = written.canonical(); err == nil {
		frozen, _, err = store.Load[[]Frozen](tx, frozenKey)
	}
	return target, frozen, slices.IndexFunc(frozen, func(one Frozen) bool { return one.Target == target }), err
}

// Freezes lists the freezes in force.
func Freezes(from store.Snapshot) ([]Frozen, error) {
	frozen, _, err := store.Read[[]Frozen](from, frozenKey)
	return frozen, err
}
