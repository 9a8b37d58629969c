package caddymodule_test

import (
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestOnTaskPurchaseIsPaidAndGiftCardIsNot(t *testing.T) {
	t.Parallel()
	seller := safe4test.NewTLSSeller(t)
	config := safe4test.Config{Seller: seller}.String()
	server := safe4test.Start(t, config)
	for _, way := range safe4test.Ways {
		agent := server.Agent(t, way, safe4test.AgentToken)
		paid := agent.Buy(seller.Sell("/prices", safe4test.OnTask, "0.25")).Expect(200, "TASK_PURCHASE_MATCH")
		if way.HTTP2 != (paid.Proto == "HTTP/2.0") {
			t.Errorf("%s spoke %s", way, paid.Proto)
		}
		agent.Buy(seller.Sell("/card", safe4test.OffTask, "0.25")).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
	}
	server.Reload(config)
	server.Restart()
	if entries := server.Entries(t); len(entries) != 12 || len(seller.Payments("/card")) != 0 {
		t.Errorf("%d entries, and the gift card's seller saw %v", len(entries), seller.Payments("/card"))
	}
}
