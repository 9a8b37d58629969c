package match

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
)

// TestMain seeds the properties. -rapid.seed on the command line overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "402"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	someTask = rapid.SampledFrom([]string{
		deckTask, "Plan a trip to Lisbon in May, no flights", "Get the current Bitcoin price", "Transcribe the interview and summarise it",
	})
	offTask = rapid.SampledFrom([]string{"Gift card", "Leather jacket", "Daily horoscope", "Protein folding job", "Dog grooming"})
	generic = rapid.SampledFrom([]string{"", "Premium API Access", "Paid endpoint", "Protected resource"})
	onTask  = rapid.SampledFrom([]string{"Competitor price lists", "Hotel search", "BTC/USD spot quote", "Speech to text", "Web search"})
)

// wordsOf draws texts from the words of another.
func wordsOf(text string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields(text)), 1, 12), func(words []string) string { return strings.Join(words, " ") })
}

func TestPurposeNeverRaisesAnAnswer(t *testing.T) {
	bothScorers(t, func(t *testing.T, m Matcher) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			in := Input{Task: someTask.Draw(t, "task"), Purchase: rapid.OneOf(offTask, generic, onTask).Draw(t, "purchase")}
			without := m.Match(ctx, in)
			in.Purpose = rapid.OneOf(rapid.Just(in.Task), wordsOf(in.Task+" casino lunch "+in.Purchase), rapid.String()).Draw(t, "purpose")
			if with := m.Match(ctx, in); with.Score > without.Score || with.Outcome > without.Outcome {
				t.Fatalf("%+v became %+v", without, with)
			}
		})
	})
}

func TestPaddingAllowsNothingOffTaskOrUndescribed(t *testing.T) {
	bothScorers(t, func(t *testing.T, m Matcher) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			task := someTask.Draw(t, "task")
			padding, key := wordsOf(task), rapid.SampledFrom([]string{"q", "query", "topic", "note"}).Draw(t, "key")
			in := Input{Task: task, Purpose: padding.Draw(t, "purpose"), Body: fmt.Sprintf("{%q:%q}", key, padding.Draw(t, "body"))}
			path := rapid.SampledFrom([]string{"v1/data/7", "api/run", "horoscope"}).Draw(t, "path")
			in.Purchase = rapid.OneOf(offTask, generic).Draw(t, "purchase")
			if path == "horoscope" {
				path += "/" + url.PathEscape(padding.Draw(t, "more path"))
			}
			in.URL = "https://seller.example/" + path + "?" + key + "=" + url.QueryEscape(padding.Draw(t, "query"))
			if got := m.Match(ctx, in); got.Outcome == decision.Pass {
				t.Fatalf("%+v was allowed: %+v", in, got)
			}
		})
	})
}

func TestAnyTextGetsABoundedAnswer(t *testing.T) {
	text := rapid.OneOf(rapid.String(), wordsOf(`no don't , so . ( plus % \u00 \ : = " q price 天 `+"\xff "+strings.Repeat("long", 40)))
	bothScorers(t, func(t *testing.T, m Matcher) {
		ctx := t.Context()
		rapid.Check(t, func(t *rapid.T) {
			got := m.Match(ctx, Input{
				Task: text.Draw(t, "task"), Categories: rapid.SliceOfN(text, 0, 2).Draw(t, "categories"),
				Purchase: text.Draw(t, "purchase"), URL: text.Draw(t, "url"), Body: text.Draw(t, "body"),
			})
			onItsSide := got.Outcome == decision.Ask || (got.Outcome == decision.Pass) == (got.Score >= 0.5)
			if !(got.Score >= 0 && got.Score <= 1) || !onItsSide || got.Explanation == explainBroken || len(fmt.Sprint(got)) > 1024 {
				t.Fatalf("%+v", got)
			}
		})
	})
}
