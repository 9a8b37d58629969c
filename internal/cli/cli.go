// Package cli adds safe4's commands to Caddy's. Each file registers its own.
package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard" // all that a stock Caddy has
	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/caddymodule"
)

// Main runs the command that the process's arguments name.
func Main() {
	caddy.CustomBinaryName = "safe4"
	caddy.CustomLongDescription = `safe4 is a payment firewall for AI agents. It tests each x402 payment against the
task that the agent was given, and records each decision in a hash chain.

  safe4 demo                      see it work, with no wallet or network
  safe4 run --config Caddyfile    start it
  safe4 env AGENT                 print an agent's proxy settings

It is a build of Caddy, and has Caddy's commands too.`
	if err := caddymodule.UsePrivateAdminSocket(slices.Index(os.Args, "run") == 1); err != nil {
		// With `admin off` the folder is not needed.
		fmt.Fprintln(os.Stderr, "safe4: the folder for the admin socket:", err)
	}
	var err error
	if os.Args, err = prepareFiles(os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
	caddycmd.Main()
}

func register(name, usage, short, long string, build func(*cobra.Command)) {
	caddycmd.RegisterCommand(caddycmd.Command{Name: name, Usage: usage, Short: short, Long: long, CobraFunc: func(cmd *cobra.Command) {
		cmd.PersistentPreRunE = refuseEmptyFlags
		build(cmd)
	}})
}

// warnings is the log of a command: what goes wrong, and nothing else.
func warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func printJSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
