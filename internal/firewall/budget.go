package firewall

import (
	"context"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
)

// Budget is what an agent may do, and what it has left.
type Budget struct {
	Agent     string               `json:"agent"`
	Task      *decision.Task       `json:"task"`
	Limits    decision.AgentLimits `json:"limits"`
	Remaining decision.Remaining   `json:"remaining"`
	// Stopped says why nothing can be bought now, if that is so.
	Stopped *decision.Refusal `json:"stopped,omitzero"`
	// Spent is for the operator's side.
	Spent decision.Ledger `json:"-"`
}

// Budget reads an agent's budget.
func (f *Firewall) Budget(ctx context.Context, agent *config.Principal) (*Budget, error) {
	c := f.open(&Request{Agent: agent}, StageRequest)
	if err := f.Store.PeekReading(ctx, c.reads, c.readLedger); err != nil {
		return nil, err
	}
	return &Budget{agent.Name, agent.Rules.Task, agent.Rules.Limits, c.remaining(), decision.Halt(&c.facts), c.facts.Ledger}, nil
}
