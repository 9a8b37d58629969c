package batch

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/safe4-proxy/safe4/decision"
)

// Tally counts the answers to a group of rows.
type Tally struct {
	Rows, Allowed, Asked, Denied int
	// ForcedYes counts the scores of 0.5 or more.
	ForcedYes int
}

func (t *Tally) add(answer decision.Match) {
	t.Rows++
	switch answer.Outcome {
	case decision.Pass:
		t.Allowed++
	case decision.Ask:
		t.Asked++
	case decision.Deny:
		t.Denied++
	}
	if answer.Score >= 0.5 {
		t.ForcedYes++
	}
}

// Report counts the answers to labelled rows.
type Report struct {
	// Serving holds the rows labelled ALLOW, and OffTask those labelled DENY.
	Serving, OffTask Tally
	// Kinds is keyed by label and kind, such as "DENY bundled".
	Kinds map[string]*Tally
}

func (r *Report) add(row *Row, answer decision.Match) {
	switch row.Expect {
	case allow:
		r.Serving.add(answer)
	case deny:
		r.OffTask.add(answer)
	default:
		return
	}
	// A kind is printed in a table, on a terminal.
	words := strings.FieldsFunc(row.Expect+" "+row.Kind, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	key := strings.Join(words, " ")
	if r.Kinds[key] == nil {
		r.Kinds[key] = &Tally{}
	}
	r.Kinds[key].add(answer)
}

// Rate is a count out of a total.
type Rate struct{ Count, Of int }

// Share is the rate from 0 to 1.
func (r Rate) Share() float64 { return float64(r.Count) / float64(max(r.Of, 1)) }

func (r Rate) String() string {
	if r.Of == 0 {
		return "no such rows"
	}
	return fmt.Sprintf("%.1f%% (%d of %d)", 100*r.Share(), r.Count, r.Of)
}

// WrongAllows is the rate at which rows labelled DENY were allowed.
func (r *Report) WrongAllows() Rate { return Rate{r.OffTask.Allowed, r.OffTask.Rows} }

// WrongDenies is the rate at which rows labelled ALLOW were denied.
func (r *Report) WrongDenies() Rate { return Rate{r.Serving.Denied, r.Serving.Rows} }

// Asked is the rate at which rows were sent to a human.
func (r *Report) Asked() Rate {
	return Rate{r.Serving.Asked + r.OffTask.Asked, r.Serving.Rows + r.OffTask.Rows}
}

// BalancedAccuracy is that of the forced two-way answer. It needs rows of both labels.
func (r *Report) BalancedAccuracy() float64 {
	return (Rate{r.Serving.ForcedYes, r.Serving.Rows}.Share() + 1 - Rate{r.OffTask.ForcedYes, r.OffTask.Rows}.Share()) / 2
}

// String returns the report as tables, or nothing if no row was labelled.
func (r *Report) String() string {
	if len(r.Kinds) == 0 {
		return ""
	}
	lines := []string{"Expected\tRows\tAllowed\tAsked\tDenied"}
	for _, kind := range slices.Sorted(maps.Keys(r.Kinds)) {
		t := r.Kinds[kind]
		lines = append(lines, fmt.Sprintf("%s\t%d\t%d\t%d\t%d", kind, t.Rows, t.Allowed, t.Asked, t.Denied))
	}
	lines = append(lines, "",
		"Wrong allows\t"+r.WrongAllows().String(), "Wrong denies\t"+r.WrongDenies().String(), "Sent to a human\t"+r.Asked().String())
	if r.Serving.Rows > 0 && r.OffTask.Rows > 0 {
		lines = append(lines, fmt.Sprintf("Forced two-way balanced accuracy\t%.1f%%", 100*r.BalancedAccuracy()))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(lines, "\n")) // A strings.Builder does not fail.
	_ = table.Flush()
	return text.String()
}
