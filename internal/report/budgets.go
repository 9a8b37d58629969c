package report

import (
	"context"
	"maps"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

// The kinds of budget. The first two are for any 24 hours.
const (
	DeploymentBudget = "deployment"
	AgentBudget      = "agent"
	TaskBudget       = "task"
)

// agentsAtOnce bounds how long payments wait behind a reading of budgets.
const agentsAtOnce = 32

// Budget is a limit, and what the ledger counts against it now.
type Budget struct {
	Kind   string         `json:"kind"`
	Agent  string         `json:"agent,omitempty"`
	TaskID string         `json:"task_id,omitempty"`
	Spent  decision.Money `json:"spent"`
	Limit  decision.Money `json:"limit"`
}

// Budgets reads every budget that the configuration sets.
func Budgets(ctx context.Context, f *firewall.Firewall) (budgets []Budget, err error) {
	for names := range slices.Chunk(slices.Sorted(maps.Keys(f.Policy.Agents)), agentsAtOnce) {
		before := len(budgets)
		read := func(tx *store.Tx) error {
			budgets = budgets[:before] // it may first be run to find what to fetch
			for _, name := range names {
				rules, account := &f.Policy.Agents[name].Rules, ledger.Account{Agent: name}
				if rules.Task != nil {
					account.Task = rules.Task.ID
				}
				spent, err := ledger.Spent(tx, account, f.Time())
				if err != nil {
					return err
				}
				if len(budgets) == 0 && rules.Deployment.Daily != nil {
					budgets = append(budgets, Budget{DeploymentBudget, "", "", spent.DeploymentDaily, *rules.Deployment.Daily})
				}
				budgets = append(budgets, Budget{AgentBudget, name, "", spent.AgentDaily, rules.Limits.Daily})
				if rules.Task != nil && rules.Task.Budget != nil {
					budgets = append(budgets, Budget{TaskBudget, name, account.Task, spent.Task, *rules.Task.Budget})
				}
			}
			return nil
		}
		if err := f.Store.PeekReading(ctx, read, read); err != nil {
			return nil, err
		}
	}
	return budgets, nil
}
