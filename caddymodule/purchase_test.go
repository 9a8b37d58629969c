package caddymodule_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/decision"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestOnTaskPurchaseIsPaidAndGiftCardIsNot(t *testing.T) {
	seller := s4.NewTLSSeller(t)
	config := s4.Config{Seller: seller, Safe4: s4.Block("service "+seller.Host, "category market-data"), Task: "budget 5\ncategories market-data\ncounterparties " + seller.Host}
	eachWay(t, config, func(r *rig) {
		paid := r.Buy(r.url).Expect(200, matched)
		expectEqual(r, "HTTP/2", paid.Proto == "HTTP/2.0", r.way.HTTP2)
		expectEqual(r, "the goods", paid.Body, `{"delivered":true}`)
		r.expectPayments(1)

		card := seller.Sell("/gift-card", s4.OffTask, "0.25")
		beforeSigning := r.Buy(card).Expect(403, "PURCHASE_PURPOSE_MISMATCH").Decision()
		expectText(r, beforeSigning.Reason, "gift")
		expectEqual(r, "what remains", beforeSigning.Remaining.Task.String(), "4.75")
		// This payment's own copy of the description claims that it is on task.
		signed := r.Pay(card, r.listing).Expect(403, "PURCHASE_PURPOSE_MISMATCH").Decision()
		expectEqual(r, "payments for the card", len(seller.Payments("/gift-card")), 0)

		entries := r.server.Entries(r)
		sequence, _ := strconv.Atoi(paid.Header.Get("Safe4-Audit"))
		allowed, outcome := entries[sequence-1], entries[sequence]
		expectEqual(r, "the entry", allowed.Decision+" "+allowed.Door+" "+allowed.Facts.Payment.Payer, "ALLOW "+r.way.Port+" "+r.Wallet.Address())
		expectEqual(r, "the outcome", outcome.State+" "+outcome.PaymentID, "settled "+allowed.Facts.Payment.Identity)
		expectEqual(r, "the first refusal's stage", entries[beforeSigning.Audit.Sequence-1].Stage, "challenge")
		expectEqual(r, "the second refusal's link", entries[signed.Audit.Sequence-1].Link, signed.Audit)
		for _, entry := range entries {
			if entry.Kind == "decision" {
				expectEqual(r, "decided again", decision.Evaluate(&entry.Facts).Code, entry.ReasonCode)
			}
		}
	})
}

func TestEveryBuiltInAssetIsCountedInDollars(t *testing.T) {
	r := oneWay(t, s4.Config{Limits: "daily 1000"}, s4.Egress)
	reader, err := x402.NewReader(nil)
	s4.Must(t, err)
	bought := 0
	for _, name := range []string{"base", "base-sepolia", "polygon", "avalanche", "eip155:42161"} {
		network, err := x402.ParseNetwork(name)
		s4.Must(t, err)
		for _, asset := range reader.Assets(network) {
			r.listing.Network, r.listing.Asset, r.listing.Amount = network, asset.Address, "1"+strings.Repeat("0", int(asset.Decimals))
			r.seller.List(r.path, r.listing)
			r.Buy(r.url).Expect(200, matched)
			bought++
		}
	}
	if r.expectSpent(strconv.Itoa(bought)); bought < 5 {
		t.Errorf("only %d assets were tried", bought)
	}
}

func TestAgentsPurposeOnlyNarrows(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		card := r.seller.Sell("/item", s4.OffTask, "0.25")
		r.Get(card, paymentHeader, r.sign(), "Safe4-Purpose", s4.TaskText).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
		expectEqual(r, "status with an off-task purpose", r.Get(r.url, paymentHeader, r.sign(), "Safe4-Purpose", "casino chips for my holiday").Status, 403)
		r.Get(r.url, paymentHeader, r.sign(), "Safe4-Purpose", "competitor pricing").Expect(200, matched)
		for name := range r.lastRequest().Header {
			expectNoText(r, name, "Safe4", "Proxy-")
		}
	})
}

