package x402

import (
	"context"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/x402/internal/contract"
	"github.com/safe4-proxy/safe4/x402/internal/eip712"
)

// Channel is the state that a batch-settlement payment asks for, in atomic units.
type Channel struct {
	// ID is empty for an offer.
	ID string
	// Deposit is what this payment puts into the channel: zero for a bare voucher.
	// For an offer it is what a standard client deposits if it has no funded channel.
	Deposit uint256.Int
	// Total is all that the seller may claim from the channel so far. It can exceed
	// Deposit, and it stays good against later deposits.
	Total uint256.Int
	// Price is the offer's price for this one request. It is not signed.
	Price uint256.Int
	// Refund marks a request to return the unspent balance. Its voucher is as live as any other.
	Refund bool
}

func quoteBatch(o *Offer, t *Terms) (err error) {
	const defaultDepositPrices = 5
	price := t.Amount
	deposit, announced := decimal(o.extra.minDeposit)
	if !announced || deposit.Lt(&price) {
		if _, overflow := deposit.MulOverflow(&price, uint256.NewInt(defaultDepositPrices)); overflow {
			deposit.SetAllOne()
		}
	}
	t.Amount, t.Channel = deposit, &Channel{Deposit: deposit, Total: price, Price: price}
	if t.Method, err = o.transferMethod(); err != nil {
		return err
	}
	return o.delegate(t, "receiverAuthorizer", o.extra.receiverAuthorizer)
}

// channelPayment is a voucher, with or without a deposit.
type channelPayment struct {
	payer, payerAuthorizer, receiver, receiverAuthorizer, token common.Address
	withdrawDelay, total                                        uint256.Int
	salt, id                                                    [32]byte
	signature                                                   []byte
	refund                                                      bool

	// A deposit has one of these.
	authorization *authorization
	permit        *permit
}

func readBatch(payload object) proof {
	config, voucher := payload.object("channelConfig"), payload.object("voucher")
	p := &channelPayment{
		payer: config.address("payer"), payerAuthorizer: config.address("payerAuthorizer"),
		receiver: config.address("receiver"), receiverAuthorizer: config.address("receiverAuthorizer"),
		token: config.address("token"), withdrawDelay: config.integer("withdrawDelay"), salt: config.word("salt"),
		id: voucher.word("channelId"), total: voucher.amount("maxClaimableAmount"), signature: voucher.hex("signature"),
	}
	switch kind := string(payload.string("type")); {
	case kind == "deposit":
		p.readDeposit(payload.object("deposit"))
	case kind != "voucher" && kind != "refund":
		payload.fail(unsupported("The batch-settlement type %s is not supported: only deposit, voucher and refund are.", quoted(kind)))
	case payload.has("deposit"):
		payload.faultf("deposit", "does not belong to a "+kind)
	default:
		p.refund = kind == "refund"
	}
	return p
}

func (p *channelPayment) readDeposit(deposit object) {
	amount, methods := deposit.amount("amount"), deposit.object("authorization")
	if requireAtMostOne(methods, "erc3009Authorization", "permit2Authorization") != "permit2Authorization" {
		// The rest of the signed message is implied.
		o := methods.object("erc3009Authorization")
		p.authorization = &authorization{
			from: p.payer, to: contract.Batch.EIP3009Collector, value: amount,
			validAfter: o.integer("validAfter"), validBefore: o.integer("validBefore"),
			nonce: eip712.HashWords(p.id, o.word("salt")), signature: o.hex("signature"),
		}
		return
	}
	o := methods.object("permit2Authorization")
	p.permit = readPermit(o, o.hex("signature"))
	if p.permit.from != p.payer || p.permit.amount != amount || o.object("witness").word("channelId") != p.id {
		deposit.fail(mismatch("The deposit's permit is for another payer, amount or channel than the deposit says."))
	}
}

func (p *channelPayment) verify(ctx context.Context, c *claim, t *Terms) error {
	domain := c.token.batchDomain
	// Only the channel's id is signed, so recomputing it is what proves the parties and the token.
	if p.id != domain.Digest(eip712.ChannelConfig.Hash(eip712.Address(p.payer), eip712.Address(p.payerAuthorizer),
		eip712.Address(p.receiver), eip712.Address(p.receiverAuthorizer), eip712.Address(p.token), p.withdrawDelay.Bytes32(), p.salt)) {
		return mismatch("The voucher is for another channel than the payment describes.")
	}
	voucher := domain.Digest(eip712.Voucher.Hash(p.id, p.total.Bytes32()))
	if err := p.checkVoucher(ctx, c, voucher); err != nil {
		return err
	}
	price, _ := decimal(c.offer.Amount) // Verify has checked it
	t.Channel = &Channel{ID: encodeHex(p.id[:]), Total: p.total, Price: price, Refund: p.refund}
	t.Payees, t.Delegates = []string{canonical(p.receiver)}, []string{canonical(p.receiverAuthorizer)}

	var err error
	switch {
	case p.authorization != nil:
		err = p.authorization.checkCollection(ctx, c, t, contract.Batch.EIP3009Collector)
	case p.permit != nil:
		err = p.permit.check(ctx, c, t, contract.Batch.Permit2Collector, eip712.DepositPermit, eip712.DepositWitness.Hash(p.id))
	default:
		t.Method, t.Payer, t.Amount, t.Via = MethodVoucher, canonical(p.payer), p.total, canonical(contract.Batch.Address)
		t.Identity, t.Digest = c.identity(MethodVoucher, t.Channel.ID, p.total.Dec()), voucher
		return nil
	}
	// The same deposit beside a larger voucher is other terms.
	t.Channel.Deposit, t.Digest = t.Amount, eip712.HashWords(t.Digest, voucher)
	return err
}

func (p *channelPayment) checkVoucher(ctx context.Context, c *claim, digest [32]byte) error {
	if p.payerAuthorizer == (common.Address{}) {
		if err := c.checkSignature(ctx, p.payer, digest, p.signature); err != nil {
			return err
		}
	} else if !signedByKey(p.payerAuthorizer, digest, p.signature) {
		return notSignedBy(canonical(p.payerAuthorizer))
	}
	return c.checkAsset(canonical(p.token))
}
