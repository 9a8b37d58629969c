package x402

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
)

func (f *fixture) find() *Payment {
	if f.Transport == "mcp" {
		return must(ReadBody([]byte(f.Payment.Message))).Payment
	}
	return must(FindPayment(http.Header{f.Payment.Header: {f.Payment.Value}}))
}

func TestFixturesGiveTheirExpectedReading(t *testing.T) {
	if len(fixtures()) != 37 {
		t.Fatalf("found %d fixtures", len(fixtures()))
	}
	for _, f := range fixtures() {
		t.Run(f.Name, func(t *testing.T) {
			r := reader
			if f.smartWallet() {
				r = readerWithChain(answering(1, 84532))
			}
			challenge := f.challenge()
			terms, err := r.Verify(t.Context(), f.find(), challenge)
			if err != nil {
				t.Fatal(err)
			}
			f.checkTerms(t, terms)
			offer, err := challenge.Match(terms)
			if err != nil {
				t.Fatal(err)
			}
			quoted, err := r.Quote(offer, time.Unix(f.MadeAt, 0))
			if err != nil || !slices.Equal(quoted.Payees, terms.Payees) || quoted.Asset != terms.Asset || quoted.Identity != "" {
				t.Fatalf("quote %+v, error %v", quoted, err)
			}
			if terms.Method != MethodVoucher && (quoted.Amount != terms.Amount || quoted.Method != terms.Method ||
				quoted.Expiry.Sub(terms.Expiry).Abs() > 2*time.Second) {
				t.Errorf("quoted %+v\nsigned %+v", quoted, terms)
			}
		})
	}
}

func (f *fixture) checkTerms(t *testing.T, terms Terms) {
	want := f.Expected
	address := func(text string) string {
		if strings.HasPrefix(text, "0x") {
			return strings.ToLower(text)
		}
		return text
	}
	equal := func(field string, got, want any) {
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %v, want %v", field, got, want)
		}
	}
	equal("kind", []any{terms.Version, terms.Scheme, terms.Method}, []any{want.Version, want.Scheme, want.Method})
	equal("asset", []string{string(terms.Asset.Network), terms.Asset.Address}, []string{want.Network, address(want.Asset)})
	equal("payer", terms.Payer, address(want.Payer))
	equal("amount", terms.Amount.Dec(), want.MaxAmount)
	equal("expiry", max(terms.Expiry.Unix(), 0), want.Expiry)
	equal("has expiry", !terms.Expiry.IsZero(), want.Expiry != 0)
	payees := []string{address(want.Payee)}
	if want.Escrow != nil {
		payees = append(payees, address(want.Escrow.FeeRecipient))
	}
	equal("payees", terms.Payees, payees)
	if delegate := want.Facilitator; delegate != "" {
		equal("delegates", terms.Delegates, []string{address(delegate)})
	}
	if via := cmp.Or(want.Spender, want.VerifyingContract, want.Solana.DestinationTokenAccount, want.Solana.ChannelID); via != "" {
		equal("via", terms.Via, address(via))
	}
	switch terms.Method {
	case MethodEIP3009, MethodGateway:
		equal("nonce", hexutil.Encode(terms.Nonce[:]), want.Nonce)
	case MethodPermit2:
		equal("nonce", new(uint256.Int).SetBytes(terms.Nonce[:]).Dec(), want.Nonce)
	case MethodSPLTransfer, MethodSolanaChannel:
		equal("nonce", base64.StdEncoding.EncodeToString(terms.Nonce[:]), want.Nonce)
	}
	equal("has allowance", len(terms.Allowances) == 1, want.ExtraAllowance != nil)
	for _, a := range terms.Allowances {
		equal("allowance", a.Amount.Dec(), want.ExtraAllowance.Amount)
	}
	equal("has channel", terms.Channel != nil, want.Channel != nil)
	if c, w := terms.Channel, want.Channel; c != nil {
		equal("channel", []any{c.ID, c.Deposit.Dec(), c.Total.Dec(), c.Price.Dec(), c.Refund},
			[]any{w.ID, w.DepositAmount, w.CumulativeAmount, w.RequestPrice, w.Type == "refund"})
	}
}

func TestDifferentPaymentsHaveDifferentIdentities(t *testing.T) {
	seen := map[string]Terms{}
	for _, f := range fixtures() {
		if f.smartWallet() {
			continue
		}
		terms := must(reader.Verify(t.Context(), f.find(), f.challenge()))
		// The refund repeats the voucher before it.
		if other, repeated := seen[terms.Identity]; terms.Identity == "" || (repeated && (terms.Method != MethodVoucher || other.Digest != terms.Digest)) {
			t.Errorf("%s has identity %q", f.Name, terms.Identity)
		}
		seen[terms.Identity] = terms
	}
}

// leaves lists the paths of the scalars under a path.
func leaves(value any, path string) (paths []string) {
	node, isObject := value.(map[string]any)
	if !isObject {
		return []string{path}
	}
	for key, child := range node {
		paths = append(paths, leaves(child, path+"."+key)...)
	}
	return paths
}

// altered changes a value a little, and keeps its form.
func altered(value any) any {
	text, isText := value.(string)
	if !isText {
		return value.(float64) + 1
	}
	changed := []byte(text)
	if at := len(changed) * 2 / 3; changed[at] == '2' {
		changed[at] = '3'
	} else {
		changed[at] = '2'
	}
	return string(changed)
}

