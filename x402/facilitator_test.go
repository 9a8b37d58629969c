package x402_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/safe4-proxy/safe4/x402"
)

func facilitatorThat(t *testing.T, answer http.HandlerFunc) *x402.Facilitator {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	facilitator, err := x402.NewFacilitator(server.URL+"/key-in-the-path", nil)
	if err != nil {
		t.Fatal(err)
	}
	return facilitator
}

var blankCheque = &x402.Cheque{Payload: []byte("{}")}

func TestFacilitatorsQuoteOfARevertShowsASpentNonce(t *testing.T) {
	selector := fmt.Sprintf("%#x", crypto.Keccak256([]byte("ERC3009UsedAuthorization(address,bytes32)"))[:4])
	for message, want := range map[string]bool{
		"reverted with the following signature: " + selector + " Unable to decode": true,
		"reverted; args: (" + selector + strings.Repeat("0", 56) + ")":             false, // a nonce that the buyer chose
	} {
		reason, err := facilitatorThat(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"isValid":false,"invalidReason":"invalid_exact_evm_transaction_simulation_failed","invalidMessage":%q}`, message)
		}).Verify(t.Context(), blankCheque)
		if err != nil || x402.MeansUsed(reason) != want {
			t.Errorf("%s: got %q, %v", message, reason, err)
		}
	}
}

func TestFacilitatorGetsNoSecretOutAndNoPaymentElsewhere(t *testing.T) {
	signature := "0x" + strings.Repeat("a1", 65)
	for _, answer := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"isValid":false,"invalidReason":"bad `+signature+`","success":false,"errorReason":"pending `+signature+`"}`)
		},
		func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		facilitator := facilitatorThat(t, answer)
		reason, verifyErr := facilitator.Verify(t.Context(), blankCheque)
		settlement, settleErr := facilitator.Settle(t.Context(), blankCheque)
		if said := fmt.Sprint(reason, verifyErr, settlement, settleErr); settleErr == nil || strings.Contains(said, "a1a1a1") || strings.Contains(said, "key-in-the-path") {
			t.Errorf("got %s", said)
		}
	}
}
