package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/audit"
)

func verifyCommand(data *string) *cobra.Command {
	cmd := &cobra.Command{Use: "verify [FILE]", Short: "Checks the chain, or an export of it (- is standard input)", Args: cobra.MaximumNArgs(1)}
	files := cmd.Flags().StringArray("checkpoint", nil, "a file with a checkpoint that the chain must reach")
	key := cmd.Flags().String("key", "", "the public key that must have signed the checkpoint")
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && *data != "" {
			return errors.New("name an export or, with --data, a store, and not both")
		}
		checkpoints, err := readCheckpoints(*files, strings.TrimSpace(*key))
		if err != nil {
			return err
		}
		var head audit.Link
		if len(args) == 1 {
			head, err = verifyExport(cmd, args[0], checkpoints)
		} else {
			head, err = verifyStore(cmd, *data, checkpoints)
		}
		return reportChain(cmd.OutOrStdout(), head, err, len(args) == 1 && len(checkpoints) == 0, wantsJSON(cmd))
	}
	return cmd
}

func readCheckpoints(files []string, key string) (checkpoints []audit.Checkpoint, err error) {
	if key != "" && len(files) == 0 {
		return nil, errors.New("--key checks a checkpoint: add --checkpoint FILE")
	}
	for _, name := range files {
		file, err := os.Open(name) //nolint:gosec // the user's own argument
		if err != nil {
			return nil, err
		}
		checkpoint, err := audit.ReadCheckpoint(file, key)
		if err := cmp.Or(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		checkpoints = append(checkpoints, checkpoint)
	}
	return checkpoints, nil
}

func verifyExport(cmd *cobra.Command, name string, checkpoints []audit.Checkpoint) (audit.Link, error) {
	export := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // the user's own argument
		if err != nil {
			return audit.Link{}, err
		}
		defer file.Close()
		export = file
	}
	shown := startProgress(cmd, "Reading entries", nil)
	defer shown.stop()
	return audit.Verify(func(visit func([]byte) error) error { return audit.ReadExport(export, shown.counting(visit)) }, checkpoints...)
}

// verifyStore also holds the entries to the store's own head, and to the last
// checkpoint that its server kept.
func verifyStore(cmd *cobra.Command, data string, checkpoints []audit.Checkpoint) (head audit.Link, err error) {
	err = withChain(cmd.Context(), data, func(c chain) error {
		claimed, err := c.checkpoint(cmd.Context())
		if err != nil {
			return err
		}
		checkpoints = append(checkpoints, audit.Checkpoint{Sequence: claimed.Sequence, Hash: claimed.Hash})
		if c.books != nil {
			kept, err := c.books.LastCheckpoint()
			if err != nil {
				return err
			}
			checkpoints = append(checkpoints, kept)
		}
		head, err = audit.Verify(func(visit func([]byte) error) error { return c.entriesWithProgress(cmd, startProgress, visit) }, checkpoints...)
		return err
	})
	return head, err
}

func reportChain(to io.Writer, head audit.Link, problem error, unanchored, asJSON bool) error {
	broken, _ := errors.AsType[*audit.BrokenError](problem)
	switch {
	case asJSON && broken != nil:
		return cmp.Or(printJSON(to, map[string]any{"ok": false, "first_bad_entry": broken.Sequence, "cause": broken.Cause}), problem)
	case problem != nil:
		return problem
	case asJSON:
		return printJSON(to, map[string]any{"ok": true, "entries": head.Sequence, "entry_hash": head.Hash})
	}
	_, err := fmt.Fprintf(to, "OK: the chain is whole. %d entries, head %s\n", head.Sequence, head.Hash)
	if err == nil && unanchored {
		_, err = fmt.Fprintln(to, "Only --checkpoint can show that its tail was not cut or rewritten.")
	}
	return err
}
