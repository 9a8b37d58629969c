package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/match/batch"
)

func init() {
	register("match", "[--model DIR|off] [--judge URL] FILE", "Scores purchases against tasks, from a file",
		`Reads JSON Lines from FILE (- is standard input), with the fields id, task and
purchase, and optionally purchase_purpose, url, categories, listed, tool and body.

Writes a line for each: id, outcome (ALLOW, DENY or ASK), score and explanation.
A score of 0.5 or more is the forced two-way yes. For rows with an expect field
(ALLOW or DENY), error rates go to standard error, grouped by any kind field.

The judge's API key, if it needs one, is read from SAFE4_JUDGE_KEY.`,
		func(cmd *cobra.Command) {
			var config match.Config
			var judge match.JudgeConfig
			cmd.Flags().StringVar(&config.Model, "model", "", "a folder, the hub name, or off (default: the pinned hub model)")
			cmd.Flags().StringVar(&judge.URL, "judge", "", "an OpenAI-compatible API to ask about unsure cases")
			cmd.Flags().StringVar(&judge.Model, "judge-model", "", "the judge's model")
			cmd.Flags().DurationVar(&judge.Timeout, "judge-timeout", 0, "the longest wait for the judge (default 10s)")
			cmd.Args = cobra.ExactArgs(1)
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if judge != (match.JudgeConfig{}) {
					if judge.URL == "" {
						return errors.New("--judge-model and --judge-timeout need --judge URL")
					}
					judge.APIKey, config.Judge = setting("SAFE4_JUDGE_KEY"), &judge
				}
				return matchFile(cmd, config, args[0])
			}
		})
}

func matchFile(cmd *cobra.Command, config match.Config, name string) error {
	rows, err := batch.ReadFile(name, cmd.InOrStdin())
	if err != nil {
		return err
	}
	config.Progress, config.Logger = cmd.ErrOrStderr(), warnings()
	matcher, err := match.Open(cmd.Context(), config)
	if err != nil {
		return err
	}
	report, err := batch.Score(cmd.Context(), matcher, rows, cmd.OutOrStdout())
	if err != nil {
		return fmt.Errorf("scoring %s: %w", name, err)
	}
	_, err = io.WriteString(cmd.ErrOrStderr(), report.String())
	return err
}
