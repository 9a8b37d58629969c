package x402

import (
	"context"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

const gatewayMinValidity = 604900 * time.Second

// MinValidity is the shortest life that a payment by this method can have:
// a little over a week for Circle Gateway, and zero for the others.
func (t Terms) MinValidity() time.Duration {
	if t.Method == MethodGateway {
		return gatewayMinValidity
	}
	return 0
}

func quoteExact(o *Offer, t *Terms) (err error) {
	if o.extra.name == contract.GatewayName {
		t.Method = MethodGateway
		_, err = o.gateway()
		return err
	}
	t.Method, err = o.transferMethod()
	return err
}

// transferMethod is how an offer asks for EVM tokens to be moved.
func (o *Offer) transferMethod() (string, error) {
	switch o.extra.method {
	case "", MethodEIP3009:
		return MethodEIP3009, nil
	case MethodPermit2:
		return MethodPermit2, nil
	}
	return "", unsupported("The transfer method %s is not supported: only eip3009 and permit2 are.", quoted(o.extra.method))
}

// gateway returns the contract of a Circle Gateway offer. Circle's client would sign for any that the seller names.
func (o *Offer) gateway() (common.Address, error) {
	wallet, err := o.evmAddress("verifyingContract", o.extra.verifyingContract)
	if err == nil && wallet != contract.GatewayMainnets && wallet != contract.GatewayTestnets {
		err = unsupported("The contract %s is not one of Circle Gateway's.", canonical(wallet))
	}
	return wallet, err
}

// checkGatewayAsset exists because a Gateway signature names no token. It moves
// USDC, so pricing it as whatever else the offer claims could count a fortune as dust.
func checkGatewayAsset(a Asset) error {
	const usdcDecimals = 6
	if a.Symbol != "USDC" || a.Decimals != usdcDecimals {
		return mismatch("Circle Gateway moves USDC, but the asset is given as %s.", a.Address)
	}
	return nil
}

// readExact goes by the payload, as facilitators do, and not by the offer's method.
func readExact(payload object) proof {
	if payload.has("permit2Authorization") {
		return readProxyPermit(payload, false)
	}
	return transfer{readAuthorization(payload)}
}

// transfer is `exact` by an EIP-3009 message, to the token or to Circle Gateway.
type transfer struct{ *authorization }

func (p transfer) verify(ctx context.Context, c *claim, t *Terms) error {
	t.Payees = []string{canonical(p.to)}
	if c.offer.extra.name != contract.GatewayName {
		return p.check(ctx, c, t, c.token.domain(c.offer), eip712.Transfer)
	}
	wallet, err := c.offer.gateway()
	if err != nil {
		return err
	}
	if err := p.check(ctx, c, t, eip712.GatewayDomain(c.token.chainID, wallet), eip712.Transfer); err != nil {
		return err
	}
	t.Method, t.Via = MethodGateway, canonical(wallet)
	t.Identity = c.identity(t.Via, t.Payer, encodeHex(p.nonce[:]))
	return checkGatewayAsset(t.Asset)
}
