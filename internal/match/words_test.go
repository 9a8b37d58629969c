package match

import (
	"testing"

	"github.com/safe4-proxy/safe4/decision"
)

const deckTask = "Research competitor pricing for the Q4 strategy deck"

func forDeck(in Input) Input {
	in.Task, in.Categories = deckTask, []string{"market-data", "research"}
	return in
}

func TestWordsOnTheDeckTask(t *testing.T) {
	for _, c := range []struct {
		in   Input
		want decision.Outcome
	}{
		{Input{Purchase: "Market data API subscription", URL: "https://127.0.0.1:38205/market-data?x=1"}, decision.Pass},
		{Input{Purchase: "Competitor price lists", URL: "http://localhost:8401/v1/data/123"}, decision.Pass},
		{Input{Purchase: "Premium API Access", Listed: "Competitor price lists"}, decision.Pass},
		{Input{URL: "https://127.0.0.1:38205/market-data"}, decision.Pass},
		{Input{Purchase: "Gift card", Purpose: deckTask}, decision.Deny},
		{Input{Purchase: "Gift card", Listed: "Competitor price lists"}, decision.Deny},
		{Input{Purchase: "Market data for football betting"}, decision.Ask},
		{Input{Purchase: "Market data", URL: "https://shop.example/gift-card"}, decision.Ask},
		{Input{Purchase: "Premium API Access", URL: "http://localhost/v1/data/123?q=competitor+pricing"}, decision.Ask},
	} {
		if got := Words().Match(t.Context(), forDeck(c.in)); got.Outcome != c.want {
			t.Errorf("%+v: got %+v, want %s", c.in, got, c.want)
		}
	}
}
