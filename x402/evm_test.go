package x402

import (
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
)

func TestValidSignatureForAnotherContractIsRefused(t *testing.T) {
	const witnessed, deposit = "PermitWitnessTransferFrom", "payload.deposit.authorization.permit2Authorization"
	for _, c := range []struct{ fixture, primaryType, message, field, signature string }{
		{"v2-exact-permit2", witnessed, "payload.permit2Authorization", "spender", "payload.signature"},
		{"v2-upto", witnessed, "payload.permit2Authorization", "spender", "payload.signature"},
		{"v2-auth-capture-permit2", "PermitTransferFrom", "payload.permit2Authorization", "spender", "payload.signature"},
		{"v2-auth-capture-eip3009", "ReceiveWithAuthorization", "payload.authorization", "to", "payload.signature"},
		{"v2-batch-deposit-permit2", witnessed, deposit, "spender", deposit + ".signature"},
	} {
		f := load(c.fixture)
		payment := f.tree().with(c.message+"."+c.field, stranger).with(c.signature, f.resign(c.primaryType, setFields(tree{c.field: stranger})))
		_, err := verifyJSON(t, reader, payment.json(), nil)
		requireRefusal(t, err, decision.TermsMismatch, "the scheme's contract")
	}
}

func TestPaymentCannotClaimACheaperAsset(t *testing.T) {
	cheap := must(NewReader([]Asset{{Network: "base-sepolia", Address: stranger, Decimals: 18, USD: decision.MustMoney("1")}}))
	for _, name := range []string{"v2-exact-circle-gateway", "v2-exact-permit2", "v2-batch-voucher"} {
		_, err := verifyJSON(t, cheap, load(name).tree().with("accepted.asset", stranger).json(), nil)
		requireRefusal(t, err, decision.TermsMismatch, "asset")
	}
	offer := load("v2-exact-circle-gateway").challenge().Offers[0]
	offer.Asset = stranger
	_, err := cheap.Quote(offer, time.Now())
	requireRefusal(t, err, decision.TermsMismatch, "moves USDC")
}

func TestGatewayQuoteHasItsMinimumLife(t *testing.T) {
	offer, now := load("v2-exact-circle-gateway").challenge().Offers[0], time.Unix(1e9, 0)
	offer.timeout = "60"
	if terms := must(reader.Quote(offer, now)); terms.Expiry.Sub(now) != terms.MinValidity() || terms.MinValidity() < 7*24*time.Hour {
		t.Errorf("%+v", terms)
	}
}

func TestWhoeverCanTakeAFeeIsAPayee(t *testing.T) {
	f := load("v2-auth-capture-eip3009")
	payee, operator := strings.ToLower(f.Expected.Payee), strings.ToLower(f.Expected.Escrow.Operator)
	signed := must(reader.Verify(t.Context(), f.find(), nil))
	for _, c := range []struct {
		recipient, maxFee string
		want              []string
	}{
		{stranger, "100", []string{payee, stranger}},
		{stranger, "0", []string{payee}},
		{payee, "100", []string{payee}},
		{canonical(common.Address{}), "100", []string{payee, operator}},
	} {
		challenge := f.challenge()
		challenge.Offers[0].extra.feeRecipient, challenge.Offers[0].extra.maxFee = c.recipient, c.maxFee
		if got := must(reader.Quote(challenge.Offers[0], time.Now())).Payees; !slices.Equal(got, c.want) {
			t.Errorf("%+v: %v", c, got)
		}
		if _, err := challenge.Match(signed); (err == nil) != slices.Equal(c.want, signed.Payees) {
			t.Errorf("%+v: match gave %v", c, err)
		}
	}
}

func TestDepositShowsAVoucherLargerThanItself(t *testing.T) {
	f := load("v2-batch-deposit")
	first := must(reader.Verify(t.Context(), f.find(), nil))
	second := must(verifyJSON(t, reader, f.tree().with("payload.voucher.maxClaimableAmount", "900000").
		with("payload.voucher.signature", f.resign("Voucher", setFields(tree{"maxClaimableAmount": "900000"}))).json(), nil))
	if second.Channel.Total.Dec() != "900000" || second.Amount != first.Amount || second.Identity != first.Identity || second.Digest == first.Digest {
		t.Errorf("%+v", second)
	}
}

