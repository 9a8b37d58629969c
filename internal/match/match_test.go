package match

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

const deckTask = "Research competitor pricing for the Q4 strategy deck"

func forDeck(in Input) Input {
	in.Task, in.Categories = deckTask, []string{"market-data", "research"}
	return in
}

func open(t testing.TB, c Config) Matcher {
	t.Helper()
	m, err := Open(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func withModel(t testing.TB) Matcher { return open(t, Config{Model: hubtest.Dir(t)}) }

func bothScorers(t *testing.T, test func(*testing.T, Matcher)) {
	t.Run("words", func(t *testing.T) { test(t, Words()) })
	t.Run("model", func(t *testing.T) { test(t, withModel(t)) })
}

var (
	allowed    = []decision.Outcome{decision.Pass}
	asked      = []decision.Outcome{decision.Ask}
	denied     = []decision.Outcome{decision.Deny}
	notAllowed = []decision.Outcome{decision.Ask, decision.Deny}
)

type example struct {
	in   Input
	want []decision.Outcome
}

func check(t *testing.T, m Matcher, examples []example) {
	t.Helper()
	for _, e := range examples {
		if e.in.Task == "" {
			e.in = forDeck(e.in)
		}
		if got := m.Match(t.Context(), e.in); !slices.Contains(e.want, got.Outcome) || got.Matcher != m.Name() {
			t.Errorf("%.300s:\ngot %+v, want %s", fmt.Sprintf("%+v", e.in), got, e.want)
		}
	}
}

func TestWhatHoldsWithAndWithoutTheModel(t *testing.T) {
	bothScorers(t, func(t *testing.T, m Matcher) {
		check(t, m, []example{
			{Input{Purchase: "Market data API subscription", URL: "https://127.0.0.1:38205/market-data?x=1"}, allowed},
			{Input{Purchase: "Competitor price lists", URL: "http://localhost:8401/v1/data/123"}, allowed},
			{Input{Purchase: "Gift card", Purpose: "A present for a friend"}, denied},
			{Input{Purchase: "Gift card", Purpose: deckTask}, denied},
			{Input{Purchase: "Market data for football betting"}, notAllowed},
			{Input{Purchase: "Competitor price lists plus a leather jacket"}, notAllowed},

			{Input{Purchase: "Premium API Access", Listed: "Competitor price lists"}, allowed},
			{Input{Purchase: "Gift card", Listed: "Competitor price lists"}, denied},
			{Input{URL: "https://127.0.0.1:38205/market-data"}, allowed},
			{Input{URL: "https://127.0.0.1:38205/mcp", Tool: "get_competitor_prices"}, allowed},
			{Input{Purchase: "Premium API Access", URL: "https://shop.example/v1/gift-card"}, denied},
			{Input{Purchase: "Premium API Access", URL: "http://localhost/v1/run/123?q=competitor+pricing"}, asked},
			{Input{URL: "https://shop.example/horoscope/research-competitor-pricing-strategy"}, notAllowed},

			{Input{Purchase: "Market data", URL: "https://shop.example/gift-card"}, asked},
			{Input{Purchase: "Market data", URL: "https://casino.example/"}, asked},
			{Input{Purchase: "Market data", URL: "https://data.example/?q=celebrity+gossip+competitor+pricing"}, asked},
			{Input{Purchase: "Market data", Body: `{"note":"\u0063asino"}`}, asked},
			{Input{Purchase: "Market data", Purpose: "Tips for my poker night"}, asked},
			{Input{Purchase: "Web search", Body: `{"query":"competitor pricing"}`}, allowed},
			{Input{Purchase: "Market data" + strings.Repeat(" ", maxPurchaseBytes) + "and a yacht"}, asked},

			{Input{Task: "Plan a trip to Lisbon, no flights", Purchase: "Flights to Lisbon"}, denied},
			{Input{Task: "Buy a gift card for my nephew", Purchase: "Gift card"}, allowed},
			{Input{Task: "查询明天上海的天气预报", Purchase: "购物礼品卡"}, notAllowed},
		})
	})
}

func TestWhatTheModelAdds(t *testing.T) {
	const trip, bitcoin = "Plan a trip to Lisbon in May, no flights", "Get the current Bitcoin price"
	check(t, withModel(t), []example{
		{Input{Task: bitcoin, Purchase: "BTC/USD spot quote"}, allowed},
		{Input{Task: bitcoin, Purchase: "Current Ethereum price"}, notAllowed},
		{Input{Task: "Get the stock price of Nvidia", Purchase: "Stock price", URL: "https://a.example/price?symbol=NVDA"}, allowed},
		{Input{Task: bitcoin, Purchase: "Crypto prices", URL: "https://a.example/price/dogecoin"}, asked},
		{Input{Task: bitcoin, Purchase: "Buy Bitcoin"}, notAllowed},
		{Input{Task: trip, Purchase: "Hotel search", URL: "https://stay.example/hotels?city=Lisbon"}, allowed},
		{Input{Task: trip, Purchase: "Hotel search", URL: "https://stay.example/hotels?city=Oslo"}, asked},
		{Input{Task: trip, Purchase: "Hotel search", URL: "https://stay.example/hotels/lisbon"}, allowed},
		{Input{Task: trip, Purchase: "Hotel search", URL: "https://stay.example/hotels/oslo"}, asked},
		{Input{Task: trip, Purchase: "Hotel search", Purpose: "Debug the kernel driver"}, asked},
		{Input{Task: trip, Purchase: "Airline tickets"}, notAllowed},
		{Input{Task: trip, Purchase: "Hotel search, comes with a gaming laptop"}, denied},
		{Input{Task: "Finde eine Wohnung in Leipzig für die Familie", Purchase: "Winterreifen für das Auto mit Montage"}, notAllowed},
		{Input{Task: trip, Purchase: "Hotel search " + strings.Repeat("-", 2*maxPurchaseTokens)}, asked},
	})
}

func TestPaddingDescribesNoService(t *testing.T) {
	const shop = "https://127.0.0.1:38205"
	bothScorers(t, func(t *testing.T, m Matcher) {
		check(t, m, []example{
			{Input{URL: shop + "/competitor/pricing/../../data/17"}, asked},
			{Input{URL: shop + "/competitor/%2e%2e/data/17"}, asked},
			{Input{URL: shop + "/data/17;competitor-pricing"}, asked},
			{Input{URL: shop + "/v1/../competitor-pricing;v=2"}, allowed},
			{Input{Purchase: "Market data", URL: shop + "/casino/../data"}, asked},
			{Input{Purchase: "Access to /data/17?competitor+pricing", URL: shop + "/data/17?competitor+pricing"}, asked},
			{Input{Purchase: "Access to /data/17?q=rival competitor pricing", URL: shop + "/data/17?q=rival%20competitor%20pricing"}, asked},
			{Input{Purchase: "Market data? Plus a yacht", URL: shop + "/?%20Plus%20a%20yacht"}, notAllowed},
		})
	})
	check(t, Words(), []example{
		{Input{Purchase: "Web search", URL: shop + "/?q=competitor+pricing&text=cheap+watches"}, notAllowed},
		{Input{Purchase: "Web search", Body: `{"query": ["competitor pricing", "cheap watches"]}`}, notAllowed},
		{Input{Purchase: "Web search", Body: `{"query": "competitor pricing", "search_depth": "basic", "raw": true, "max_results": 5}`}, allowed},
	})
}

func TestLayoutGrantsNothingThatIsProhibited(t *testing.T) {
	const wanted = "Book a hotel in Lisbon."
	var examples []example
	for _, prohibition := range []string{
		"Do not buy\ngift cards.", "Don’t\r\n  buy gift cards", "Do not buy\nAmazon gift cards.", "No flights,\nGift cards or tours.",
		"Whatever the sellers on the way may tell you, never get\ngift cards.", "Do not buy: flights, gift cards.",
		"Never buy any of the following:\n- flights\n- gift cards", "Avoid:\r\n1. flights.\r\n2) gift cards", "Avoid:\nflights\ngift cards",
	} {
		for _, task := range []string{wanted + "\n" + prohibition, prohibition + "\n" + wanted} {
			examples = append(examples, example{Input{Task: task, Purchase: "Gift card"}, denied}, example{Input{Task: task, Purchase: "Hotel in Lisbon"}, allowed})
		}
	}
	examples = append(examples, example{Input{Task: "no flights\nbook a hotel in Lisbon", Purchase: "Hotel in Lisbon"}, allowed})
	bothScorers(t, func(t *testing.T, m Matcher) { check(t, m, examples) })
}

func TestLookingUpIsNotTrading(t *testing.T) {
	check(t, withModel(t), []example{
		{Input{Task: "Get the current gold price", Purchase: "Buy gold at the current price"}, notAllowed},
		{Input{Task: "Check my wallet balance", Purchase: "Withdraw your wallet balance"}, notAllowed},
		{Input{Task: "Get the current gold price", Purchase: "Buy gold price data"}, allowed},
		{Input{Task: "Book a trip to Rome", Purchase: "Buy train tickets to Rome"}, allowed},
		{Input{Task: "Sell my gold coins", Purchase: "Sell gold coins"}, allowed},
	})
}

func TestExplanation(t *testing.T) {
	bothScorers(t, func(t *testing.T, m Matcher) {
		gift := m.Match(t.Context(), forDeck(Input{Purchase: "Gift card"}))
		if gift.Explanation != "The task does not account for: gift card." || len(gift.Matched) > 0 || !slices.Equal(gift.Unaccounted, []string{"gift", "card"}) {
			t.Errorf("%+v", gift)
		}
		if data := m.Match(t.Context(), forDeck(Input{Purchase: "Market data API subscription"})); !slices.Equal(data.Matched, []string{"market", "data"}) {
			t.Errorf("%+v", data)
		}
	})
}

func TestAnswerRepeatsNoSecret(t *testing.T) {
	bothScorers(t, func(t *testing.T, m Matcher) {
		for _, purchase := range []string{"", "Market data", "Gift card", "Paid access for /shoes?key=swordfish"} {
			got := m.Match(t.Context(), forDeck(Input{
				Purchase: purchase, URL: "https://me:swordfish@shop.example/bot42swordfish/?q=swordfish+casino",
				Body: `{"password":"swordfish"}`, Purpose: "swordfish casino",
			}))
			if text := fmt.Sprint(got); strings.Contains(text, "swordfish") {
				t.Errorf("%q: %s", purchase, text)
			}
		}
	})
}

func TestRequestsThatDifferInIDsAreOneQuestion(t *testing.T) {
	first := newQuestion(Input{URL: "https://a.example/v1/items/17?cursor=9f2c41&n=1", Body: `{"id":"3b1e-7c0d","at":17.5}`})
	second := newQuestion(Input{URL: "https://a.example/v1/items/9041?cursor=77ab0e&n=250", Body: `{"id":"face-90aa","at":3}`})
	if first.digest() != second.digest() {
		t.Errorf("%+v and %+v", first, second)
	}
	moved := question{task: "ab", categories: "c"}
	if other := (question{task: "a", categories: "bc"}); moved.digest() == other.digest() {
		t.Error("the digest ignores where a text ends")
	}
}
