package cli

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/audit"
)

func init() {
	register("audit", "<command>", "Exports, verifies and signs the audit chain",
		`Reads the chain of a running safe4 through its console, at SAFE4_CONSOLE_URL with
SAFE4_OPERATOR_TOKEN, or that of a stopped one with --data.`,
		func(cmd *cobra.Command) {
			data := cmd.PersistentFlags().String("data", "", "the data folder of a stopped safe4")
			cmd.AddCommand(exportCommand(data), verifyCommand(data), checkpointCommand(data), tailCommand(), reindexCommand(), keygenCommand())
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		})
}

func exportCommand(data *string) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Writes every entry to standard output", Args: cobra.NoArgs}
	format := cmd.Flags().String("format", "jsonl", "jsonl, which can be verified, or csv")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
		write, flush := audit.WriteLines(out), out.Flush
		switch strings.ToLower(*format) {
		case "jsonl":
		case "csv":
			table := audit.NewCSV(cmd.OutOrStdout())
			write, flush = table.Add, table.Flush
		default:
			return fmt.Errorf("unknown format %q: use jsonl or csv", *format)
		}
		if err := withChain(cmd.Context(), *data, func(c chain) error { return c.entriesWithProgress(cmd, startOutputProgress, write) }); err != nil {
			return err
		}
		return flush()
	}
	return cmd
}

func checkpointCommand(data *string) *cobra.Command {
	cmd := &cobra.Command{Use: "checkpoint", Short: "Prints the chain's signed head, to keep somewhere else", Args: cobra.NoArgs}
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withChain(cmd.Context(), *data, func(c chain) error {
			signed, err := c.checkpoint(cmd.Context())
			if err != nil {
				return err
			} else if wantsJSON(cmd) {
				return printJSON(cmd.OutOrStdout(), signed)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), signed.Checkpoint)
			return err
		})
	}
	return cmd
}

func reindexCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reindex", Short: "Builds again, from the chain, the index behind lists and totals", Args: cobra.NoArgs}
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return show(cmd, http.MethodPost, "/v1/audit/reindex", nil, func(out io.Writer, head audit.Link) {
			_, _ = fmt.Fprintf(out, "Indexed %d entries.\n", head.Sequence)
		})
	}
	return cmd
}

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use: "keygen", Short: "Prints a new key pair for the checkpoint_key option", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			pair, err := audit.NewKey()
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), pair)
			}
			return err
		},
	}
}
