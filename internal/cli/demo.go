package cli

import (
	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/demo"
)

func init() {
	register("demo", "", "Shows the firewall at work, with no wallet, key or network",
		`Starts the real firewall and a local seller, pays with real signatures from a
wallet made for this run, and verifies the audit chain.`,
		func(cmd *cobra.Command) {
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) }
		})
}
