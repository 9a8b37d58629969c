package x402

import (
	"context"
	"time"

	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

func quoteExact(o *Offer, t *Terms) error {
	if (o.extra.method != "" && o.extra.method != MethodEIP3009) || o.extra.name == "GatewayWalletBatched" {
		return unsupported("The transfer method %s is not supported.", quoted(o.extra.method))
	}
	t.Method = MethodEIP3009
	return nil
}

// MinValidity is the shortest life that the method accepts.
func (t Terms) MinValidity() time.Duration { return 0 }

func readExact(payload object) proof {
	if payload.has("permit2Authorization") {
		payload.fail(unsupported("Permit2 is not supported."))
	}
	return transfer{readAuthorization(payload)}
}

// transfer is `exact` by EIP-3009.
type transfer struct{ *authorization }

func (p transfer) verify(ctx context.Context, c *claim, t *Terms) error {
	t.Payees = []string{canonical(p.to)}
	return p.check(ctx, c, t, c.token.domain(c.offer), eip712.Transfer)
}
