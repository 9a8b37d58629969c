package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/internal/datadir"
)

func init() {
	register("env", "AGENT [--data DIR]", "Prints the settings that put an agent behind the firewall",
		`Prints export lines for the proxy, the agent's token and the CA, for curl, Node,
Python and Go. Use it as: eval "$(safe4 env AGENT)"`,
		func(cmd *cobra.Command) {
			data := cmd.Flags().String("data", caddymodule.DefaultData(), "the data folder")
			jsonFlag(cmd)
			cmd.Args = cobra.ExactArgs(1)
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				variables, err := agentEnvironment(*data, args[0])
				if err != nil {
					return err
				}
				values, script := map[string]string{}, ""
				for _, variable := range variables {
					values[variable.Name] = variable.Value
					script += "export " + variable.Name + "='" + strings.ReplaceAll(variable.Value, "'", `'\''`) + "'\n"
				}
				if wantsJSON(cmd) {
					return printJSON(cmd.OutOrStdout(), values)
				}
				_, err = fmt.Fprint(cmd.OutOrStdout(), script)
				return err
			}
		})
}

func agentEnvironment(data, agent string) ([]datadir.Variable, error) {
	dir, err := datadir.At(data)
	if err != nil {
		return nil, err
	}
	settings, err := dir.Settings()
	if err != nil {
		return nil, err
	}
	written, found := settings.Tokens[agent]
	if !found {
		return nil, fmt.Errorf("there is no agent %q: the configuration has %s", agent, strings.Join(slices.Sorted(maps.Keys(settings.Tokens)), ", "))
	}
	token, err := caddymodule.Expand(written)
	if err != nil {
		return nil, fmt.Errorf("the token of %s: %w", agent, err)
	}
	return dir.Environment(settings, agent, token)
}
