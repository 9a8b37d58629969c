package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/embedded"
)

// policyFlags are those of a command that can run a firewall of its own.
func policyFlags(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "a Caddyfile or Caddy JSON, for its safe4 block")
	cmd.Flags().String("data", "", "the data folder")
	cmd.Flags().String("agent", "", "the agent to act as, if there are several")
	cmd.Flags().String("model", "", "the matcher's model: a folder, a hub name, or off")
	cmd.Flags().StringSlice("allow-private", nil, "an address range that is not public and may be reached, such as 127.0.0.1")
}

// readPolicy applies the flags to the configuration, and names the agent to act
// as. A configuration with no agent gets one, with the default limits.
func readPolicy(cmd *cobra.Command, defaultAgent, defaultData string) (policy *embedded.Config, agent string, err error) {
	if policy, err = embedded.Read(flagText(cmd, "config")); err != nil {
		return nil, "", err
	}
	app := &policy.App
	private, _ := cmd.Flags().GetStringSlice("allow-private")
	app.AllowPrivate = append(app.AllowPrivate, private...)
	app.Data, app.Model = cmp.Or(flagText(cmd, "data"), app.Data, defaultData), cmp.Or(flagText(cmd, "model"), app.Model)
	if agent = flagText(cmd, "agent"); len(app.Agents) == 0 {
		app.Agents = []config.Agent{{Name: cmp.Or(agent, defaultAgent)}}
	}
	var names []string
	for _, known := range app.Agents {
		names = append(names, known.Name)
	}
	if agent == "" && len(names) == 1 {
		agent = names[0]
	}
	if !slices.Contains(names, agent) {
		return nil, "", fmt.Errorf("name one of the configuration's agents with --agent: %s", strings.Join(names, ", "))
	}
	return policy, agent, nil
}
