package cli

import (
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/embedded"
)

// prepareFiles returns the arguments with which one of Caddy's commands reads
// its files as editors save them, or says why it cannot.
func prepareFiles(args []string) ([]string, error) {
	if len(args) < 2 || !slices.Contains([]string{"run", "start", "reload", "validate", "stop", "adapt"}, args[1]) {
		return args, nil
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags, flags.Usage = true, func() {}
	path, adapter, envFiles := flags.StringP("config", "c", "Caddyfile", ""), flags.StringP("adapter", "a", "", ""), flags.StringSlice("envfile", nil, "")
	if flags.Parse(args[2:]) != nil {
		return args, nil //nolint:nilerr // the command reports it, with its usage
	}
	if args[1] == "reload" {
		// Caddy would skip a configuration that is unchanged, and so keep a token whose file has changed.
		args = slices.Insert(args, 2, "--force")
	}
	for _, envFile := range *envFiles {
		if err := checkSaved(envFile, false); err != nil {
			return nil, err
		}
	}
	if *adapter == "" && embedded.IsJSON(*path) {
		return slices.Insert(args, 2, "--adapter", embedded.JSONAdapter), nil
	}
	return args, checkSaved(*path, true)
}

func checkSaved(path string, takesMark bool) error {
	// A pipe can be read only once, and the command reports a file that is missing.
	if file, err := os.Stat(path); err != nil || !file.Mode().IsRegular() {
		return nil //nolint:nilerr // see above
	}
	content, _ := os.ReadFile(path) //nolint:gosec // the user's own argument
	return config.CheckSaved(path, content, takesMark)
}
