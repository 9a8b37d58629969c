package cli

import (
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

func init() {
	register("freeze", "[--agent NAME | --task ID | --payee ADDRESS]", "Stops payments and actions at once",
		`With no flag, it stops everything. A freeze lasts across restarts, and holds in
observe mode. It prints all that is now frozen.`+viaConsole,
		func(cmd *cobra.Command) {
			changeFreeze(cmd, "/v1/freeze")
			list := &cobra.Command{Use: "list", Short: "Lists what is frozen", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
				return show(cmd, http.MethodGet, "/v1/freeze", nil, printFreezes)
			}}
			readingFlags(list)
			cmd.AddCommand(list)
		})
	register("unfreeze", "[--agent NAME | --task ID | --payee ADDRESS]", "Lifts one freeze",
		`With no flag, it lifts the freeze on everything, and leaves those on agents, tasks
and payees. It prints all that is still frozen.`+viaConsole,
		func(cmd *cobra.Command) { changeFreeze(cmd, "/v1/unfreeze") })
}

func changeFreeze(cmd *cobra.Command, path string) {
	jsonFlag(cmd)
	target := queryFlags(cmd,
		parameter{"agent", "agent", "one agent, under all its tasks"},
		parameter{"task", "task", "one task, by its id"},
		parameter{"payee", "payee", "one address or host"},
	)
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		return show(cmd, http.MethodPost, path, members(target()), printFreezes)
	}
}

func printFreezes(out io.Writer, list console.Freezes) {
	printList(out, list, "freezes are in force", "FROZEN SINCE BY", func(one firewall.Frozen) []any {
		return []any{one.String(), one.Since, one.By}
	})
}
