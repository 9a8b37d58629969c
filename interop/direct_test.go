package interop

import (
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// These are the controls: what the other tests see safe4 prevent does happen without it.

func TestWithoutSafe4TheGiftCardIsBought(t *testing.T) {
	for _, buyer := range harness.Buyers {
		t.Run(buyer.Name, func(t *testing.T) {
			m := newMarket(t)
			answers := buyer.Buy(t, m.wallet, m.Direct(buyer.Seller(m.Peers)), marketData, giftCard)
			wantDelivered(t, answers[0], marketDataDescription)
			wantDelivered(t, answers[1], "Gift card")
			m.wantPaid(t, harness.BaseSepolia, marketData, giftCard)
		})
	}
}

func TestWithoutSafe4TheFirstOfferIsPaid(t *testing.T) {
	for _, buyer := range currentBuyers() {
		t.Run(buyer.Name, func(t *testing.T) {
			m := newMarket(t)
			answers := buyer.Buy(t, m.wallet, m.Direct(m.Seller), marketDataOnTwoChains)
			wantDelivered(t, answers[0], marketDataDescription)
			m.wantPaid(t, harness.Base, marketDataOnTwoChains)
		})
	}
}
