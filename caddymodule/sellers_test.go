package caddymodule_test

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func failWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestPaymentStaysCountedWhateverTheSellerAnswers(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.onPayment(func(w http.ResponseWriter, request *http.Request) { x402test.WriteChallenge(w, request, r.listing) })
		r.Buy(r.url+"?n=1").Expect(402, matched)
		r.onPayment(failWith(500))
		r.Buy(r.url+"?n=2").Expect(500, matched)
		r.onPayment(hangUp)
		r.Buy(r.url+"?n=3").Expect(502, "OUTCOME_UNKNOWN")
		r.expectPayments(3)
		r.expectSpent("0.75")
		for _, entry := range r.server.Entries(r) {
			if entry.Kind == "outcome" {
				expectEqual(r, "state", entry.State, "unconfirmed")
			}
		}
	})
}

func TestNewPaymentForAnUndeliveredRequestIsARepeat(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.onPayment(failWith(500))
		first := r.sign()
		r.send(first).Expect(500, matched)
		r.send(r.sign()).Expect(403, "REPEAT_PURCHASE")
		r.Buy(r.url).Expect(403, "REPEAT_PURCHASE")

		r.onPayment(failWith(200))
		r.Do(s4.NewRequest("POST", r.url, "competitor pricing", paymentHeader, r.sign())).Expect(200, matched)
		r.send(first).Expect(200, matched)
		r.Buy(r.url).Expect(200, matched)
		r.expectPayments(4)
		r.expectSpent("0.75")
	})
}

func TestParallelPaymentsForOneRequestAreNoRepeat(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		arrived, release := make(chan struct{}, 3), make(chan struct{})
		r.onPayment(func(http.ResponseWriter, *http.Request) { arrived <- struct{}{}; <-release })
		var buyers sync.WaitGroup
		defer buyers.Wait()
		defer close(release)
		for range cap(arrived) {
			buyers.Go(func() { expectEqual(r, "code", r.Buy(r.url).Code(), matched) })
			s4.Receive(r, "the payment to arrive", arrived)
		}
	})
}

func TestAuthorizationSentAgainIsJudgedAgainAndCountedOnce(t *testing.T) {
	other := s4.NewSeller(t)
	eachWay(t, s4.Config{}, func(r *rig) {
		payment := r.sign()
		r.send(payment).Expect(200, matched)
		r.send(payment).Expect(200, matched)
		r.Get(r.url, paymentHeader, payment, "X-Payment", payment).Expect(200, matched)
		r.Get(r.seller.Sell("/card", s4.OffTask, "0.25"), paymentHeader, payment).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
		r.expectSpent("0.25")

		other.List("/prices", r.listing)
		r.server.Agent(r, s4.Egress, s4.TokenOf(r.way.String())).Get(other.URL+"/prices", paymentHeader, payment).Expect(403, "AUTHORIZATION_REUSED")
		r.server.Agent(r, r.way, s4.AgentToken).Get(r.url, paymentHeader, payment).Expect(403, "AUTHORIZATION_REUSED")
		expectEqual(r, "payments to the other seller", len(other.Received()), 0)

		expiry := time.Now().Add(5 * time.Minute)
		r.Get(r.url, pair(r.Wallet.PayWith(r.listing, [32]byte{1}, expiry))...).Expect(200, matched)
		r.Get(r.url, pair(r.Wallet.PayWith(r.listing, [32]byte{1}, expiry.Add(time.Second)))...).Expect(403, "AUTHORIZATION_REUSED")
	})
}

func pair(name, value string) []string { return []string{name, value} }

