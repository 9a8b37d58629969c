package x402

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"

	"github.com/safe4-proxy/safe4/decision"
)

func TestPaymentHeaderForms(t *testing.T) {
	f := load(plain)
	text := string(f.tree().with("resource.description", "???>>>~~~ é").json())
	value, other := encode(text), load("v2-upto").Payment.Value
	for name, h := range map[string]http.Header{
		"url-safe and unpadded": {"Payment-Signature": {base64.RawURLEncoding.EncodeToString([]byte(text))}},
		"line break":            {"Payment-Signature": {value[:40] + "\n" + value[40:]}},
		"raw JSON":              {"Payment-Signature": {text}},
		"repeated":              {"Payment-Signature": {value, f.Payment.Value}},
		"comma-joined":          {"Payment-Signature": {value + ", " + value}},
		"both headers":          {"Payment-Signature": {value}, "X-Payment": {value}},
		"underscore":            {"X_PAYMENT": {value}},
		"dot":                   {"payment.signature": {value}},
		"64 KB":                 {"X-Payment": {encode(string(f.tree().with("resource.description", strings.Repeat("a", 50_000)).json()))}},
	} {
		if p, err := FindPayment(h); err != nil || !p.Same(f.find()) {
			t.Errorf("%s: %v, %v", name, p, err)
		}
	}
	for words, h := range map[string]http.Header{
		"not valid base64":       {"X-Payment": {value[:40] + " " + value[40:]}},
		"not valid JSON":         {"X-Payment": {encode(text + "{}")}},
		"not a JSON object":      {"X-Payment": {encode("[]")}},
		"not valid UTF-8":        {"X-Payment": {encode(strings.Replace(text, "é", "\xe9", 1))}},
		"two different":          {"X-Payment": {value, other}},
		"different payments":     {"X-Payment": {value + "," + other}},
		"carries two":            {"X_payment": {value}, "Payment-Signature": {other}},
		"larger than the limit":  {"X-Payment": {strings.Repeat("A", MaxPaymentBytes+1)}},
		"more than the limit of": {"X-Payment": slices.Repeat([]string{value}, 9)},
	} {
		_, err := FindPayment(h)
		requireRefusal(t, err, decision.PaymentMalformed, words)
	}
}

