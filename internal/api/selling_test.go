package api_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/selling"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func decode(t *testing.T, text string) raw {
	t.Helper()
	decoded, err := base64.StdEncoding.DecodeString(text)
	apitest.Must(t, err)
	return decoded
}

func signatureIn(t *testing.T, payment string) string {
	t.Helper()
	var parts struct{ Payload struct{ Signature string } }
	apitest.Must(t, json.Unmarshal(decode(t, payment), &parts))
	return parts.Payload.Signature[2:]
}

// signed is a new payment of the fee, as a header's name and value.
func signed(wallet *x402test.Wallet) []string {
	name, value := wallet.Pay(apitest.Fee)
	return []string{name, value}
}

func TestUnpaidCallGetsAChallengeForEveryNetwork(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	answer := d.Authorize("", nil).Expect(http.StatusPaymentRequired, "PAYMENT_REQUIRED")
	if header := decode(t, answer.Header.Get("Payment-Required")); string(header)+"\n" != answer.Body {
		t.Errorf("the header has %s and the body %s", header, answer.Body)
	}
	challenge, err := x402.ReadChallenge(answer.Header, nil)
	apitest.Must(t, err)
	var offers []string
	for _, offer := range challenge.Offers {
		offers = append(offers, fmt.Sprint(offer.Network, " ", offer.Amount, " ", offer.PayTo))
	}
	if want := "[eip155:84532 10000 " + apitest.Operator + " eip155:8453 10000 " + apitest.Operator + "]"; fmt.Sprint(offers) != want || challenge.Resource != d.URL+"/v1/authorize" {
		t.Errorf("got %v for %s", offers, challenge.Resource)
	}
	var unpaid, listed, found struct{ Accepts, Resources raw }
	answer.Read(&unpaid)
	d.Get("/v1/price", "").Read(&listed)
	d.Get("/.well-known/x402", "").Read(&found)
	if string(listed.Accepts) != string(unpaid.Accepts) || string(found.Resources) != `["`+challenge.Resource+`"]` || len(d.Entries()) > 0 {
		t.Errorf("the price list has %s, and discovery %s", listed.Accepts, found.Resources)
	}
}

func TestPaymentIsTakenWhereverItComes(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	onBase, v1 := apitest.Fee, apitest.Fee
	onBase.Network, v1.Version = "base", 1
	cashed := 0
	for _, listing := range []x402test.Listing{apitest.Fee, onBase, v1} {
		for _, send := range []func(name, value string) apitest.Answer{
			func(name, value string) apitest.Answer { return d.Authorize("", nil, name, value) },
			func(_, value string) apitest.Answer { return d.Authorize("", args{"payment": value}) },
			func(_, value string) apitest.Answer { return d.Authorize("", args{"payment": decode(t, value)}) },
			func(name, value string) apitest.Answer {
				return d.Authorize("", args{"payment": decode(t, value)}, name, value)
			},
		} {
			name, value := wallet.Pay(listing)
			answer := send(name, value)
			made := answer.Decision(allowed)
			var receipt api.Receipt
			apitest.Must(t, json.Unmarshal(decode(t, answer.Header.Get("Payment-Response")), &receipt))
			if fee := made.Payment; fee.Amount != "10000" || fee.Transaction == "" || receipt != (api.Receipt{Success: true, Transaction: fee.Transaction, Network: fee.Network}) {
				t.Errorf("the fee is %+v and the receipt %+v", fee, receipt)
			}
			entry := d.Entries()[cashed]
			if *entry.Payment != *made.Payment || entry.Agent != "wallet:"+wallet.Address() || made.TaskContext != "request-supplied" || strings.Contains(entry.Line, signatureIn(t, value)) {
				t.Errorf("recorded: %s", entry.Line)
			}
			cashed++
			d.ExpectCashed(cashed)
		}
	}
}

func TestPaymentOnOtherTermsNeverReachesTheFacilitator(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	d.OnVerify(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("the facilitator was asked") })
	paid := func(listing x402test.Listing) string {
		_, value := wallet.Pay(listing)
		return value
	}
	_, expired := wallet.PayWith(apitest.Fee, [32]byte{1}, time.Now().Add(-time.Minute))
	raised := strings.ReplaceAll(string(decode(t, paid(x402test.Listing{PayTo: apitest.Operator, Amount: "10001"}))), `"10001"`, `"10000"`)
	for payment, want := range map[string]string{
		paid(x402test.Listing{PayTo: apitest.Operator, Amount: "9999"}):                      "TERMS_MISMATCH",
		paid(x402test.Listing{PayTo: apitest.Operator, Amount: "10001"}):                     "TERMS_MISMATCH",
		paid(x402test.Listing{PayTo: elsewhere, Amount: "10000"}):                            "TERMS_MISMATCH",
		paid(x402test.Listing{PayTo: apitest.Operator, Amount: "10000", Network: "polygon"}): "TERMS_MISMATCH",
		paid(x402test.Listing{PayTo: apitest.Operator, Amount: "10000", Asset: elsewhere}):   "ASSET_UNKNOWN",
		raised: "SIGNATURE_INVALID", expired: "PAYMENT_INVALID", "not a payment": "PAYMENT_MALFORMED", "{}": "PAYMENT_MALFORMED",
	} {
		d.Authorize("", args{"payment": payment}).Expect(http.StatusPaymentRequired, want)
	}
	d.Authorize("", args{"payment": paid(apitest.Fee)}, signed(wallet)...).Expect(http.StatusPaymentRequired, "PAYMENT_MALFORMED")
	if len(d.Entries()) > 0 {
		t.Error("a decision was made")
	}
}

