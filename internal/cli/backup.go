package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/internal/store"
)

func init() {
	register("backup", "FILE [--data DIR | --config FILE]", "Copies the whole store to a file",
		`Asks the running safe4 at SAFE4_CONSOLE_URL, with SAFE4_OPERATOR_TOKEN. With --data
or --config it reads the store itself. FILE may be - for standard output.

The format is the same for Badger and PostgreSQL. Keys and the CA are not in it.`,
		func(cmd *cobra.Command) {
			locationFlags(cmd)
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), runBackup
		})
	register("restore", "FILE --data DIR | --config FILE", "Fills an empty store from a backup",
		`Restores into the store of a safe4 that is not running, and verifies the chain. It
refuses a store that has audit entries. FILE may be - for standard input.`,
		func(cmd *cobra.Command) {
			locationFlags(cmd)
			cmd.MarkFlagsOneRequired("data", "config")
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), runRestore
		})
}

func locationFlags(cmd *cobra.Command) {
	cmd.Flags().String("data", "", "the data folder of a stopped safe4")
	cmd.Flags().String("config", "", "a Caddyfile or Caddy JSON, for its data and store options")
}

func locationFromFlags(cmd *cobra.Command) (datadir.Location, error) {
	policy, err := embedded.Read(flagText(cmd, "config"))
	if err != nil {
		return datadir.Location{}, err
	}
	policy.App.Data = cmp.Or(flagText(cmd, "data"), policy.App.Data)
	return policy.App.Location()
}

func runBackup(cmd *cobra.Command, args []string) error {
	if args[0] == "-" {
		return backUp(cmd, cmd.OutOrStdout())
	}
	// The rename below would put a file in the place of a pipe or a device.
	if there, err := os.Stat(args[0]); err == nil && !there.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name one, or - for standard output", args[0])
	}
	// An earlier backup of that name stays until this one is whole.
	file, err := os.CreateTemp(filepath.Dir(args[0]), ".safe4-backup-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(backUp(cmd, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), args[0]); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.ErrOrStderr(), "Wrote", args[0])
	return err
}

func backUp(cmd *cobra.Command, to io.Writer) error {
	if flagText(cmd, "data")+flagText(cmd, "config") != "" {
		location, err := locationFromFlags(cmd)
		if err != nil {
			return err
		}
		return location.Backup(cmd.Context(), to, warnings())
	}
	body, err := callConsole(cmd.Context(), http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return store.ReadBackup(io.TeeReader(body, to), func(store.Write) error { return nil })
}

func runRestore(cmd *cobra.Command, args []string) error {
	location, err := locationFromFlags(cmd)
	if err != nil {
		return err
	}
	backup := cmd.InOrStdin()
	if args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		// A file that is not whole should not touch the store.
		if err := store.ReadBackup(file, func(store.Write) error { return nil }); err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		} else if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		backup = file
	}
	head, err := location.Restore(cmd.Context(), backup, warnings())
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored. The chain is whole: %d entries, head %s\n", head.Sequence, head.Hash)
	}
	return err
}