func TestDefaultDepositIsFivePrices(t *testing.T) {
	offer := load("v2-batch-deposit").challenge().Offers[0]
	for _, offer.extra.minDeposit = range []string{"", "9999", "ten"} {
		if terms := must(reader.Quote(offer, time.Now())); terms.Amount.Dec() != "50000" || terms.Channel.Price.Dec() != "10000" {
			t.Errorf("minDeposit %q: %+v", offer.extra.minDeposit, terms)
		}
	}
}

func TestPermitSignedForAnotherSpenderIsRefused(t *testing.T) {
	f := load("v2-exact-permit2-eip2612")
	signature := f.resign("Permit", setFields(tree{"spender": stranger}))
	extensions := f.tree().with("extensions."+AllowanceByPermit+".info.signature", signature)["extensions"]
	for name, words := range map[string]string{
		f.Name: "not signed for what it says", plain: "not signed", "v2-batch-voucher": "not signed", "v2-exact-solana": "EVM chain",
	} {
		_, err := verifyJSON(t, reader, load(name).tree().with("extensions", extensions).json(), nil)
		requireRefusal(t, err, decision.AllowanceNotAllowed, words)
	}
}

func TestSponsoredTransactionMayOnlyApprovePermit2(t *testing.T) {
	f := load("v2-exact-permit2-erc20-approval")
	token, other, chain := common.HexToAddress(f.Expected.Asset), common.HexToAddress(stranger), big.NewInt(84532)
	approval := slices.Concat(approvePermit2, make([]byte, 32))
	edited := func(edit func(*types.DynamicFeeTx)) *types.Transaction {
		tx := &types.DynamicFeeTx{ChainID: chain, To: &token, Gas: 70000, GasFeeCap: big.NewInt(1e9), Data: slices.Clone(approval)}
		edit(tx)
		return types.MustSignNewTx(payerKey, types.LatestSignerForChainID(tx.ChainID), tx)
	}
	legacy, signer := &types.LegacyTx{To: &token, Gas: 70000, GasPrice: big.NewInt(1e9), Data: approval}, types.LatestSignerForChainID(chain)
	verify := func(tx *types.Transaction) error {
		path := "extensions." + AllowanceByTransaction + ".info.signedTransaction"
		_, err := verifyJSON(t, reader, f.tree().with(path, hexutil.Encode(must(tx.MarshalBinary()))).json(), nil)
		return err
	}
	if err := verify(types.MustSignNewTx(payerKey, signer, legacy)); err != nil {
		t.Error(err)
	}
	for words, tx := range map[string]*types.Transaction{
		"valid on another":    edited(func(tx *types.DynamicFeeTx) { tx.ChainID = big.NewInt(1) }),
		"another chain":       types.MustSignNewTx(payerKey, types.HomesteadSigner{}, legacy),
		"calls another":       edited(func(tx *types.DynamicFeeTx) { tx.To = &other }),
		"another contract":    edited(func(tx *types.DynamicFeeTx) { tx.To = nil }),
		"does something else": edited(func(tx *types.DynamicFeeTx) { tx.Data[35]++ }),
		"else than approve":   edited(func(tx *types.DynamicFeeTx) { tx.Data = append(tx.Data, 0) }),
		"own coin":            edited(func(tx *types.DynamicFeeTx) { tx.Value = big.NewInt(1) }),
		"on gas":              edited(func(tx *types.DynamicFeeTx) { tx.GasFeeCap = big.NewInt(1e12) }),
		"not signed by":       types.MustSignNewTx(must(crypto.GenerateKey()), signer, legacy),
		"not a plain": types.MustSignNewTx(payerKey, signer, &types.SetCodeTx{
			ChainID: uint256.MustFromBig(chain), To: token, Data: approval, AuthList: []types.SetCodeAuthorization{{Address: other}},
		}),
	} {
		requireRefusal(t, verify(tx), decision.AllowanceNotAllowed, words)
	}
}
