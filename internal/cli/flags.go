package cli

import (
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func flagText(cmd *cobra.Command, name string) string { return cmd.Flag(name).Value.String() }

// refuseEmptyFlags stops a command that was given an unset variable. Left out, a
// flag can mean everything, no limit, no check, or another store.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if strings.TrimSpace(flag.Value.String()) == "" {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

// setting reads a variable, without the CR that a file of them may have left on it.
func setting(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

func wantsJSON(cmd *cobra.Command) bool { return flagText(cmd, "json") == "true" }

// readingFlags are those of a command that changes nothing.
func readingFlags(cmd *cobra.Command) {
	jsonFlag(cmd)
	cmd.Flags().String("data", "", "read the data folder of a stopped safe4")
}

// parameter is a flag that becomes a parameter of a query.
type parameter struct{ flag, name, help string }

var (
	agentParameter = parameter{"agent", "agent", "only this agent's"}
	taskParameter  = parameter{"task", "task_id", "only those of the task with this id"}
	limitParameter = parameter{"limit", "limit", "the most to list (default 100)"}

	entryParameters = []parameter{
		agentParameter, taskParameter,
		{"payee", "payee", "only those to this address"},
		{"service", "service", "only those of this service entry, or this host if it has none"},
		{"result", "result", "only those allowed, observed, held or refused"},
		{"since", "since", "from this date (2027-01-01), time, or this long ago (24h, 7d)"},
		{"until", "until", "to the end of this date in UTC, or to this time"},
	}
)

// queryFlags adds flags, and returns what reads those that were given.
func queryFlags(cmd *cobra.Command, parameters ...parameter) func() url.Values {
	for _, p := range parameters {
		cmd.Flags().String(p.flag, "", p.help)
	}
	return func() url.Values {
		values := url.Values{}
		for _, p := range parameters {
			if cmd.Flags().Changed(p.flag) {
				values.Set(p.name, flagText(cmd, p.flag))
			}
		}
		return values
	}
}

// members turns the flags that were given into a JSON body.
func members(given url.Values) map[string]any {
	body := map[string]any{}
	for name := range given {
		body[name] = given.Get(name)
	}
	return body
}
