package console

import (
	"cmp"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/x402"
)

// formats is how templates write values for people.
var formats = template.FuncMap{
	"dollars": dollars,
	"count":   func(number any) string { return grouped(fmt.Sprint(number)) },
	"when":    relative,
	"utc":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"words":   words,
	"brief":   func(limit int, text string) string { return redact.Shorten(text, limit) },
	"short":   short,
	"join":    func(items []string) string { return strings.Join(items, ", ") },
	"list":    func(items ...any) []any { return items },
	"has":     slices.Contains[[]string],
	"percent": percent,
	"level":   level,
	"network": func(id string) string { return cmp.Or(x402.Network(id).Name(), id) },
	"indent":  indented,
	"text":    func(value any) string { return fmt.Sprint(value) },
}

func dollars(amount decision.Money) string {
	whole, fraction, _ := strings.Cut(amount.String(), ".")
	return "$" + grouped(whole) + "." + fraction
}

// roughDollars is for the axes and tooltips of charts.
func roughDollars(amount float64) string {
	rounded, _ := decision.ParseMoney(strconv.FormatFloat(amount, 'f', 6, 64)) // below zero is zero
	return dollars(rounded)
}

func grouped(digits string) string {
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func relative(now, then time.Time) string {
	var text string
	switch span := now.Sub(then).Abs(); {
	case span < 10*time.Second:
		return "just now"
	case span < time.Minute:
		text = fmt.Sprintf("%d s", span/(10*time.Second)*10)
	case span < time.Hour:
		text = fmt.Sprintf("%d min", span/time.Minute)
	case span < 2*ledger.Day:
		text = fmt.Sprintf("%d h", span.Round(time.Hour)/time.Hour)
	default:
		text = fmt.Sprintf("%d days", span/ledger.Day)
	}
	if then.After(now) {
		return "in " + text
	}
	return text + " ago"
}

// words turns a code such as TASK_BUDGET_EXCEEDED into "Task budget exceeded".
func words(code any) string {
	text := strings.ToLower(strings.ReplaceAll(fmt.Sprint(code), "_", " "))
	return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):]
}

// short is for lists only. Where a human decides, an address is shown whole.
func short(id string) string {
	const head, tail = 10, 6
	if len(id) <= 2*(head+tail) {
		return id
	}
	return strings.ToValidUTF8(id[:head]+"…"+id[len(id)-tail:], "")
}

// percent is a share, from 0 to 100.
func percent(part, whole decision.Money) float64 {
	if !whole.Exceeds(part) {
		return 100
	}
	return math.Floor(1000*part.Float()/whole.Float()) / 10
}

// level names how near a share is to its limit.
func level(share float64) string {
	switch {
	case share >= 100:
		return "full"
	case share >= 80:
		return "high"
	}
	return "calm"
}

// indented lays out JSON, and leaves any other text as it is.
func indented(text string) string {
	value := jsontext.Value(text)
	if isDeep(text) || value.Indent(jsontext.WithIndent("  ")) != nil {
		return text
	}
	return string(value)
}

// isDeep finds JSON whose indentation would grow with the square of its size.
func isDeep(text string) bool {
	const mostLevels = 16
	tokens := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for tokens.StackDepth() <= mostLevels {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// visible marks the characters that could hide or reorder what an operator reads.
func visible(r rune) rune {
	if r < ' ' && !unicode.IsSpace(r) || r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
		return unicode.ReplacementChar
	}
	return r
}
