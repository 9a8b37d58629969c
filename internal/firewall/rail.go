package firewall

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
)

// RailEntry is an audit entry of the kind "rail": another way to pay has passed,
// because the operator allows it for the service. Nothing was read or counted.
type RailEntry struct {
	Stage   string `json:"stage"`
	Door    string `json:"door"`
	Agent   string `json:"agent"`
	Ruling  `json:",inline"`
	Rail    string           `json:"rail"`
	Service string           `json:"service"`
	Request decision.Request `json:"request"`
}

// PassRail records that a rail's challenge or payment, as the stage says, is
// about to pass. A freeze or the end of the task gives a refusal in its place.
func (f *Firewall) PassRail(ctx context.Context, request *Request, stage, rail string) (made *Decision, err error) {
	c := f.open(request, StageRequest)
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		c.facts.Time, c.entry = f.Time(), nil
		if err := c.readLedger(tx); err != nil {
			return err
		}
		if c.facts.Refusal = decision.Halt(&c.facts); c.facts.Refusal != nil {
			made, err = f.decideIn(tx, c)
			return err
		}
		made = &Decision{Remaining: c.remaining(), Ruling: Ruling{
			Decision: Allowed, ReasonCode: decision.RailNotChecked, TaskID: c.account.Task, TaskContext: principalBound,
			Reason: "The operator lets " + rail + " pass for " + c.facts.Service.Name + ". Its amount and payee were not checked, and no budget counts it.",
		}}
		made.Audit, err = audit.Append(tx, c.facts.Time, "rail", &RailEntry{stage, request.Door, c.account.Agent, made.Ruling, rail, c.facts.Service.Name, c.facts.Request})
		return err
	})
	if err != nil {
		return nil, err
	}
	f.announce(c, made)
	return made, nil
}
