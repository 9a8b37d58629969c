package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/audit"
)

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
