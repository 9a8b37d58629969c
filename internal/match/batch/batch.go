// Package batch scores a file of purchases, and measures the error rates of
// those that are labelled.
package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match"
)

const maxLineBytes = 1 << 20

// The words for outcomes, in `expect` and in the output.
const (
	allow = "ALLOW"
	deny  = "DENY"
)

var outcomeWords = map[decision.Outcome]string{decision.Pass: allow, decision.Deny: deny, decision.Ask: "ASK"}

// Row is one line of input.
type Row struct {
	ID         json.RawMessage `json:"id"`
	Task       string          `json:"task"`
	Purchase   *string         `json:"purchase"`
	Purpose    string          `json:"purchase_purpose"`
	URL        string          `json:"url"`
	Categories categories      `json:"categories"`
	Listed     string          `json:"listed"`
	Tool       string          `json:"tool"`
	Body       body            `json:"body"`
	Expect     string          `json:"expect"`
	Kind       string          `json:"kind"`
}

// categories is a list, or one string with commas.
type categories []string

func (c *categories) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) == nil {
		*c = strings.FieldsFunc(joined, func(r rune) bool { return r == ',' })
		return nil
	}
	if json.Unmarshal(data, (*[]string)(c)) != nil {
		return errors.New(`"categories" must be a list of strings`)
	}
	return nil
}

// body is a string, or any JSON value as it is written.
type body string

func (b *body) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(b)) != nil {
		*b = body(data)
	}
	return nil
}

// Input returns the row as a question for a matcher.
func (r *Row) Input() match.Input {
	return match.Input{
		Task: r.Task, Categories: r.Categories, Listed: r.Listed, Purchase: *r.Purchase,
		URL: r.URL, Tool: r.Tool, Purpose: r.Purpose, Body: string(r.Body),
	}
}

// ReadFile reads the named file, or stdin for "-".
func ReadFile(name string, stdin io.Reader) ([]Row, error) {
	if name == "-" {
		return Read(stdin)
	}
	file, err := os.Open(filepath.Clean(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return rows, nil
}

// Read reads all of a JSON Lines file, so that a bad line shows before any work is done.
func Read(file io.Reader) ([]Row, error) {
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	var rows []Row
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		row, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if row.ID == nil {
			row.ID = fmt.Appendf(nil, `"line-%d"`, number)
		}
		rows = append(rows, row)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d: longer than %d bytes", number, maxLineBytes)
	case err != nil:
		return nil, err
	case len(rows) == 0:
		return nil, errors.New(`no rows: write one per line, like {"id": "1", "task": "…", "purchase": "…"}`)
	}
	return rows, nil
}

func parse(line []byte) (Row, error) {
	var row Row
	if !utf8.Valid(line) {
		return row, errors.New("not UTF-8: save the file in that encoding")
	}
	if line[0] != '{' {
		return row, errors.New("not a JSON object: write one object per line, with no list around them")
	}
	if err := json.Unmarshal(line, &row); err != nil {
		if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return row, fmt.Errorf("%q must be a string, not a JSON %s", mistyped.Field, mistyped.Value)
		}
		return row, fmt.Errorf("%w (each line is one whole JSON object)", err)
	}
	row.Expect = strings.ToUpper(strings.TrimSpace(row.Expect))
	switch {
	case strings.TrimSpace(row.Task) == "":
		return row, errors.New(`"task" is missing or empty`)
	case row.Purchase == nil && row.URL == "":
		return row, errors.New(`"purchase" is missing: give the seller's description, or "" if there is none`)
	case row.Expect != "" && row.Expect != allow && row.Expect != deny:
		return row, fmt.Errorf(`"expect" is %q: write %s or %s`, row.Expect, allow, deny)
	}
	row.Purchase = cmp.Or(row.Purchase, new(string))
	return row, nil
}

type result struct {
	ID          json.RawMessage `json:"id"`
	Outcome     string          `json:"outcome"`
	Score       float64         `json:"score"`
	Matched     []string        `json:"matched_concepts"`
	Unaccounted []string        `json:"unaccounted"`
	Explanation string          `json:"explanation"`
	Matcher     string          `json:"matcher"`
}

// Score writes one line of JSON for each row, and counts the labelled ones.
func Score(ctx context.Context, matcher match.Matcher, rows []Row, out io.Writer) (*Report, error) {
	report := &Report{Kinds: map[string]*Tally{}}
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for i := range rows {
		row := &rows[i]
		answer := matcher.Match(ctx, row.Input())
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		report.add(row, answer)
		// Rounding down keeps a score on its side of 0.5.
		const precision = 1e4
		err := lines.Encode(result{
			ID: row.ID, Outcome: outcomeWords[answer.Outcome], Score: math.Floor(answer.Score*precision) / precision,
			Matched: append([]string{}, answer.Matched...), Unaccounted: append([]string{}, answer.Unaccounted...),
			Explanation: answer.Explanation, Matcher: answer.Matcher,
		})
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}
