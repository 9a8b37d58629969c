package match_test

import (
	"io"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/match/batch"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

func measure(t *testing.T, m match.Matcher, test func(*testing.T, *batch.Report)) {
	for _, set := range []string{"purchases", "fresh", "categories"} {
		t.Run(set, func(t *testing.T) {
			rows, err := batch.ReadFile("testdata/"+set+".jsonl", nil)
			if err != nil {
				t.Fatal(err)
			}
			report, err := batch.Score(t.Context(), m, rows, io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			t.Log("\n", report)
			if report.WrongAllows().Share() > 0.05 {
				t.Error("too many wrong allows")
			}
			test(t, report)
		})
	}
}

func TestRatesOfWords(t *testing.T) { measure(t, match.Words(), func(*testing.T, *batch.Report) {}) }

func TestRatesOfTheModel(t *testing.T) {
	m, err := match.Open(t.Context(), match.Config{Model: hubtest.Dir(t)})
	if err != nil {
		t.Fatal(err)
	}
	measure(t, m, func(t *testing.T, r *batch.Report) {
		// In the small sets one row is several percent, so one more is let go.
		// The share that is asked has a little room over the figure in docs/matching.md.
		if denies := r.WrongDenies(); denies.Count > denies.Of/20+1 || r.Asked().Share() > 0.42 || r.BalancedAccuracy() < 0.8 {
			t.Error("a rate is past its limit")
		}
	})
}