func TestPaymentArrivesOnceWhenAReusedConnectionDies(t *testing.T) {
	for name, lines := range map[string]string{"default": "", "lb_retries": "lb_retries 3\nlb_try_interval 1ms\nlb_retry_match {\nmethod GET POST\n}"} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, s4.Config{Seller: s4.NewSeller(t), ReverseProxy: lines}, func(r *rig) {
				r.onPayment(hangUp)
				for i, method := range []string{"GET", "HEAD", "POST", "DELETE"} {
					// The challenge leaves a warm connection for the payment.
					expectEqual(r, "status", r.Do(s4.NewRequest(method, r.url, "")).Status, 402)
					expectEqual(r, "status", r.Do(s4.NewRequest(method, r.url, "", paymentHeader, r.sign(), "Idempotency-Key", "k")).Status, 502)
					r.expectPayments(i + 1)
					expectEqual(r, "chunking", len(r.lastRequest().TransferEncoding), 0)
					expectEqual(r, "the key", r.lastRequest().Header.Get("Idempotency-Key"), "k")
				}
			})
		})
	}
}

func TestPaymentIsNotRetriedOnTheSellersStatus(t *testing.T) {
	r := oneWay(t, s4.Config{ReverseProxy: "lb_retries 3\nlb_try_interval 1ms\nlb_retry_match `{rp.status_code} == 503`"}, s4.Firewall)
	r.onPayment(failWith(503))
	r.Buy(r.url).Expect(502, "OUTCOME_UNKNOWN")
	r.expectPayments(1)
}

// challengeFor is a challenge as x402test writes it.
func challengeFor(request *http.Request, listing x402test.Listing) *httptest.ResponseRecorder {
	written := httptest.NewRecorder()
	x402test.WriteChallenge(written, request, listing)
	return written
}

func TestLargeHeadersAreCarried(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		padding := `{"extensions":{"notes":"` + strings.Repeat("a", 47<<10) + `"},`
		challenge := edited(r, challengeFor(s4.NewRequest("GET", r.url, ""), r.listing).Header().Get("Payment-Required"), "{", padding)
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			if !r.seller.Take(request) {
				w.Header().Set("Payment-Required", challenge)
				w.WriteHeader(402)
			}
		})
		expectEqual(r, "the challenge is whole", r.Get(r.url).Expect(402, "").Header.Get("Payment-Required") == challenge, true)
		payment := edited(r, r.sign(), "{", padding)
		r.send(payment).Expect(200, matched)
		expectEqual(r, "the payment is whole", r.seller.Payments(r.path)[0] == payment, true)
	})
}

func TestChallengesAreReadInEveryForm(t *testing.T) {
	inHeader := func(encode func([]byte) string) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, text string) {
			w.Header().Set("Payment-Required", encode([]byte(text)))
			w.WriteHeader(402)
		}
	}
	forms := map[string]func(http.ResponseWriter, string){
		"raw JSON":   inHeader(func(text []byte) string { return string(text) }),
		"base64url":  inHeader(base64.RawURLEncoding.EncodeToString),
		"no padding": inHeader(base64.RawStdEncoding.EncodeToString),
		"body only": func(w http.ResponseWriter, text string) {
			w.WriteHeader(402)
			fmt.Fprint(w, text)
		},
		"gzipped body": func(w http.ResponseWriter, text string) {
			w.Header().Set("Content-Encoding", "gzip")
			w.WriteHeader(402)
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, text)
			_ = packed.Close()
		},
	}
	eachWay(t, s4.Config{}, func(r *rig) {
		for name, write := range forms {
			offer := func(description string) (sent *httptest.ResponseRecorder) {
				// The seller names a resource that is not where it really is.
				written := challengeFor(s4.NewRequest("GET", "http://behind-a-proxy.invalid/???>>>", ""), r.seller.Listing(description, "0.25"))
				text, sent := decoded(r, written.Header().Get("Payment-Required")), httptest.NewRecorder()
				write(sent, text)
				r.serve(func(w http.ResponseWriter, request *http.Request) {
					if !r.seller.Take(request) {
						write(w, text)
					}
				})
				return sent
			}
			offer(s4.OffTask)
			expectEqual(r, name, r.Get(r.url).Code(), "PURCHASE_PURPOSE_MISMATCH")
			sent, got := offer(s4.OnTask), r.Get(r.url)
			expectEqual(r, name, got.Header.Get("Payment-Required")+got.Body, sent.Header().Get("Payment-Required")+sent.Body.String())
			payment := strings.TrimRight(r.sign(), "=")
			expectEqual(r, name, r.send(payment).Code(), matched)
			expectEqual(r, name, r.lastRequest().Header.Get(paymentHeader), payment)
		}
		for _, entry := range r.server.Entries(r) {
			expectNoText(r, entry.Line, "behind-a-proxy")
		}
	})
}