func TestOrdinaryRequestCostsNoAllocation(t *testing.T) {
	h := http.Header{"Accept": {"a, b"}, "Authorization": {"Bearer x"}, "X-Payments": {"1"}, "X-Payment": {""}, "Subject": {"Hello"}}
	body := chatBody(10_000)
	allocations := testing.AllocsPerRun(10, func() {
		p, err := FindPayment(h)
		b, bodyErr := ReadBody(body)
		if p != nil || err != nil || RequestRails(h) != nil || b.Payment != nil || bodyErr != nil {
			t.Error("found a payment")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestLegacyPaymentIsLatin1(t *testing.T) {
	text := strings.Replace(load("v1-exact-evm").paymentJSON(), "{", "{\"note\":\"caf\xe9\",", 1)
	if _, err := verifyJSON(t, reader, []byte(text), nil); err != nil {
		t.Error(err)
	}
}

func TestPrintingAPaymentShowsNoSignature(t *testing.T) {
	if got := fmt.Sprintf("%+v", load(plain).find()); got != "x402 exact payment on eip155:84532" {
		t.Error(got)
	}
}

func TestAmbiguousKeysAreRefused(t *testing.T) {
	text := load("v2-exact-permit2-eip2612").paymentJSON()
	for _, edit := range [][2]string{
		{`"payTo":`, `"payto":`},
		{`"payTo":`, `"pay_to":"` + stranger + `","payTo":`},
		{`"accepted":`, `"Accepted":{},"accepted":`},
		{`"scheme":`, `"ſcheme":"upto","scheme":`},
		{`"network":`, `"networ\u212a":"eip155:1","network":`},
		{`"extensions":`, `"EXTENSIONS":`},
		{`"info":`, `"Info":`},
		{`"name":`, `"Name":"x","name":`},
	} {
		_, err := ParsePayment([]byte(strings.Replace(text, edit[0], edit[1], 1)))
		requireRefusal(t, err, decision.PaymentMalformed, "another case or spelling")
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	const permitInfo = "extensions." + AllowanceByPermit + ".info."
	for _, c := range []struct {
		fixture, path string
		value         any
		code          decision.Code
		words         string
	}{
		{plain, "accepted.amount", "1", decision.TermsMismatch, "signed amount is 10000"},
		{plain, "accepted.payTo", stranger, decision.TermsMismatch, "signed payee"},
		{plain, "accepted.asset", stranger, decision.AssetUnknown, "asset option"},
		{plain, "accepted.scheme", "deferred", decision.PaymentUnsupported, `"deferred"`},
		{plain, "accepted.network", "casper:casper", decision.PaymentUnsupported, "casper"},
		{plain, "accepted.extra.assetTransferMethod", "erc7710", decision.PaymentUnsupported, "erc7710"},
		{plain, "accepted.extra.name", "USD Coin", decision.SignatureInvalid, "not made by"},
		{plain, "accepted.maxAmountRequired", "1", decision.PaymentMalformed, "differs"},
		{plain, "accepted", nil, decision.PaymentMalformed, `"accepted" is missing`},
		{plain, "network", "base", decision.PaymentMalformed, "differs"},
		{plain, "scheme", "upto", decision.PaymentMalformed, "differs"},
		{plain, "x402Version", 3, decision.PaymentUnsupported, "version"},
		{plain, "payload.authorization.value", "1", decision.SignatureInvalid, "not made by"},
		{plain, "payload.authorization.value", strings.Repeat("9", 78), decision.PaymentMalformed, "256 bits"},
		{plain, "payload.signature", "0x", decision.SignatureInvalid, "not made by"},
		{plain, "payload.transaction", "AA==", decision.PaymentMalformed, "could cash either"},
		{plain, "payload.deposit", tree{}, decision.PaymentMalformed, "does not belong"},
		{plain, "payload", tree{"permissionContext": "0x"}, decision.PaymentUnsupported, "ERC-7710"},
		{"v1-exact-evm", "network", "story", decision.AssetUnknown, "No asset"},
		{"v1-exact-evm", "network", "base", decision.SignatureInvalid, "not made by"},
		{"v1-exact-evm", "scheme", "upto", decision.PaymentUnsupported, "version 1"},
		{"v2-upto", "accepted.extra.facilitatorAddress", stranger, decision.TermsMismatch, "settling party"},
		{"v2-upto", "accepted.scheme", "exact", decision.SignatureInvalid, "not made by"},
		{"v2-exact-circle-gateway", "accepted.extra.verifyingContract", stranger, decision.PaymentUnsupported, "Circle"},
		{"v2-auth-capture-eip3009", "accepted.extra.maxFeeBps", 0, decision.TermsMismatch, "nonce commits"},
		{"v2-batch-deposit", "payload.type", "voucher", decision.PaymentMalformed, "does not belong"},
		{"v2-batch-deposit", "payload.deposit.authorization.permit2Authorization", tree{}, decision.PaymentMalformed, "could cash either"},
		{"v2-batch-refund", "payload.claims", []any{}, decision.PaymentMalformed, "could cash either"},
		{"v2-exact-solana", "accepted.extra.splits", []any{tree{}}, decision.PaymentUnsupported, "splits"},
		{"v2-exact-permit2-eip2612", permitInfo + "spender", stranger, decision.AllowanceNotAllowed, stranger},
		{"v2-exact-permit2-eip2612", permitInfo + "signedTransaction", "0x00", decision.AllowanceNotAllowed, "cannot be checked"},
	} {
		t.Run(c.fixture+"/"+c.path, func(t *testing.T) {
			_, err := verifyJSON(t, reader, load(c.fixture).tree().with(c.path, c.value).json(), nil)
			requireRefusal(t, err, c.code, c.words)
		})
	}
}

func TestEveryFormOfASignatureIsOnePayment(t *testing.T) {
	f := load(plain)
	want := must(reader.Verify(t.Context(), f.find(), nil))
	signature := hexutil.MustDecode(f.tree().get("payload.signature").(string))
	r, s, parity := signature[:32], signature[32:64], signature[64]-27
	highS := new(big.Int).Sub(crypto.S256().Params().N, new(big.Int).SetBytes(s)).FillBytes(make([]byte, 32))
	verify := func(parts ...[]byte) (Terms, error) {
		return verifyJSON(t, reader, f.tree().with("payload.signature", hexutil.Encode(slices.Concat(parts...))).json(), nil)
	}
	for name, parts := range map[string][][]byte{
		"v of 0 or 1": {r, s, {parity}}, "high s": {r, highS, {28 - parity}}, "compact": {r, {s[0] | parity<<7}, s[1:]},
	} {
		if got, err := verify(parts...); err != nil || got.Identity != want.Identity || got.Digest != want.Digest {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
	for _, v := range []byte{28 - parity, 2 + parity, 29 + parity, 37 + parity} {
		_, err := verify(r, s, []byte{v})
		requireRefusal(t, err, decision.SignatureInvalid, "")
	}
}

func TestSameNonceWithOtherTermsKeepsItsIdentity(t *testing.T) {
	f, huge := load(plain), "1"+strings.Repeat("0", 70)
	first := must(reader.Verify(t.Context(), f.find(), nil))
	signature := f.resign("TransferWithAuthorization", func(d *apitypes.TypedData) { d.Message["value"], d.Message["validBefore"] = huge, huge })
	second := must(verifyJSON(t, reader, f.tree().with("payload.signature", signature).with("accepted.amount", huge).
		with("payload.authorization.value", huge).with("payload.authorization.validBefore", huge).
		with("accepted.network", "eip155:084532").json(), nil))
	if second.Identity != first.Identity || second.Digest == first.Digest {
		t.Errorf("first %+v\nsecond %+v", first, second)
	}
	if second.Expiry.Year() != 9999 || !second.Value().Exceeds(decision.MustMoney("1"+strings.Repeat("0", 50))) {
		t.Errorf("huge numbers gave %v and %v", second.Expiry, second.Value())
	}
}

func TestV1PaymentIsProvenOnEveryEVMAsset(t *testing.T) {
	f := load("v1-exact-evm")
	for network := range reader.tokens {
		for _, asset := range reader.Assets(network) {
			if network.ChainID() == 0 {
				continue
			}
			signature := f.resign("TransferWithAuthorization", onAsset(asset))
			terms, err := verifyJSON(t, reader, f.tree().with("network", network.Name()).with("payload.signature", signature).json(), nil)
			worth := map[uint8]string{6: "0.01", 18: "0.00000000000001"}[asset.Decimals]
			if err != nil || terms.Asset != asset || terms.Value().String() != worth {
				t.Errorf("%+v: %+v, %v", asset, terms, err)
			}
		}
	}
}

func TestV1HintSuppliesTheTokensName(t *testing.T) {
	f := load("v1-exact-evm")
	text := f.tree().with("payload.signature", f.resign("TransferWithAuthorization", func(d *apitypes.TypedData) { d.Domain.Name = "Renamed" })).json()
	_, err := verifyJSON(t, reader, text, nil)
	requireRefusal(t, err, decision.SignatureInvalid, "")
	hint := must(ReadChallenge(nil, []byte(strings.Replace(f.Challenge.Body, `"USDC"`, `"Renamed"`, 1))))
	if _, err := verifyJSON(t, reader, text, hint); err != nil {
		t.Error(err)
	}
}
