package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/report"
)

const tailEvery = 300 * time.Millisecond

func tailCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tail", Short: "Prints the last entries, and then each new one", Args: cobra.NoArgs}
	jsonFlag(cmd)
	query := queryFlags(cmd, slices.Concat(entryParameters, []parameter{{"kind", "kind", "only entries of this kind, such as decision"}})...)
	lines := cmd.Flags().UintP("lines", "n", 10, "how many earlier entries to start with, up to 1000")
	follow := cmd.Flags().BoolP("follow", "f", true, "wait for new entries, unless the store is stopped")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withConsole(cmd, func(door consoleDoor) error {
			t := tail{cmd: cmd, door: door, query: query()}
			if err := t.printLast(*lines); err != nil || !*follow || flagText(cmd, "data") != "" {
				return err
			}
			return t.follow()
		})
	}
	return cmd
}

type tail struct {
	cmd   *cobra.Command
	door  consoleDoor
	query url.Values
	// last is the sequence number of the last entry that was seen.
	last uint64
}

func (t *tail) fetch(paging string) (page console.List[json.RawMessage], err error) {
	err = t.door.ask(t.cmd.Context(), http.MethodGet, "/v1/audit?"+paging+"&"+t.query.Encode(), nil, &page)
	return page, err
}

func (t *tail) printLast(count uint) error {
	// Even for none, the last one says where to go on from.
	page, err := t.fetch("order=newest&limit=" + strconv.FormatUint(uint64(max(count, 1)), 10))
	if err != nil {
		return err
	} else if count == 0 {
		return t.print(io.Discard, page.Data)
	}
	slices.Reverse(page.Data)
	return t.print(t.cmd.OutOrStdout(), page.Data)
}

// follow outlasts a restart of the server, and misses nothing over it.
func (t *tail) follow() error {
	for away := false; t.cmd.Context().Err() == nil; {
		page, err := t.fetch("limit=1000&after=" + strconv.FormatUint(t.last, 10))
		if refusal, ok := errors.AsType[*reply.Error](err); ok && refusal.Status < http.StatusInternalServerError {
			return err
		} else if err != nil && !away {
			_, _ = fmt.Fprintln(t.cmd.ErrOrStderr(), "Waiting for the server:", err)
		}
		if away = err != nil; !away {
			if err := t.print(t.cmd.OutOrStdout(), page.Data); err != nil {
				return err
			}
		}
		if page.Next == "" {
			time.Sleep(tailEvery)
		}
	}
	return nil
}

func (t *tail) print(out io.Writer, lines []json.RawMessage) error {
	for _, line := range lines {
		entry, err := report.Summarize(line)
		if err != nil {
			return err
		}
		text := string(line)
		if t.last = entry.Sequence; !wantsJSON(t.cmd) {
			text = harmless(entryLine(entry))
		} else if isTerminal(out) { // elsewhere the bytes matter, for the hash
			text = harmlessJSON(line)
		}
		if _, err := fmt.Fprintln(out, text); err != nil {
			return err
		}
	}
	return nil
}

func entryLine(entry report.Summary) string {
	verdict, what := entry.Kind, entry.What
	if entry.Kind == report.KindDecision {
		code := string(entry.Code)
		if entry.Result == report.Observed {
			code = "would be " + code
		}
		verdict, what = string(entry.Result), fmt.Sprintf("%s  %s  %s  %s", code, cellText(entry.Amount), entry.Service, brief(what))
	}
	return fmt.Sprintf("%6d  %s  %-14s  %-12s  %s", entry.Sequence, cellText(entry.Time), verdict, entry.Agent, what)
}
