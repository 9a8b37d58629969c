package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/redact"
)

// summaryLines bounds the summary. The audit chain has the rest.
const summaryLines = 50

// endTask revokes a task, so that no process left behind can spend, and prints
// what was bought and refused under it.
func endTask(ctx context.Context, out io.Writer, id string) error {
	var task console.Task
	if err := askConsole(ctx, http.MethodDelete, "/v1/tasks/"+url.PathEscape(id), nil, &task); err != nil {
		return fmt.Errorf("revoking the task %s: %w", id, err)
	}
	var lines []string
	counts, decisions := map[string]int{}, map[string]int{}
	err := eachDecision(ctx, id, func(entry *firewall.DecisionEntry) {
		verb, line := summarize(entry)
		if decisions[verb]++; !slices.Contains(lines, line) && len(lines) < summaryLines {
			lines = append(lines, line)
		}
		if slices.Contains(lines, line) {
			counts[line]++
		}
	})
	fmt.Fprintf(out, "\nsafe4: spent $%s of $%s. Bought %d, refused %d. Task %s.\n", task.Spent, task.Budget, decisions[bought], decisions[refused], id)
	for _, line := range lines {
		fmt.Fprintf(out, "  %d× %s\n", counts[line], line)
	}
	return err
}

const bought, refused = "bought", "refused"

func describePurchase(facts *decision.Facts) string {
	const width = 120
	what, where := facts.Seller.Description, cmp.Or(facts.Request.URL, facts.Request.Host)
	if facts.Claims != nil {
		what, where = facts.Claims.Purchase, facts.Claims.Counterparty
	}
	if facts.Payment.Source == "" {
		return redact.Shorten(where, width)
	}
	return fmt.Sprintf("$%s %q at %s", facts.Payment.Amount, redact.Shorten(what, width), redact.Shorten(where, width))
}

func summarize(entry *firewall.DecisionEntry) (verb, line string) {
	switch line = describePurchase(entry.Facts); {
	case !entry.Allows():
		verb, line = refused, line+": "+string(entry.ReasonCode)+". "+entry.Reason
	case entry.Stage == firewall.StagePayment && !entry.Facts.Ledger.Resent:
		verb = bought
	default:
		verb = "allowed"
	}
	return verb, harmless(verb + " " + line)
}

func eachDecision(ctx context.Context, task string, visit func(*firewall.DecisionEntry)) error {
	for after := "0"; after != ""; {
		var page console.Entries
		path := "/v1/audit?kind=decision&limit=1000&task_id=" + url.QueryEscape(task) + "&after=" + after
		if err := askConsole(ctx, http.MethodGet, path, nil, &page); err != nil {
			return err
		}
		for _, line := range page.Data {
			entry, _, err := firewall.ReadDecision(line)
			if err != nil {
				return err
			} else if entry != nil {
				visit(entry)
			}
		}
		after = page.Next
	}
	return nil
}
