package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/demo"
)

func init() {
	register("demo", "[--serve]", "Shows the firewall at work, with no wallet, key or network",
		`Starts the real firewall and a local seller, pays with real signatures from a
wallet made for this run, and verifies the audit chain.`,
		func(cmd *cobra.Command) {
			cmd.Args = cobra.NoArgs
			serve := cmd.Flags().Bool("serve", false, "stay up, with the console, the API and agents that keep buying")
			cmd.RunE = func(cmd *cobra.Command, _ []string) error {
				ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
				defer stop()
				if *serve {
					return demo.Serve(ctx, cmd.OutOrStdout())
				}
				return demo.Run(ctx, cmd.OutOrStdout())
			}
		})
}
