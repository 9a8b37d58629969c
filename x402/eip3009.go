package x402

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// authorization is a signed EIP-3009 message.
type authorization struct {
	from, to                       common.Address
	value, validAfter, validBefore uint256.Int
	nonce                          [32]byte
	signature                      []byte
}

func readAuthorization(payload object) *authorization {
	o := payload.object("authorization")
	return &authorization{
		from: o.address("from"), to: o.address("to"), value: o.amount("value"),
		validAfter: o.integer("validAfter"), validBefore: o.integer("validBefore"),
		nonce: o.word("nonce"), signature: payload.hex("signature"),
	}
}

// check proves the message as one of a kind in a domain, and fills in all but the payees.
func (a *authorization) check(ctx context.Context, c *claim, t *Terms, domain eip712.Domain, kind eip712.Type) error {
	t.Method, t.Payer, t.Amount, t.Expiry, t.Nonce = MethodEIP3009, canonical(a.from), a.value, expiryAt(&a.validBefore), a.nonce
	t.Identity = c.identity(c.token.Address, t.Payer, encodeHex(a.nonce[:]))
	t.Digest = domain.Digest(kind.Hash(eip712.Address(a.from), eip712.Address(a.to),
		a.value.Bytes32(), a.validAfter.Bytes32(), a.validBefore.Bytes32(), a.nonce))
	return c.checkSignature(ctx, a.from, t.Digest, a.signature)
}

// checkCollection proves a message that only a scheme's collector contract can cash.
func (a *authorization) checkCollection(ctx context.Context, c *claim, t *Terms, collector common.Address) error {
	t.Via = canonical(collector)
	if err := a.check(ctx, c, t, c.token.domain(c.offer), eip712.Receive); err != nil {
		return err
	}
	if a.to != collector {
		return mismatch("The signed recipient is %s, but it must be the scheme's contract, %s.", canonical(a.to), t.Via)
	}
	return nil
}
