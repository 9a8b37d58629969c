package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/caddymodule"
	"github.com/safe4-proxy/safe4/internal/datadir"
)

func init() {
	register("env", "AGENT [--data DIR] [--files DIR]", "Prints the settings that put an agent behind the firewall",
		`Prints export lines for the proxy, the agent's token and the CA, for curl, Node,
Python and Go. Use it as: eval "$(safe4 env AGENT)"`,
		func(cmd *cobra.Command) {
			cmd.Flags().String("data", caddymodule.DefaultData(), "the data folder")
			cmd.Flags().String("files", "", "a folder for the CA bundle and the hooks, if the agent cannot read the data folder")
			jsonFlag(cmd)
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), runEnv
		})
}

func runEnv(cmd *cobra.Command, args []string) error {
	files, err := datadir.At(cmp.Or(flagText(cmd, "files"), flagText(cmd, "data")))
	if err != nil {
		return err
	}
	variables, err := agentEnvironment(flagText(cmd, "data"), files, args[0])
	if err != nil {
		return err
	} else if !wantsJSON(cmd) {
		_, err = fmt.Fprint(cmd.OutOrStdout(), files.Script(variables))
		return err
	}
	values := map[string]string{}
	for _, variable := range variables {
		values[variable.Name] = variable.Value
	}
	return printJSON(cmd.OutOrStdout(), values)
}

func agentEnvironment(data string, files datadir.Dir, agent string) ([]datadir.Variable, error) {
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
	return files.Environment(settings, agent, token)
}
