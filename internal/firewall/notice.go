package firewall

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/store"
)

// Notice is a message for humans. Its text is plain, and may quote sellers and agents.
type Notice struct {
	Text string
	// ApprovalID is set when a human is asked to decide.
	ApprovalID string
}

// Notify queues a notice, if the deployment has somewhere to send it.
func (f *Firewall) Notify(tx *store.Tx, notice Notice) error {
	if f.Hooks.Notify == nil {
		return nil
	}
	return f.Hooks.Notify(tx, f.Time(), notice)
}

func holdNotice(held *approval.Approval) Notice {
	const quoted = 200
	what := fmt.Sprintf("send %s %s", held.Method, redact.Shorten(held.Destination, quoted))
	if held.Kind == approval.Purchase {
		what = fmt.Sprintf("pay $%s for %q at %s", held.Amount, redact.Shorten(held.Description, quoted), redact.Shorten(held.Destination, quoted))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Agent %s asks to %s.", held.Agent, what)
	for _, reason := range held.Reasons {
		text.WriteString(" " + reason.Reason)
	}
	return Notice{text.String(), held.ID}
}

// budgetWatch is one budget that humans are told about.
type budgetWatch struct {
	name    string
	limit   *decision.Money
	spent   decision.Money
	refusal decision.Code
	// daily is set for a cap that comes free again.
	daily bool
}

// warning is the last notice of one kind about one budget.
type warning struct {
	Limit decision.Money `json:"limit"`
	At    time.Time      `json:"at"`
}

// warnOfBudgets tells humans of a budget that reaches 80% or 100%, or refuses a payment.
func (f *Firewall) warnOfBudgets(tx *store.Tx, c *purchase) error {
	rules, spent := &c.facts.Principal, &c.facts.Ledger
	if f.Hooks.Notify == nil || c.account.Apart || c.stage == StageDryRun || rules.Task == nil || c.facts.Charge().IsZero() {
		return nil
	}
	agent := "agent " + c.account.Agent
	return errors.Join(
		f.warn(tx, c, budgetWatch{"The deployment's daily cap", rules.Deployment.Daily, spent.DeploymentDaily, decision.DailyCapExceeded, true}),
		f.warn(tx, c, budgetWatch{"The daily cap of " + agent, &rules.Limits.Daily, spent.AgentDaily, decision.AgentDailyCapExceeded, true}),
		f.warn(tx, c, budgetWatch{"The budget of task " + c.account.Task + " of " + agent, rules.Task.Budget, spent.Task, decision.TaskBudgetExceeded, false}),
	)
}

// warn gives each kind of notice once for each size of the budget, or once a day for a daily cap.
func (f *Firewall) warn(tx *store.Tx, c *purchase, budget budgetWatch) error {
	kind, news := budget.news(c)
	if kind == "" {
		return nil
	}
	key := store.HashedKey("budget-warning/", kind+" "+budget.name)
	last, told, err := store.Load[warning](tx, key)
	if err != nil || told && last.Limit == *budget.limit && (!budget.daily || c.facts.Time.Sub(last.At) < 24*time.Hour) {
		return err
	}
	tx.Save(key, warning{*budget.limit, c.facts.Time})
	return f.Notify(tx, Notice{Text: budget.name + " " + news})
}

// news says what a decision means for the budget. The kind is empty if that is nothing.
func (b *budgetWatch) news(c *purchase) (kind, text string) {
	if b.limit == nil || !c.takesEffect() && c.verdict.Code != b.refusal {
		return "", ""
	}
	spent := b.spent
	if c.takesEffect() {
		spent = spent.Add(c.facts.Charge())
	}
	low, standing := !b.limit.Percent(80).Exceeds(spent), fmt.Sprintf(": $%s of $%s is spent.", spent, b.limit)
	switch refused := !c.takesEffect(); {
	case refused && low:
		return "used up", fmt.Sprintf("is used up, and has refused $%s%s", c.facts.Charge(), standing)
	case refused:
		// One dear offer must not silence the notice that the budget is used up.
		return "too small", fmt.Sprintf("has refused $%s%s", c.facts.Charge(), standing)
	case !b.limit.Exceeds(spent):
		return "used up", "has reached 100%" + standing
	case low:
		return "low", "has reached 80%" + standing
	}
	return "", ""
}
