package firewall

import (
	"errors"
	"fmt"
	"strings"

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

// warnOfBudgets tells humans when a charge takes a budget to 80% or to 100%.
func (f *Firewall) warnOfBudgets(tx *store.Tx, c *purchase) error {
	rules, spent := &c.facts.Principal, &c.facts.Ledger
	if f.Hooks.Notify == nil || c.account.Apart || c.facts.Request.Gated {
		return nil
	}
	warn := func(name string, limit *decision.Money, before decision.Money) error {
		if limit == nil {
			return nil
		}
		after := before.Add(c.facts.Charge())
		for _, percent := range []uint64{100, 80} {
			if mark := limit.Percent(percent); mark.Exceeds(before) && !mark.Exceeds(after) {
				return f.Notify(tx, Notice{Text: fmt.Sprintf("%s has reached %d%%: $%s of $%s is spent.", name, percent, after, limit)})
			}
		}
		return nil
	}
	return errors.Join(
		warn("The deployment's daily cap", rules.Deployment.Daily, spent.DeploymentDaily),
		warn("The daily cap of agent "+c.account.Agent, &rules.Limits.Daily, spent.AgentDaily),
		warn("The budget of task "+c.account.Task+" of agent "+c.account.Agent, rules.Task.Budget, spent.Task),
	)
}