func TestOffersThatWouldBeRefusedAreDropped(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		for _, version := range []int{1, 2} {
			dear := r.seller.Listing(s4.OnTask, "7.77")
			dear.Version = version
			r.seller.List(r.path, dear, r.listing)
			asked := r.Get(r.url).Expect(402, "")
			challenge, err := x402.ReadChallenge(asked.Header, []byte(asked.Body))
			s4.Must(r, err)
			if len(challenge.Offers) != 1 || challenge.Offers[0].Amount != r.listing.Amount {
				r.Fatalf("v%d offers: %+v", version, challenge.Offers)
			}
			r.Buy(r.url).Expect(200, matched)
		}
		r.expectSpent("0.50")
	})
}

func TestPaymentWithNoRememberedChallengeIsAskedUnpaidFirst(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		bodies := make(chan string, 8)
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			bodies <- string(body)
			r.seller.Shop.ServeHTTP(w, request)
		})
		// The second is larger than what is held in memory, and has no stated length.
		for _, body := range []string{`{"q":"competitor pricing"}`, strings.Repeat("pricing ", 300_000)} {
			request := s4.NewRequest("POST", r.url, body, paymentHeader, r.sign())
			if len(body) > 100 {
				request.ContentLength = -1
			}
			r.Do(request).Expect(200, matched)
			expectEqual(r, "requests", len(bodies), 2)
			for range len(bodies) {
				expectEqual(r, "the body is whole", <-bodies == body, true)
			}
		}
		r.expectPayments(2)

		r.Buy(r.url).Expect(200, matched)
		expectEqual(r, "requests when the challenge is remembered", len(bodies), 2)
	})
}

func TestPaymentStaysInWhenSellerAsksForNone(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "free") })
		expectEqual(r, "the answer", r.send(r.sign()).Expect(200, "PAYMENT_NOT_REQUESTED").Body, "free")
		r.expectPayments(0)
		r.expectSpent("0")
	})
}

func TestPayeeIsPinnedAcrossRestarts(t *testing.T) {
	seller := s4.NewTLSSeller(t)
	r := oneWay(t, s4.Config{Seller: seller, Task: "counterparties " + seller.Host}, s4.Firewall)
	r.Buy(r.url).Expect(200, matched)
	r.server.Restart()
	r.listing.PayTo = x402test.NewWallet().Address()
	seller.List(r.path, r.listing)
	r.Buy(r.url).Expect(403, "PAYEE_CHANGED")

	stranger := s4.NewSeller(t)
	r.server.Agent(t, s4.Egress, s4.AgentToken).Buy(stranger.Sell("/prices", s4.OnTask, "0.25")).Expect(403, "COUNTERPARTY_OUTSIDE_TASK")
}

func TestObserveModeCountsAndKeepsTheDeploymentsLimits(t *testing.T) {
	r := oneWay(t, s4.Config{Agent: "mode observe", Safe4: s4.Block("limits", "daily 3")}, s4.Egress)
	card := r.seller.Sell("/card", s4.OffTask, "2")
	r.Buy(card).Expect(200, "MATCH_NOT_ENFORCED")
	r.Buy(card).Expect(403, "DAILY_CAP_EXCEEDED")
	r.send("not base64!").Expect(403, "PAYMENT_MALFORMED")
}

