package interop

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// The reason codes that these tests expect.
const (
	taskMatch       = "TASK_PURCHASE_MATCH"
	purposeMismatch = "PURCHASE_PURPOSE_MISMATCH"
)

// waysIn has the route through each of safe4's two handlers.
var waysIn = map[string]func(*harness.Safe4, *testing.T) harness.Route{
	"egress":   (*harness.Safe4).Egress,
	"firewall": (*harness.Safe4).Firewall,
}

// eachWayIn runs test once for each buyer and each of safe4's two handlers, each time on a new safe4.
func eachWayIn(t *testing.T, buyers []harness.Buyer, options string, test func(*testing.T, trip)) {
	for _, buyer := range buyers {
		for door, route := range waysIn {
			t.Run(buyer.Name+"/"+door, func(t *testing.T) {
				m := newMarket(t)
				safe4 := harness.StartSafe4(t, m.Peers, harness.Config{Seller: buyer.Seller(m.Peers), Options: options})
				test(t, trip{market: m, safe4: safe4, buyer: buyer, route: route(safe4, t)})
			})
		}
	}
}

// trip is one buyer's visit to the market through safe4.
type trip struct {
	market
	safe4 *harness.Safe4
	buyer harness.Buyer
	route harness.Route
}

func (tr trip) buy(t *testing.T, paths ...string) []harness.Answer {
	t.Helper()
	return tr.buyer.Buy(t, tr.wallet, tr.route, paths...)
}

func TestOnTaskPurchaseIsPaidAndGiftCardIsRefused(t *testing.T) {
	eachWayIn(t, harness.Buyers, "", func(t *testing.T, tr trip) {
		answers := tr.buy(t, marketData, giftCard)

		wantDelivered(t, answers[0], marketDataDescription)
		wantDecisionHeaders(t, answers[0], "ALLOW", taskMatch)
		wantRefused(t, answers[1], purposeMismatch)
		payments := tr.wantPaid(t, harness.BaseSepolia, marketData)
		wantAudited(t, tr.safe4, answers, payments)
	})
}

func TestOfferOnAnotherNetworkIsDropped(t *testing.T) {
	eachWayIn(t, currentBuyers(), "networks base-sepolia", func(t *testing.T, tr trip) {
		wantDelivered(t, tr.buy(t, marketDataOnTwoChains)[0], marketDataDescription)
		tr.wantPaid(t, harness.BaseSepolia, marketDataOnTwoChains)
	})
}

func wantDecisionHeaders(t *testing.T, answer harness.Answer, decision, reason string) {
	t.Helper()
	if answer.Header("Safe4-Decision") != decision || answer.Header("Safe4-Reason") != reason {
		t.Errorf("the headers do not say %s, %s: %v", decision, reason, answer.Headers)
	}
}

func wantRefused(t *testing.T, answer harness.Answer, reason string) {
	t.Helper()
	var body struct {
		verdict
		Reason string `json:"reason"`
	}
	if err := json.Unmarshal([]byte(answer.Body), &body); err != nil || answer.Status != http.StatusForbidden {
		t.Fatalf("want a 403 with a decision, got %+v", answer)
	}
	if body.Decision != "DENY" || body.ReasonCode != reason || body.Reason == "" {
		t.Errorf("want DENY, %s and a sentence, got %s", reason, answer.Body)
	}
	wantDecisionHeaders(t, answer, "DENY", reason)
}
