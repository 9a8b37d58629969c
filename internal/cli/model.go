package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/match/hub"
)

func init() {
	register("model", "<command>", "Downloads the task matcher's model",
		`The matcher uses `+hub.Pinned.Name+` (91 MB), at a pinned
revision. It comes from huggingface.co, or from the mirror that HF_ENDPOINT names.`,
		func(cmd *cobra.Command) {
			cmd.AddCommand(modelPullCommand())
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		})
}

func modelPullCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pull", Short: "Downloads or repairs the model, and prints its folder", Args: cobra.NoArgs}
	dir := cmd.Flags().String("dir", "", "the folder to fill (default: the user's cache)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if *dir == "" {
			*dir, err = hub.Pinned.Cached(cmd.Context(), cmd.ErrOrStderr())
		} else {
			err = hub.Pinned.Pull(cmd.Context(), *dir, cmd.ErrOrStderr())
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), *dir)
		return err
	}
	return cmd
}