func TestBadPaymentsAreRefusedByCause(t *testing.T) {
	eachWay(t, s4.Config{Safe4: "networks base-sepolia eip155:31337"}, func(r *rig) {
		changed := func(change func(*x402test.Listing)) string {
			listing := r.listing
			change(&listing)
			_, value := r.Wallet.Pay(listing)
			return value
		}
		dear := changed(func(l *x402test.Listing) { l.Amount = "900000" })
		for _, bad := range []struct{ name, payment, code, cause string }{
			{"broken base64", "%%%", "PAYMENT_MALFORMED", "base64"},
			{"broken JSON", encoded(`{"x402Version":2,`), "PAYMENT_MALFORMED", "JSON"},
			{"duplicate key", edited(r, r.sign(), `"value":`, `"value":"1","value":`), "PAYMENT_MALFORMED", ""},
			{"case-variant key", edited(r, r.sign(), `"value":`, `"VALUE":"1","value":`), "PAYMENT_MALFORMED", ""},
			{"two payments", r.sign() + "," + r.sign(), "PAYMENT_MALFORMED", "different"},
			{"past the size limit", edited(r, r.sign(), `{`, `{"pad":"`+strings.Repeat("a", x402.MaxPaymentBytes)+`",`), "PAYMENT_MALFORMED", "limit"},
			{"forged signature", edited(r, r.sign(), `"validAfter":"0"`, `"validAfter":"1"`), "SIGNATURE_INVALID", "sign"},
			{"accepted is cheaper than signed", edited(r, dear, `"amount":"900000"`, `"amount":"250000"`), "TERMS_MISMATCH", "900000"},
			{"more than the seller asks", dear, "TERMS_MISMATCH", "amount"},
			{"another payee", changed(func(l *x402test.Listing) { l.PayTo = r.Wallet.Address() }), "TERMS_MISMATCH", "payee"},
			{"unknown scheme", edited(r, r.sign(), `"exact"`, `"barter"`), "PAYMENT_UNSUPPORTED", "barter"},
			{"unknown asset", changed(func(l *x402test.Listing) { l.Asset = r.seller.PayTo }), "ASSET_UNKNOWN", r.seller.PayTo},
			{"another network", changed(func(l *x402test.Listing) { l.Network = "base" }), "NETWORK_NOT_ALLOWED", "eip155:8453"},
			{"a year's life", changed(func(l *x402test.Listing) { l.TimeoutSeconds = 365 * 86400 }), "VALIDITY_TOO_LONG", "max_validity"},
		} {
			answer := r.send(bad.payment)
			if answer.Status != 403 || answer.Code() != bad.code || !strings.Contains(answer.Decision().Reason, bad.cause) {
				r.Errorf("%s: got %d %s, want %s naming %q", bad.name, answer.Status, answer.Body, bad.code, bad.cause)
			}
		}
		r.Get(r.url, paymentHeader, r.sign(), "X-Payment", r.sign()).Expect(403, "PAYMENT_MALFORMED")
		r.Get(r.seller.Sell("/item", s4.OffTask, "0.25"), "Payment_Signature", r.sign()).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
		r.expectPayments(0)
		r.expectSpent("0")
		r.Buy(r.url).Expect(200, matched)
	})
}

func TestSizesPastTheLimitsAreRefusedAtOnce(t *testing.T) {
	r := oneWay(t, s4.Config{Seller: s4.NewSeller(t)}, s4.Egress)
	// No byte of the body is sent, so an answer shows that none was waited for.
	huge := []string{"Host: " + r.seller.Host, "Content-Length: 900000000", paymentHeader + ": " + r.sign(), proxyLogin, "Safe4-Token: " + s4.AgentToken}
	dialWire(t, r.server.Addr("egress")).ask(append([]string{"POST " + r.url + " HTTP/1.1"}, huge...)...).Expect(413, "BODY_TOO_LARGE")
	dialWire(t, r.server.Addr("firewall")).ask(append([]string{"POST " + r.path + " HTTP/1.1"}, huge...)...).Expect(413, "BODY_TOO_LARGE")
	r.expectPayments(0)

	// A seller's text, however long, leaves an entry of bounded size.
	var words strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&words, "%c%c%c%cx ", 'a'+i%26, 'a'+i/26%26, 'a'+i/676%26, 'a'+i/17576)
	}
	expectEqual(t, "status", r.Buy(r.seller.Sell("/wordy", words.String(), "0.25")).Status, 403)
	for _, entry := range r.server.Entries(t) {
		if len(entry.Line) > 64<<10 {
			t.Errorf("entry %d has %d bytes", entry.Sequence, len(entry.Line))
		}
	}
}
