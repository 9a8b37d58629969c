package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/doctor"
	"github.com/safe4-proxy/safe4/internal/embedded"
)

func init() {
	register("doctor", "[--config FILE] [--data DIR]", "Checks the proxy, CA trust, clients, model, store, RPCs and admin API",
		`Checks a safe4 on this machine and this shell's settings, and says how to fix what
is wrong. Run it in the agent's shell. With --config, or a Caddyfile in this folder,
it also checks the RPCs and the database. It exits with 1 if a check fails.`,
		func(cmd *cobra.Command) {
			cmd.Flags().String("config", "", "the Caddyfile or Caddy JSON that safe4 runs with")
			cmd.Flags().String("data", "", "the data folder")
			jsonFlag(cmd)
			cmd.Args, cmd.RunE = cobra.NoArgs, runDoctor
		})
}

func runDoctor(cmd *cobra.Command, _ []string) error {
	path := flagText(cmd, "config")
	if _, err := os.Stat("Caddyfile"); path == "" && err == nil {
		path = "Caddyfile"
	}
	written, err := embedded.Read(path)
	if err != nil {
		return err
	}
	written.App.Data = cmp.Or(flagText(cmd, "data"), written.App.Data)
	findings, err := doctor.Examine(cmd.Context(), written, warnings())
	if err != nil {
		return err
	}
	asJSON := wantsJSON(cmd)
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), findings)
	}
	for _, finding := range findings {
		if finding.Status == doctor.Fail {
			err = cmp.Or(err, errors.New("a check failed"))
		}
		if asJSON {
			continue
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-9s %s\n", finding.Status, finding.Check, harmless(finding.Detail))
		if finding.Fix != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "%15s Fix: %s\n", "", finding.Fix)
		}
	}
	return err
}
