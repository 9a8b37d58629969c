package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/safe4-proxy/safe4/mcp"
)

func init() {
	register("mcp", "[--config FILE]", "Serves safe4's tools to an MCP client over stdio",
		`For clients that start their MCP servers as commands, such as Claude Desktop.

With SAFE4_URL, it passes each call to that safe4_api, with SAFE4_TOKEN as the
agent's token. Without, it works alone, on a store of its own.`,
		func(cmd *cobra.Command) {
			policyFlags(cmd)
			cmd.Args, cmd.RunE = cobra.NoArgs, runMCP
		})
}

func runMCP(cmd *cobra.Command, _ []string) error {
	ctx, stopSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	baseURL := setting("SAFE4_URL")
	if baseURL == "" {
		client, baseURL, token, stop, err := standalone(cmd)
		if err != nil {
			return err
		}
		remote := mcp.Remote{Client: client, BaseURL: baseURL, Token: token, ActionsOnly: actionsOnly()}
		return errors.Join(unlessCancelled(mcp.ServeStdio(ctx, remote)), stop())
	}
	var unused error
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		unused = fmt.Errorf("--%s is for working alone, and SAFE4_URL names a server with its own policy: leave out one of them", flag.Name)
	})
	if unused != nil {
		return unused
	}
	return unlessCancelled(mcp.ServeStdio(ctx, mcp.Remote{BaseURL: baseURL, Token: setting("SAFE4_TOKEN")}))
}

func unlessCancelled(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
