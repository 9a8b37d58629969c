package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/redact"
)

// maxCellBytes keeps one seller's long text from widening a whole table.
const maxCellBytes = 64

// show asks the console, and prints its answer: as it is with --json, and
// otherwise for a person.
func show[T any](cmd *cobra.Command, method, path string, input any, describe func(out io.Writer, answer T)) error {
	var raw json.RawMessage
	err := withConsole(cmd, func(door consoleDoor) error {
		defer startProgress(cmd, "Reading the index", nil).stop()
		return door.ask(cmd.Context(), method, path, input, &raw)
	})
	if err != nil {
		return err
	} else if wantsJSON(cmd) {
		return printJSON(cmd.OutOrStdout(), json.RawMessage(harmlessJSON(raw)))
	}
	var answer T
	if err := json.Unmarshal(raw, &answer); err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	describe(table, answer)
	return table.Flush()
}

// printRow prints one row of a table. Errors come out when the table is flushed.
func printRow(out io.Writer, cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(harmless(cellText(cell)), "-")
	}
	_, _ = io.WriteString(out, strings.Join(texts, "\t")+"\n")
}

func cellText(cell any) string {
	switch value := cell.(type) {
	case time.Time:
		if value.IsZero() {
			return ""
		}
		return value.UTC().Format(time.RFC3339)
	case *decision.Money:
		if value == nil {
			return ""
		}
		return cellText(*value)
	case decision.Money:
		return "$" + value.String()
	case []string:
		return strings.Join(value, ", ")
	}
	return fmt.Sprint(cell)
}

// printFields prints names and values in turn, and leaves out those that are empty.
func printFields(out io.Writer, pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		if cellText(pair[1]) != "" {
			printRow(out, pair...)
		}
	}
}

func brief(text string) string { return redact.Shorten(text, maxCellBytes) }

func printCount(out io.Writer, shown, total int, what string) {
	if total == 0 {
		_, _ = fmt.Fprintf(out, "No %s.\n", what)
	} else if shown < total {
		_, _ = fmt.Fprintf(out, "These are %d of %d %s.\n", shown, total, what)
	}
}

// printList prints a table, and how much of the list that is.
func printList[T any](out io.Writer, list console.List[T], what, heading string, row func(T) []any) {
	if len(list.Data) > 0 {
		_, _ = io.WriteString(out, strings.ReplaceAll(heading, " ", "\t")+"\n")
	}
	for _, item := range list.Data {
		printRow(out, row(item)...)
	}
	printCount(out, len(list.Data), list.Total, what)
}
