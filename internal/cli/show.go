package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/redact"
)

const viaConsole = `

It talks to the console at SAFE4_CONSOLE_URL (default ` + defaultConsoleURL + `) with
SAFE4_OPERATOR_TOKEN.`

// maxCellBytes keeps one seller's long text from widening a whole table.
const maxCellBytes = 64

func jsonFlag(cmd *cobra.Command) { cmd.Flags().Bool("json", false, "print JSON") }

// readingFlags are those of a command that changes nothing.
func readingFlags(cmd *cobra.Command) {
	jsonFlag(cmd)
	cmd.Flags().String("data", "", "read the data folder of a stopped safe4")
}

// parameter is a flag that becomes a parameter of a query.
type parameter struct{ flag, name, help string }

var (
	agentParameter = parameter{"agent", "agent", "only this agent's"}
	taskParameter  = parameter{"task", "task_id", "only those of the task with this id"}
	limitParameter = parameter{"limit", "limit", "the most to list (default 100)"}

	entryParameters = []parameter{
		agentParameter, taskParameter,
		{"payee", "payee", "only those to this address"},
		{"service", "service", "only those of this service entry, or this host if it has none"},
		{"result", "result", "only those allowed, observed, held or refused"},
		{"since", "since", "from this date (2027-01-01), time, or this long ago (24h, 7d)"},
		{"until", "until", "to the end of this date in UTC, or to this time"},
	}
)

// queryFlags adds flags, and returns what reads those that were given.
func queryFlags(cmd *cobra.Command, parameters ...parameter) func() url.Values {
	for _, p := range parameters {
		cmd.Flags().Var(new(filledText), p.flag, p.help)
	}
	return func() url.Values {
		values := url.Values{}
		for _, p := range parameters {
			if cmd.Flags().Changed(p.flag) {
				values.Set(p.name, flagText(cmd, p.flag))
			}
		}
		return values
	}
}

// filledText is a flag that refuses to be empty, as an unset variable leaves it.
// Left out, it would mean everything, or no limit.
type filledText string

func (t *filledText) String() string { return string(*t) }
func (*filledText) Type() string     { return "string" }

func (t *filledText) Set(text string) error {
	if *t = filledText(text); strings.TrimSpace(text) == "" {
		return errors.New("it is empty: give it a value, or leave it out")
	}
	return nil
}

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
	} else if flagText(cmd, "json") == "true" {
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

// harmlessJSON is the same value, with escapes for the characters that JSON
// allows as they are and a terminal may obey.
func harmlessJSON(text []byte) string {
	var escaped strings.Builder
	for _, r := range string(text) {
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			_, _ = fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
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
