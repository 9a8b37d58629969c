package cli

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/console"
)

func init() {
	register("approvals", "[command]", "Lists, approves and rejects what is held for a human",
		"Held purchases, requests and actions wait in one queue."+viaConsole,
		func(cmd *cobra.Command) {
			listApprovals(cmd)
			cmd.AddCommand(
				listApprovals(&cobra.Command{Use: "list", Short: "Lists what is pending, oldest first"}), showApprovalCommand(),
				answerCommand("approve", "Lets one through", parameter{"scope", "scope", "once, or task for the rest of the task (default once)"}),
				answerCommand("reject", "Refuses one"),
			)
		})
}

func listApprovals(cmd *cobra.Command) *cobra.Command {
	readingFlags(cmd)
	query := queryFlags(cmd, agentParameter, taskParameter, limitParameter,
		parameter{"status", "status", "pending, approved, used, rejected, cancelled, expired or all (default pending)"})
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		return show(cmd, http.MethodGet, "/v1/approvals?"+query().Encode(), nil, func(out io.Writer, list console.Approvals) {
			printList(out, list, "approvals", "ID STATUS AGENT AMOUNT REASONS WHERE WHAT", func(held *approval.Approval) []any {
				what := cmp.Or(held.Description, held.Method+" "+held.Body)
				return []any{held.ID, held.Status, held.Agent, heldAmount(held), strings.Trim(cellText(held.Codes()), "[]"), brief(held.Destination), brief(what)}
			})
		})
	}
	return cmd
}

func heldAmount(held *approval.Approval) string {
	if held.Kind != approval.Purchase {
		return ""
	}
	return cellText(held.Amount)
}

func showApprovalCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Shows all that a yes would agree to", Args: cobra.ExactArgs(1)}
	readingFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return show(cmd, http.MethodGet, "/v1/approvals/"+url.PathEscape(args[0]), nil, printApproval)
	}
	return cmd
}

func answerCommand(verb, short string, options ...parameter) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1)}
	jsonFlag(cmd)
	given := queryFlags(cmd, options...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return show(cmd, http.MethodPost, "/v1/approvals/"+url.PathEscape(args[0])+"/"+verb, members(given()), printApproval)
	}
	return cmd
}

func printApproval(out io.Writer, held *approval.Approval) {
	printFields(out, "id", held.ID, "status", held.Status, "scope", held.Scope, "decided by", held.DecidedBy, "agent", held.Agent, "task", held.Task,
		string(held.Kind), strings.TrimSpace(held.Method+" "+cmp.Or(held.URL, held.Destination)), "description", held.Description,
		"amount", heldAmount(held), "payees", held.Payees, "headers", held.Headers, "body", held.Body, "expires", held.ExpiresAt)
	for _, reason := range held.Reasons {
		printRow(out, "reason", string(reason.Code)+": "+reason.Reason)
	}
}
