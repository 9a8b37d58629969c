package x402

import (
	"cmp"
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// hold is what an auth-capture offer puts into the nonce that the payer signs.
type hold struct {
	escrow                                               contract.Vault
	operator, receiver, feeRecipient, authorizer, policy common.Address
	captureDeadline, refundDeadline, minFee, maxFee      uint256.Int
}

func (o *Offer) hold() (*hold, error) {
	var r reading
	address := func(key, text string) common.Address {
		a, err := o.evmAddress(key, text)
		r.fail(err)
		return a
	}
	number := func(key, text string) uint256.Int {
		n, ok := decimal(text)
		if !ok {
			r.fail(malformed("The offer's %s, %s, is not a whole number.", key, quoted(text)))
		}
		return n
	}
	e, nobody := &o.extra, canonical(common.Address{})
	h := &hold{
		operator: address("captureAuthorizer", e.operator), receiver: address("payTo", o.PayTo),
		feeRecipient: address("feeRecipient", e.feeRecipient), policy: address("policy", cmp.Or(e.policy, nobody)),
		authorizer:      address("receiverAuthorizer", cmp.Or(e.receiverAuthorizer, nobody)),
		captureDeadline: number("captureDeadline", e.captureDeadline), refundDeadline: number("refundDeadline", e.refundDeadline),
		minFee: number("minFeeBps", e.minFee), maxFee: number("maxFeeBps", e.maxFee),
	}
	named := address("authCaptureEscrow", cmp.Or(e.escrow, canonical(contract.Escrows[0].Address)))
	for _, h.escrow = range contract.Escrows {
		if h.escrow.Address == named {
			return h, r.err
		}
	}
	r.fail(unsupported("The contract %s is not one of the auth-capture escrows.", canonical(named)))
	return nil, r.err
}

// parties fills in who can be paid. With no fee recipient named, the operator picks one, and so stands for it.
func (h *hold) parties(t *Terms) {
	t.Payees, t.Delegates = []string{canonical(h.receiver)}, []string{canonical(h.operator)}
	if recipient := cmp.Or(h.feeRecipient, h.operator); !h.maxFee.IsZero() && recipient != h.receiver {
		t.Payees = append(t.Payees, canonical(recipient))
	}
}

func quoteAuthCapture(o *Offer, t *Terms) error {
	h, err := o.hold()
	if err != nil {
		return err
	}
	h.parties(t)
	t.Method, err = o.transferMethod()
	return err
}

// authCapture is a transfer to an escrow's collector, by exactly one of the two methods.
type authCapture struct {
	authorization   *authorization
	permit          *permit
	salt, saltNonce [32]byte
}

func readAuthCapture(payload object) proof {
	p := &authCapture{salt: payload.word("salt")}
	if payload.has("saltNonce") {
		p.saltNonce = payload.word("saltNonce")
	}
	if payload.has("permit2Authorization") {
		p.permit = readPermit(payload.object("permit2Authorization"), payload.hex("signature"))
	} else {
		p.authorization = readAuthorization(payload)
	}
	return p
}

func (p *authCapture) verify(ctx context.Context, c *claim, t *Terms) error {
	h, err := c.offer.hold()
	if err != nil {
		return err
	}
	var expiry *uint256.Int
	if p.permit != nil {
		expiry, err = &p.permit.deadline, p.permit.check(ctx, c, t, h.escrow.Permit2Collector, eip712.PlainPermit)
	} else {
		expiry, err = &p.authorization.validBefore, p.authorization.checkCollection(ctx, c, t, h.escrow.EIP3009Collector)
	}
	if err != nil {
		return err
	}
	// The payer's place is left empty, since the transfer's own signature proves it.
	info := eip712.PaymentInfo.Hash(eip712.Address(h.operator), eip712.Word{}, eip712.Address(h.receiver), eip712.Address(c.token.contract),
		t.Amount.Bytes32(), expiry.Bytes32(), h.captureDeadline.Bytes32(), h.refundDeadline.Bytes32(),
		h.minFee.Bytes32(), h.maxFee.Bytes32(), eip712.Address(h.feeRecipient), p.salt)
	if t.Nonce != eip712.HashWords(eip712.Uint64(c.token.chainID), eip712.Address(h.escrow.Address), info) {
		return mismatch("The signed nonce commits to another payee, fee or deadline than the payment's accepted terms.")
	}
	if bound := cmp.Or(h.authorizer, h.policy) != (common.Address{}); bound &&
		p.salt != eip712.SaltBinding.Hash(eip712.Address(h.authorizer), eip712.Address(h.policy), p.saltNonce) {
		return mismatch("The signed salt commits to another receiverAuthorizer or policy than the payment's accepted terms.")
	}
	h.parties(t)
	return nil
}
