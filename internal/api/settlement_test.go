package api_test

import (
	"context"
	"errors"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const pendingAnswer = `{"success":false,"errorReason":"settlement_pending","transaction":"0xabc","network":"eip155:84532"}`

// says answers in the facilitator's place.
func says(status int, body string) apitest.Step {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// cashesAnd lets the money move, and then takes another step.
func cashesAnd(then apitest.Step) apitest.Step {
	return func(w http.ResponseWriter, r *http.Request, facilitator http.Handler) {
		facilitator.ServeHTTP(httptest.NewRecorder(), r)
		then(w, r, facilitator)
	}
}

func hangsUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func expectDecisions(t *testing.T, d *apitest.Door, want int) {
	t.Helper()
	if got := len(d.Entries()); got != want {
		t.Fatalf("%d decisions were made, want %d", got, want)
	}
}

func TestNoSettlementNoDecision(t *testing.T) {
	t.Parallel()
	d, payment := apitest.Priced(t), signed(x402test.NewWallet())
	for _, c := range []struct {
		verify, settle apitest.Step
		status         int
		code           string
	}{
		{says(200, `{"isValid":false,"invalidReason":"insufficient_funds"}`), nil, 402, "PAYMENT_INVALID"},
		{says(400, `{"isValid":false,"invalidReason":"invalid_exact_evm_nonce_already_used"}`), nil, 402, "PAYMENT_INVALID"},
		{says(200, `{}`), nil, 503, "FACILITATOR_UNAVAILABLE"},
		{says(500, `{"isValid":true}`), nil, 503, "FACILITATOR_UNAVAILABLE"},
		{hangsUp, nil, 503, "FACILITATOR_UNAVAILABLE"},
		{nil, says(200, `{"success":false,"errorReason":"invalid_exact_evm_transaction_failed","transaction":"0xabc"}`), 402, "SETTLEMENT_FAILED"},
		// The buyer has spent its nonce elsewhere between the two steps.
		{nil, says(400, `{"success":false,"errorReason":"invalid_exact_evm_nonce_already_used"}`), 402, "SETTLEMENT_FAILED"},
	} {
		d.OnVerify(c.verify)
		d.OnSettle(c.settle)
		d.Authorize("", nil, payment...).Expect(c.status, c.code)
		d.Authorize("", nil, payment...).Expect(c.status, c.code)
	}
	expectDecisions(t, d, 0)
	d.OnSettle(nil)
	d.Authorize("", giftCard, payment...).Decision(mismatch)
	d.ExpectCashed(1)
}

func TestBuyerInDoubtGetsItsDecisionForOneFee(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	sold := 0
	for _, unclear := range []apitest.Step{says(200, pendingAnswer), says(500, `{"error":"down"}`), says(200, "<html>"), says(502, `{"success":true}`), hangsUp} {
		for _, step := range []apitest.Step{unclear, cashesAnd(unclear)} {
			for _, signsAgain := range []bool{false, true} {
				first := signed(wallet)
				d.OnSettle(step)
				d.Authorize("", nil, first...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
				d.Authorize("", giftCard, first...).Expect(http.StatusConflict, "PAYMENT_REUSED")
				expectDecisions(t, d, sold)

				d.OnSettle(nil)
				retry := first
				if signsAgain {
					retry = signed(wallet)
				}
				got := d.Authorize("", nil, retry...).Expect(http.StatusOK, allowed)
				if d.Authorize("", nil, first...).Body != got.Body || d.Authorize("", nil, retry...).Body != got.Body {
					t.Fatal("a repeat got another answer")
				}
				sold++
				d.ExpectCashed(sold)
				expectDecisions(t, d, sold)
			}
		}
	}
}

func TestDoubtIsNoSettlement(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	payment := signed(wallet)
	for _, step := range []apitest.Step{hangsUp, hangsUp, says(200, `{"success":false,"errorReason":"insufficient_funds"}`), says(200, pendingAnswer)} {
		d.OnSettle(step)
		d.Authorize("", nil, payment...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
		d.Authorize("", nil, signed(wallet)...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
	}
	// The transaction reverts, because the buyer has cancelled its nonce.
	d.OnVerify(says(200, `{"isValid":false,"invalidReason":"invalid_exact_evm_nonce_already_used"}`))
	d.OnSettle(says(200, `{"success":false,"errorReason":"invalid_exact_evm_transaction_failed","transaction":"0xabc"}`))
	d.Skip(10 * time.Second)
	apitest.Must(t, d.Seller.Watch(t.Context()))
	d.Authorize("", nil, payment...).Expect(http.StatusPaymentRequired, "SETTLEMENT_FAILED")
	d.Authorize("", nil, payment...).Expect(http.StatusPaymentRequired, "PAYMENT_INVALID")
	expectDecisions(t, d, 0)
}

// expire makes the facilitator answer as the official one does once a payment is past its time.
func expire(d *apitest.Door) {
	const reason = `"invalid_exact_evm_payload_authorization_valid_before"`
	d.Skip(10 * time.Minute)
	d.OnVerify(says(200, `{"isValid":false,"invalidReason":`+reason+`}`))
	d.OnSettle(says(200, `{"success":false,"errorReason":`+reason+`}`))
}

func TestNewPaymentReplacesOneThatExpiredUnused(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	d.OnSettle(hangsUp)
	d.Authorize("", nil, signed(wallet)...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
	d.Skip(10 * time.Minute)
	d.OnSettle(func(w http.ResponseWriter, r *http.Request, facilitator http.Handler) {
		d.OnSettle(nil)
		says(200, `{"success":false,"errorReason":"invalid_exact_evm_payload_authorization_valid_before"}`)(w, r, facilitator)
	})
	name, value := wallet.PayWith(apitest.Fee, [32]byte{31: 7}, time.Now().Add(time.Hour))
	if made := d.Authorize("", nil, name, value).Decision(allowed); !strings.HasSuffix(made.Payment.Identity, "0007") {
		t.Errorf("the decision was bought by %s", made.Payment.Identity)
	}
	d.ExpectCashed(1)
}

func TestWatchLetsABuyerComeBackAfterItsPaymentExpired(t *testing.T) {
	t.Parallel()
	d := apitest.Priced(t)
	cashed, uncashed := signed(x402test.NewWallet()), signed(x402test.NewWallet())
	d.OnSettle(cashesAnd(says(200, pendingAnswer)))
	d.Authorize("", nil, cashed...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
	d.OnSettle(hangsUp)
	d.Authorize("", nil, uncashed...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
	d.OnSettle(nil)
	d.Skip(10 * time.Second)
	apitest.Must(t, d.Seller.Watch(t.Context()))
	expire(d)
	if made := d.Authorize("", nil, cashed...).Decision(allowed); made.Payment.Transaction != "0xabc" {
		t.Errorf("the fee is %+v", made.Payment)
	}
	d.Authorize("", nil, uncashed...).Expect(http.StatusPaymentRequired, "SETTLEMENT_FAILED")
	d.ExpectCashed(1)
}

// nonceState is a chain that gives one answer to authorizationState.
type nonceState struct {
	used byte
	err  error
}

func (n nonceState) CallContract(context.Context, ethereum.CallMsg, *big.Int) ([]byte, error) {
	return append(make([]byte, 31), n.used), n.err
}

func TestChainEndsADoubtThatTheFacilitatorCannot(t *testing.T) {
	t.Parallel()
	for chain, want := range map[nonceState]string{{used: 1}: allowed, {}: "SETTLEMENT_FAILED", {err: errors.New("down")}: "SETTLEMENT_PENDING"} {
		d, payment := apitest.Priced(t), signed(x402test.NewWallet())
		d.Firewall.Policy.Reader.Chains = func(x402.Network) ethereum.ContractCaller { return chain }
		d.OnSettle(hangsUp)
		d.Authorize("", nil, payment...).Expect(http.StatusServiceUnavailable, "SETTLEMENT_PENDING")
		expire(d)
		if got := d.Authorize("", nil, payment...); got.Code() != want {
			t.Errorf("with %+v: got %s", chain, got.Body)
		}
	}
}

func TestBuyerThatHangsUpCollectsLater(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	ctx, hangUp := context.WithCancel(t.Context())
	d.OnSettle(func(w http.ResponseWriter, r *http.Request, facilitator http.Handler) {
		hangUp()
		facilitator.ServeHTTP(w, r)
	})
	request := httptest.NewRequestWithContext(ctx, "POST", "/v1/authorize", strings.NewReader(apitest.Ask(nil).String()))
	request.Header.Set(wallet.Pay(apitest.Fee))
	d.Routes(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), request)
	if made := d.Authorize("", nil, signed(wallet)...).Decision(allowed); made.Payment.Transaction == "" {
		t.Error("the settlement was not recorded")
	}
	d.ExpectCashed(1)
}

func TestEachCommitOfASaleMayFailWithItsDataLostOrKept(t *testing.T) {
	t.Parallel()
	d, wallet := apitest.Priced(t), x402test.NewWallet()
	sold := 0
	const commits = 4 // opened, settled, decided, delivered
	for broken := range commits {
		for _, kept := range []bool{false, true} {
			var fault func(commit func() error) error
			seen := 0
			fault = func(commit func() error) error {
				if seen++; seen <= broken {
					d.Disk.Next(fault)
					return commit()
				} else if kept {
					return storetest.Kept(commit)
				}
				return storetest.Lost(commit)
			}
			d.Disk.Next(fault)
			payment := signed(wallet)
			if got := d.Authorize("", nil, payment...).Expect(http.StatusServiceUnavailable, "UNAVAILABLE"); strings.Contains(got.Body, storetest.ErrDisk.Error()) {
				t.Errorf("a stranger was told %s", got.Body)
			}
			d.Skip(10 * time.Second) // past any lease that was left
			d.Authorize("", nil, payment...).Decision(allowed)
			if sold++; seen <= broken {
				t.Fatalf("commit %d never came", broken)
			}
			d.ExpectCashed(sold)
			expectDecisions(t, d, sold)
		}
	}
}
