package x402

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Permit2Address is the contract that records the nonces of [MethodPermit2], on every chain.
const Permit2Address = contract.Permit2Address

// permit is a signed Permit2 transfer.
type permit struct {
	from, token, spender    common.Address
	amount, nonce, deadline uint256.Int
	signature               []byte
}

func readPermit(o object, signature []byte) *permit {
	permitted := o.object("permitted")
	return &permit{
		from: o.address("from"), token: permitted.address("token"), amount: permitted.amount("amount"),
		spender: o.address("spender"), nonce: o.integer("nonce"), deadline: o.integer("deadline"), signature: signature,
	}
}

// check proves the permit and fills in all but the payees. Permit2 lets the spender send
// the tokens anywhere, so a payee means something only if the spender is the scheme's own contract.
func (p *permit) check(ctx context.Context, c *claim, t *Terms, spender common.Address, kind eip712.Type, witness ...eip712.Word) error {
	t.Method, t.Payer, t.Amount, t.Expiry = MethodPermit2, canonical(p.from), p.amount, expiryAt(&p.deadline)
	t.Nonce, t.Via, t.Identity = p.nonce.Bytes32(), canonical(spender), c.identity(MethodPermit2, t.Payer, p.nonce.Dec())
	fields := append([]eip712.Word{
		eip712.Permissions.Hash(eip712.Address(p.token), p.amount.Bytes32()), eip712.Address(p.spender), t.Nonce, p.deadline.Bytes32(),
	}, witness...)
	t.Digest = c.token.permit2Domain.Digest(kind.Hash(fields...))
	if err := c.checkSignature(ctx, p.from, t.Digest, p.signature); err != nil {
		return err
	}
	if p.spender != spender {
		return mismatch("The signed spender is %s, which could send the money anywhere; it must be the scheme's contract, %s.", canonical(p.spender), t.Via)
	}
	return c.checkAsset(canonical(p.token))
}

// proxyPermit is `exact` or `upto` by Permit2.
type proxyPermit struct {
	*permit
	upto            bool
	to, facilitator common.Address
	validAfter      uint256.Int
}

func readUpto(payload object) proof { return readProxyPermit(payload, true) }

func readProxyPermit(payload object, upto bool) proof {
	o := payload.object("permit2Authorization")
	witness := o.object("witness")
	p := &proxyPermit{
		permit: readPermit(o, payload.hex("signature")), upto: upto,
		to: witness.address("to"), validAfter: witness.integer("validAfter"),
	}
	if upto {
		p.facilitator = witness.address("facilitator")
	}
	return p
}

func (p *proxyPermit) verify(ctx context.Context, c *claim, t *Terms) error {
	t.Payees = []string{canonical(p.to)}
	to, validAfter := eip712.Address(p.to), p.validAfter.Bytes32()
	if !p.upto {
		return p.check(ctx, c, t, contract.ExactProxy, eip712.ExactPermit, eip712.ExactWitness.Hash(to, validAfter))
	}
	t.Delegates = []string{canonical(p.facilitator)}
	return p.check(ctx, c, t, contract.UptoProxy, eip712.UptoPermit, eip712.UptoWitness.Hash(to, eip712.Address(p.facilitator), validAfter))
}

func quoteUpto(o *Offer, t *Terms) error {
	t.Method = MethodPermit2
	return o.delegate(t, "facilitatorAddress", o.extra.facilitator)
}