func TestSignedOfferIsJudgedOnEitherNameOfItsNetwork(t *testing.T) {
	r := oneWay(t, s4.Config{Safe4: "networks eip155:8453 polygon"}, s4.Egress)
	for _, version := range []int{1, 2} {
		onBase, onPolygon := r.seller.Listing(s4.OnTask, "0.10"), r.seller.Listing(s4.OnTask, "0.30")
		onBase.Network, onPolygon.Network = "base", "eip155:137"
		onBase.Version, onPolygon.Version, r.listing.Version = version, version, version
		r.seller.List(r.path, r.listing, onBase, onPolygon)
		r.Pay(r.url, onPolygon).Expect(200, matched)
		r.Pay(r.url, onBase).Expect(200, matched)
		r.Pay(r.url, r.listing).Expect(403, "NETWORK_NOT_ALLOWED")
	}
	r.expectPayments(4)
}

func TestEighteenDecimalsAreExact(t *testing.T) {
	const token = "0x1111111111111111111111111111111111111111"
	asset := s4.Block("asset eip155:31337 "+token, "decimals 18", "usd 1", `eip712 "USD Coin" 2`)
	r := oneWay(t, s4.Config{Safe4: asset, Limits: "per_payment 20\ndaily 20"}, s4.Egress)
	buy := func(atomic string) s4.Answer {
		r.listing.Network, r.listing.Asset, r.listing.Amount = "eip155:31337", token, atomic
		r.seller.List(r.path, r.listing)
		return r.Pay(r.url, r.listing)
	}
	buy("20000000000000000001").Expect(403, "AGENT_TRANSACTION_CAP_EXCEEDED")
	buy("19999999999999999999").Expect(200, matched)
	buy("1").Expect(200, matched)
	buy("1").Expect(403, "AGENT_DAILY_CAP_EXCEEDED")
	buy(strings.Repeat("9", 77)).Expect(403, "AGENT_TRANSACTION_CAP_EXCEEDED")
}

func TestPlain402PassesUntouched(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		for _, body := range []string{`{"error":"Your quota is used up"}`, "", strings.Repeat("<p>Upgrade your plan</p>", 60_000)} {
			r.serve(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(402)
				fmt.Fprint(w, body)
			})
			expectEqual(r, "the body is whole", r.Get(r.url).Expect(402, "").Body == body, true)
		}
		expectEqual(r, "entries", len(r.server.Entries(r)), 0)
	})
}

func TestRedirectsGoBackToTheClient(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		card := r.seller.Sell("/card", s4.OffTask, "0.25")
		redirect := http.RedirectHandler(card, http.StatusTemporaryRedirect).ServeHTTP
		r.serve(redirect)
		expectEqual(r, "before payment", r.send(r.sign()).Expect(307, "PAYMENT_NOT_REQUESTED").Header.Get("Location"), card)
		r.expectPayments(0)

		r.onPayment(redirect)
		r.Client.CheckRedirect = nil
		r.Buy(r.url).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
		r.expectPayments(1)
		expectEqual(r, "payments at the second hop", len(r.seller.Payments("/card")), 0)
	})
}

func TestListingWithNoDescription(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	for _, description := range []string{"", "Premium API Access"} {
		r.Buy(r.seller.Sell("/api/competitor-pricing", description, "0.01")).Expect(200, matched)
		r.Buy(r.seller.Sell("/api/v1", description, "0.01")).Expect(403, "TASK_MATCH_UNCERTAIN")
	}
}

func TestSellerCannotSpeakAsSafe4(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), http.Header{"Safe4-Decision": {"ALLOW"}, "Safe4-Reason": {matched}})
		})
		r.Get(r.url).Expect(200, "")
	})
}