func TestOnePaymentBuysOneDecision(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	doors, payment := []*apitest.Door{d, d.Replica()}, signed(x402test.NewWallet())
	answers := together(16, func(i int) apitest.Answer { return doors[i%2].Authorize("", nil, payment...) })
	repriced := d.Replica(func(_ *config.Config, price *selling.Price) { price.Amount = apitest.Dollars("0.02") })
	d.Skip(time.Hour)
	for _, answer := range append(answers, d.Authorize("", args{"payment": payment[1]}), repriced.Authorize("", nil, payment...)) {
		if answer.Expect(http.StatusOK, allowed).Body != answers[0].Body {
			t.Fatalf("two answers differ:\n%s%s", answer.Body, answers[0].Body)
		}
	}
	d.Authorize("", giftCard, payment...).Expect(http.StatusConflict, "PAYMENT_REUSED")
	if d.ExpectCashed(1); len(d.Entries()) != 1 {
		t.Errorf("%d decisions were made", len(d.Entries()))
	}
}

func TestOneOfSeveralRequestsWinsAPayment(t *testing.T) {
	t.Parallel()
	d, payment := apitest.Priced(t), signed(x402test.NewWallet())
	codes := map[string]int{}
	for _, answer := range together(16, func(i int) apitest.Answer { return d.Authorize("", args{"amount": i + 1}, payment...) }) {
		codes[answer.Code()]++
	}
	if d.ExpectCashed(1); codes[allowed] != 1 || codes["PAYMENT_REUSED"] != 15 || len(d.Entries()) != 1 {
		t.Errorf("got %v", codes)
	}
}

func TestEachPaymentForTheSameRequestBuysItsOwnDecision(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	entries := map[uint64]bool{}
	for _, answer := range together(6, func(int) apitest.Answer { return d.Authorize("", nil, signed(wallet)...) }) {
		entries[answer.Decision(allowed).Audit.Sequence] = true
	}
	if d.ExpectCashed(6); len(entries) != 6 {
		t.Errorf("six payments bought %d decisions", len(entries))
	}
}

func TestIdempotencyKeySparesAWalletASecondFee(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	keyed := func(wallet *x402test.Wallet, changes args) apitest.Answer {
		return d.Authorize("", changes, append(signed(wallet), "Idempotency-Key", "k")...)
	}
	if first, second := keyed(wallet, nil).Expect(http.StatusOK, allowed), keyed(wallet, nil); first.Body != second.Body {
		t.Errorf("two answers differ:\n%s%s", first.Body, second.Body)
	}
	commits := d.Disk.Commits.Load()
	if keyed(wallet, nil).Decision(allowed); d.Disk.Commits.Load() != commits {
		t.Error("a payment that was never verified or cashed got a record")
	}
	keyed(wallet, giftCard).Expect(http.StatusConflict, "IDEMPOTENCY_KEY_REUSED")
	d.ExpectCashed(1)
	keyed(x402test.NewWallet(), nil).Decision(allowed)
	d.ExpectCashed(2)
}

func TestStrangersAreLimitedPerWalletAndTouchNothingElse(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t, func(c *config.Config, price *selling.Price) {
		c.Limits.Daily, price.Limits.Daily = apitest.Dollars("2"), apitest.Dollars("150")
		c.Services[0].Category = "retail"
	})
	wallet := x402test.NewWallet()
	buy := func(changes args) apitest.Answer { return d.Authorize("", changes, signed(wallet)...) }
	if made := buy(args{"amount": 100, "agent_id": "researcher", "task_id": "q4-deck"}).Decision(allowed); made.Remaining.Task != nil || made.Remaining.Daily.String() != "50.00" {
		t.Errorf("the wallet was shown %+v", made.Remaining)
	}
	buy(args{"amount": 101}).Decision("TRANSACTION_CAP_EXCEEDED")
	buy(args{"amount": 51}).Decision("DAILY_CAP_EXCEEDED")
	d.Authorize("", args{"amount": 51}, signed(x402test.NewWallet())...).Decision(allowed)
	if made := buy(args{"service_category": ""}).Decision("SERVICE_CATEGORY_UNKNOWN"); made.Decision != "DENY" || made.ApprovalID != "" || strings.Contains(made.Reason, "human") {
		t.Errorf("a stranger got %+v", made)
	}
	d.ExpectLeft(apitest.Bound, "5")
	d.ExpectLeft(apitest.Unbound, "2")
	for _, op := range d.Operations() {
		if method, path, _ := strings.Cut(op.Route, " "); !op.Public && !op.Sold {
			d.Send(method, path, "", "", signed(wallet)...).Expect(http.StatusUnauthorized, "UNAUTHORIZED")
		}
	}
	d.ExpectCashed(5)
}

func TestAgentWithATokenDoesNotPay(t *testing.T) {
	t.Parallel()
	d, payment := apitest.Priced(t), signed(x402test.NewWallet())
	d.Authorize(apitest.Bound, args{"payment": "not a payment"}).Decision(allowed)
	if made := d.Authorize(apitest.Bound, nil, payment...).Decision(allowed); made.Payment != nil {
		t.Errorf("the agent paid %+v", made.Payment)
	}
	d.Authorize("revoked-or-mistyped", nil, payment...).Expect(http.StatusUnauthorized, "UNAUTHORIZED")
	d.ExpectCashed(0)
}
