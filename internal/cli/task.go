package cli

import (
	"io"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/console"
)

func init() {
	register("task", "[command]", "Lists, issues and revokes tasks",
		`A task that is issued has its own token, which stands wherever its agent's would.

  safe4 task issue --text "Research competitor pricing" --budget 5 --ttl 1h`+viaConsole,
		func(cmd *cobra.Command) {
			listTasks(cmd)
			cmd.AddCommand(
				listTasks(&cobra.Command{Use: "list", Short: "Lists tasks, newest first"}), issueTaskCommand(),
				oneTaskCommand("show", "Shows one task", http.MethodGet, readingFlags),
				oneTaskCommand("revoke", "Ends a task at once", http.MethodDelete, jsonFlag),
			)
		})
}

func listTasks(cmd *cobra.Command) *cobra.Command {
	readingFlags(cmd)
	query := queryFlags(cmd, agentParameter, limitParameter, parameter{"status", "status", "only those active, expired or revoked"})
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		return show(cmd, http.MethodGet, "/v1/tasks?"+query().Encode(), nil, func(out io.Writer, list console.Tasks) {
			printList(out, list, "tasks", "ID AGENT STATUS SPENT BUDGET EXPIRES TEXT", func(task console.Task) []any {
				return []any{task.ID, task.Agent, task.Status, task.Spent, task.Budget, task.ExpiresAt, brief(task.Text)}
			})
		})
	}
	return cmd
}

func issueTaskCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "issue", Aliases: []string{"create"}, Short: "Gives an agent a task, and prints the token for it", Args: cobra.NoArgs}
	jsonFlag(cmd)
	given := queryFlags(cmd,
		parameter{"agent", "agent", "the agent; needed if there are several"},
		parameter{"text", "text", "what the agent is asked to do"},
		parameter{"budget", "budget", "the most that it may spend on this, in dollars"},
		parameter{"ttl", "ttl", "how long the task lasts, such as 90m or 7d (default 24h)"},
		parameter{"match", "match", "enforce, observe or off (default enforce)"},
		parameter{"id", "id", "the task's id (default: a new one)"},
	)
	lists := map[string]*[]string{
		"categories":     cmd.Flags().StringSlice("categories", nil, "the kinds of service to buy from, with commas between"),
		"counterparties": cmd.Flags().StringSlice("counterparties", nil, "the hosts and addresses to pay, with commas between"),
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		request := members(given())
		for name, list := range lists {
			if cmd.Flags().Changed(name) {
				request[name] = *list
			}
		}
		return show(cmd, http.MethodPost, "/v1/tasks", request, printTask)
	}
	return cmd
}

func oneTaskCommand(verb, short, method string, flags func(*cobra.Command)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " ID", Short: short, Args: cobra.ExactArgs(1)}
	flags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return show(cmd, method, "/v1/tasks/"+url.PathEscape(args[0]), nil, printTask)
	}
	return cmd
}

func printTask(out io.Writer, task console.Task) {
	printFields(out, "id", task.ID, "token", task.Token, "agent", task.Agent, "text", task.Text, "status", task.Status,
		"spent", task.Spent, "budget", task.Budget, "categories", task.Categories, "counterparties", task.Counterparties,
		"match", task.Match, "issued by", task.CreatedBy, "expires", task.ExpiresAt)
}
