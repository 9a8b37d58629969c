package firewall

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Admit judges a request as such, before any payment in it. One that needs no
// human and meets no freeze gets no decision, and passes unrecorded.
func (f *Firewall) Admit(ctx context.Context, request *Request, needsApproval bool) (*Decision, error) {
	c := f.open(request, StageRequest)
	if c.facts.Request.Gated = needsApproval; needsApproval {
		return f.decide(ctx, c)
	}
	err := f.Store.Peek(ctx, func(tx *store.Tx) (err error) {
		c.facts.Refusal, err = f.Halt(tx, request.Agent, request.Host)
		return err
	})
	if err != nil || c.facts.Refusal == nil {
		return nil, err
	}
	return f.decide(ctx, c)
}

// Halt returns the reason why an agent may not send anything to a host:port
// now, or nil: a freeze, or the end of its task.
func (f *Firewall) Halt(tx *store.Tx, agent *config.Principal, host string) (*decision.Refusal, error) {
	facts := decision.Facts{Time: f.Time(), Principal: agent.Rules, Request: decision.Request{Host: host}}
	err := readStops(tx, agent, &facts)
	return decision.Halt(&facts), err
}

// readStops adds to the facts what operators have stopped.
func readStops(tx *store.Tx, agent *config.Principal, facts *decision.Facts) error {
	if agent.Stranger {
		return nil
	}
	frozen, _, err := store.Load[[]Frozen](tx, frozenKey)
	for _, one := range frozen {
		if one.covers(agent, facts) {
			facts.Ledger.Frozen = one.String()
			break
		}
	}
	if err != nil || !agent.Issued {
		return err
	}
	task, found, err := store.Load[IssuedTask](tx, taskPrefix+agent.Rules.Task.ID)
	facts.Ledger.Revoked = !found || !task.RevokedAt.IsZero()
	return err
}
