package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/embedded"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

func init() {
	register("replay", "--config NEW [--data DIR]", "Decides recorded history again under another policy",
		`Reads every decision from the running safe4's console, or from a stopped one's store
with --data, decides it again under NEW, and lists those that change. It changes
nothing, and needs none of NEW's secrets.`,
		func(cmd *cobra.Command) {
			cmd.Flags().String("config", "", "the Caddyfile or Caddy JSON with the policy to try")
			cmd.Flags().String("data", "", "the data folder of a stopped safe4")
			cmd.Flags().Bool("json", false, "print a line of JSON for each change")
			_ = cmd.MarkFlagRequired("config") // it fails only for an unknown flag
			cmd.Args, cmd.RunE = cobra.NoArgs, runReplay
		})
}

type replayedRuling struct {
	Decision   string        `json:"decision"`
	ReasonCode decision.Code `json:"reason_code"`
}

type replayedChange struct {
	Sequence uint64         `json:"sequence_number"`
	Agent    string         `json:"agent"`
	TaskID   string         `json:"task_id,omitempty"`
	Purchase string         `json:"purchase"`
	Amount   decision.Money `json:"amount"`
	Was      replayedRuling `json:"was"`
	Now      replayedRuling `json:"now"`
	Reason   string         `json:"reason"`
}

func runReplay(cmd *cobra.Command, _ []string) error {
	replay, err := openReplay(cmd)
	if err != nil {
		return err
	}
	asJSON := wantsJSON(cmd)
	out, decisions, changes := cmd.OutOrStdout(), 0, map[string]int{}
	err = withChain(cmd.Context(), flagText(cmd, "data"), func(c chain) error {
		return c.entriesWithProgress(cmd, startOutputProgress, func(line []byte) error {
			replayed, err := replay.Next(cmd.Context(), line)
			if replayed == nil || err != nil {
				return err
			}
			if decisions++; !replayed.Changes() {
				return nil
			}
			change := changeOf(replayed)
			changes[fmt.Sprintf("%s %s → %s %s", change.Was.Decision, change.Was.ReasonCode, change.Now.Decision, change.Now.ReasonCode)]++
			if asJSON {
				return printJSON(out, change)
			}
			_, err = fmt.Fprintf(out, "#%d %s: %s\n    %s %s → %s %s. %s\n", change.Sequence, change.Agent, harmless(change.Purchase),
				change.Was.Decision, change.Was.ReasonCode, change.Now.Decision, change.Now.ReasonCode, harmless(change.Reason))
			return err
		})
	})
	if asJSON {
		out = cmd.ErrOrStderr()
	}
	if err == nil {
		printReplayTotals(out, decisions, changes)
	}
	return err
}

func openReplay(cmd *cobra.Command) (*firewall.Replay, error) {
	written, err := embedded.Read(flagText(cmd, "config"))
	if err != nil {
		return nil, err
	}
	policy, err := written.App.Compile(nil)
	if err != nil {
		return nil, err
	}
	// History is not sent to a judge again. What it was unsure of stays a question.
	written.App.Judge = nil
	matcher, err := written.App.OpenMatcher(cmd.Context(), warnings())
	return &firewall.Replay{Firewall: &firewall.Firewall{Policy: policy, Matcher: matcher}, Refunds: len(written.App.RPC) > 0}, err
}

func changeOf(replayed *firewall.Replayed) replayedChange {
	then, now := replayed.Then, replayedRuling{firewall.Denied, replayed.Now.Code}
	if replayed.Now.Allowed() {
		now.Decision = firewall.Allowed
	}
	return replayedChange{
		replayed.Sequence, then.Agent, then.TaskID, describePurchase(then.Facts), then.Facts.Payment.Amount,
		replayedRuling{then.Decision, then.ReasonCode}, now, replayed.Now.Reason,
	}
}

func printReplayTotals(out io.Writer, decisions int, changes map[string]int) {
	changed := 0
	for count := range maps.Values(changes) {
		changed += count
	}
	fmt.Fprintf(out, "%d of %d decisions would change.\n", changed, decisions)
	for _, kind := range slices.Sorted(maps.Keys(changes)) {
		fmt.Fprintf(out, "%8d  %s\n", changes[kind], kind)
	}
}
