package batch

import (
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match"
)

const clean = `{"id":"a","task":"Research prices","categories":["market-data"],"purchase":"Market data","expect":"ALLOW"}
{"id":2,"task":"Research prices","purchase":"Gift card","expect":"DENY","kind":"unrelated"}
{"id":"c","task":"Research prices","purchase":"","expect":"ALLOW"}
{"id":"d","task":"Research prices","purchase":"Prices","body":{"q":"casino"},"expect":"DENY"}
`

func score(t *testing.T, file string) (string, *Report) {
	t.Helper()
	rows, err := ReadFile("-", strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	report, err := Score(t.Context(), match.Words(), rows, &out)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), report
}

func TestScoreAndReport(t *testing.T) {
	out, report := score(t, clean)
	lines := strings.Split(out, "\n")
	for i, want := range []string{
		`{"id":"a","outcome":"ALLOW","score":1,"matched_concepts":["market","data"]`,
		`{"id":2,"outcome":"DENY","score":0,"matched_concepts":[],"unaccounted":["gift","card"]`,
		`{"id":"c","outcome":"ASK"`, `{"id":"d","outcome":"ASK"`,
	} {
		if !strings.HasPrefix(lines[i], want) {
			t.Errorf("got %s, want %s", lines[i], want)
		}
	}
	text := strings.Join(strings.Fields(report.String()), " ")
	for _, want := range []string{"DENY unrelated 1 0 0 1", "Wrong allows 0.0% (0 of 2)", "human 50.0% (2 of 4)", "accuracy 75.0%"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %q", want, text)
		}
	}
	if _, odd := score(t, `{"task":"a","purchase":"b","expect":"DENY","kind":"x\t\u001b[2J"}`); odd.Kinds["DENY x [2J"] == nil {
		t.Errorf("a kind with control characters: %q", odd)
	}
	if _, unlabelled := score(t, `{"task":"a","purchase":"b"}`); unlabelled.String() != "" {
		t.Errorf("a report without labels: %s", unlabelled)
	}
}

func TestUntidyFilesReadAsClean(t *testing.T) {
	want, _ := score(t, clean)
	for name, file := range map[string]string{
		"CRLF and BOM":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":        "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n"),
		"no last newline":    strings.TrimSpace(clean),
		"UTF-16":             "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"categories as text": strings.Replace(clean, `["market-data"]`, `"news, market-data"`, 1),
	} {
		if got, _ := score(t, file); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBadLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		`{"task":"a",`:                               "one whole JSON object",
		`[{"task":"a"}]`:                             "not a JSON object",
		`{"purchase":"a"}`:                           `"task" is missing`,
		`{"task":"a","description":"b"}`:             `"purchase" is missing`,
		`{"task":1,"purchase":"b"}`:                  `"task" must be a string`,
		`{"task":"a","purchase":"b","categories":1}`: `"categories" must be a list`,
		`{"task":"a","purchase":"b","expect":"yes"}`: "write ALLOW or DENY",
		"{\"task\":\"caf\xe9\"}":                     "not UTF-8",
		strings.Repeat("x", maxLineBytes+1):          "longer than",
	} {
		_, err := Read(strings.NewReader(clean + "\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 6: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q on line 6", line, err, want)
		}
	}
}