func TestChangingAnySignedFieldIsCaught(t *testing.T) {
	// Solana's upto payload repeats or adds these outside the transaction, and the program reads none of them.
	unsigned := []string{"payload.expiresAt", "payload.validAfter", "payload.nonce", "payload.openSlot"}
	for _, f := range fixtures() {
		if f.smartWallet() {
			continue
		}
		original := f.tree()
		paths := leaves(original["payload"], "payload")
		if f.Expected.Version == 2 {
			paths = append(paths, "accepted.network", "accepted.asset", "accepted.payTo", "accepted.scheme")
			if f.Expected.Channel == nil { // a voucher signs a total, not this request's price
				paths = append(paths, "accepted.amount")
			}
		}
		if f.Expected.Escrow != nil {
			for _, key := range strings.Fields("captureAuthorizer feeRecipient minFeeBps maxFeeBps captureDeadline refundDeadline receiverAuthorizer authCaptureEscrow") {
				paths = append(paths, "accepted.extra."+key)
			}
		}
		if f.Name == "v2-exact-permit2-eip2612" {
			for _, key := range strings.Fields("from asset spender amount nonce deadline signature") {
				paths = append(paths, "extensions."+AllowanceByPermit+".info."+key)
			}
		}
		for _, path := range paths {
			if slices.Contains(unsigned, path) {
				continue
			}
			t.Run(f.Name+"/"+path, func(t *testing.T) {
				_, err := verifyJSON(t, reader, f.tree().with(path, altered(original.get(path))).json(), f.challenge())
				requireRefusal(t, err, "", "")
			})
		}
	}
}

// Each recorded difference is applied to a really signed payment, since an unsigned one is refused whatever its reading.
func TestParserDifferencesAreRefusedOrReadAsBothSDKsDo(t *testing.T) {
	type sdkReading struct{ Rejected, AcceptedAmount, ValueAsInteger string }
	var file struct {
		Cases []struct {
			Name, JSON, Header string
			TS, Go             sdkReading
		}
	}
	check(json.Unmarshal(must(os.ReadFile("testdata/behaviour/parser-differences.json")), &file))
	f := load(plain)
	realValues := func(amount string) *strings.Replacer {
		signature := f.resign("TransferWithAuthorization", func(d *apitypes.TypedData) {
			d.Message["value"], d.Message["validBefore"], d.Message["nonce"] = amount, "9", hexutil.Encode(make([]byte, 32))
		})
		return strings.NewReplacer(`"0xA"`, quote(f.Expected.Asset), `"0xB"`, quote(f.Expected.Payee),
			`"0xC"`, quote(f.Expected.Payer), `"0x00"`, quote(signature))
	}
	passed := 0
	for _, c := range file.Cases {
		if _, err := FindPayment(http.Header{"Payment-Signature": {c.Header}}); err == nil {
			t.Errorf("%s: placeholder addresses were accepted", c.Name)
		}
		if c.JSON == "" {
			continue // a form of base64: see TestPaymentHeaderForms
		}
		for _, amount := range []string{"1", "999"} {
			text := realValues(amount).Replace(c.JSON)
			if strings.HasPrefix(c.Name, "value ") {
				text = strings.Replace(text, `"amount":"1"`, fmt.Sprintf(`"amount":%q`, amount), 1)
			}
			terms, err := verifyJSON(t, reader, []byte(text), nil)
			if err != nil {
				requireRefusal(t, err, "", "")
				continue
			}
			passed++
			for _, sdk := range []sdkReading{c.TS, c.Go} {
				if sdk.Rejected == "" && sdk.ValueAsInteger != terms.Amount.Dec() {
					t.Errorf("%s: read as %s, but an SDK reads %+v", c.Name, terms.Amount.Dec(), sdk)
				}
			}
			if strings.Contains(c.Name, "duplicate") || strings.Contains(c.Name, " then ") || strings.Contains(c.Name, "key") {
				t.Errorf("%s was accepted", c.Name)
			}
		}
	}
	if passed < 3 {
		t.Errorf("only %d cases were read, so the harness signs wrongly", passed)
	}
}

func TestFixtureSettlements(t *testing.T) {
	for name, want := range map[string]Settlement{
		plain:                        {Success: true, Transaction: "0x" + strings.Repeat("ab", 32)},
		"v1-exact-evm":               {Success: true, Transaction: "0x" + strings.Repeat("ab", 32)},
		"v2-fail-settlement-pending": {ErrorReason: "settlement_pending"},
	} {
		got, ok := ReadSettlement(load(name).Response.header())
		if want.Transaction == "" {
			got.Transaction = ""
		}
		if !ok || got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if got, _ := ReadSettlement(load("v2-upto").Response.header()); got.Amount == "" {
		t.Error("upto's amount was not read")
	}
	if _, ok := ReadSettlement(load("v2-fail-handler-500").Response.header()); ok {
		t.Error("found a settlement in a plain 500")
	}
	signature := load(plain).tree().get("payload.signature").(string)
	echo := fmt.Sprintf(`{"success":false,"transaction":%q,"amount":%[1]q,"errorReason":"bad %[1]s"}`, signature)
	if got, ok := ReadSettlement(http.Header{"Payment-Response": {encode(echo)}}); !ok || got != (Settlement{ErrorReason: "bad …"}) {
		t.Errorf("an echoed signature gave %+v", got)
	}
}

func TestSmartWalletNeedsAnRPC(t *testing.T) {
	for _, name := range []string{"v2-exact-smart-wallet-erc1271", "v2-exact-smart-wallet-erc6492"} {
		_, err := reader.Verify(t.Context(), load(name).find(), nil)
		requireRefusal(t, err, decision.SignatureUnverifiable, "rpc option for eip155:84532")
	}
}
