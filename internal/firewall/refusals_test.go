package firewall_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestAFloodOfRefusalsIsCutOffAndPaymentsAreNot(t *testing.T) {
	till := newTill(t)
	refuse := func(agent string) error {
		request := &firewall.Request{Agent: till.Policy.Agents[agent]}
		_, err := till.Refuse(t.Context(), request, decision.Refuse(decision.PaymentMalformed, "It is broken."))
		return err
	}
	// Lost commits keep this quick, and use up the allowance all the same.
	for range firewall.RefusalBurst {
		till.disk.Next(storetest.Lost)
		if status := reply.AsError(refuse("a")).Status; status != http.StatusServiceUnavailable {
			t.Fatalf("within the burst, got %d", status)
		}
	}
	if err := refuse("a"); err == nil || reply.AsError(err).Status != http.StatusTooManyRequests {
		t.Errorf("past the burst, got %v", err)
	}
	if made, _, err := till.pay("a", 1); err != nil || !made.Allows() || made.Audit.Sequence != 1 {
		t.Errorf("a good payment got %+v, %v", made, err)
	}
	till.must(refuse("b"))
	till.now = till.now.Add(time.Second)
	till.must(refuse("a"))
}
