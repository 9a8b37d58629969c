package x402test

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/safe4-proxy/safe4/x402"
)

// Facilitator verifies and settles `exact` payments on no chain. It checks each
// one's signature, terms and expiry, and cashes a nonce once. The zero value works.
type Facilitator struct {
	// Reader knows the assets. Default: the built-in ones.
	Reader *x402.Reader

	mu     sync.Mutex
	cashed map[string]bool
}

// Cashed counts the payments that have been settled.
func (f *Facilitator) Cashed() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.cashed)
}

func (f *Facilitator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer object
	switch step := path.Base(r.URL.Path); step {
	case "supported":
		answer = object{"kinds": []object{{"x402Version": 2, "scheme": x402.SchemeExact, "network": "eip155:84532"}}, "extensions": []string{}, "signers": object{}}
	case "verify":
		terms, reason := f.check(r, false)
		answer = object{"isValid": reason == "", "invalidReason": reason, "payer": terms.Payer}
	case "settle":
		terms, reason := f.check(r, true)
		answer = object{"success": reason == "", "errorReason": reason, "payer": terms.Payer, "network": terms.Asset.Network, "transaction": ""}
		if reason == "" {
			transaction := sha256.Sum256([]byte(terms.Identity))
			answer["transaction"] = hexutil.Encode(transaction[:])
		}
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(must(json.Marshal(answer))) // a seller that has gone needs no answer
}

// check returns the reason that the official facilitators give for a refusal, or "".
func (f *Facilitator) check(r *http.Request, cash bool) (terms x402.Terms, reason string) {
	var request struct{ PaymentPayload, PaymentRequirements json.RawMessage }
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		return terms, "invalid_exact_evm_payload"
	}
	payment, err := x402.ParsePayment(request.PaymentPayload)
	required, _ := x402.ReadChallenge(nil, must(json.Marshal(object{"x402Version": 2, "accepts": []json.RawMessage{request.PaymentRequirements}})))
	if err != nil || required == nil {
		return terms, "invalid_exact_evm_payload"
	}
	reader := f.Reader
	if reader == nil {
		reader = builtIn()
	}
	if terms, err = reader.Verify(r.Context(), payment, required); err != nil {
		return terms, "invalid_exact_evm_signature"
	} else if _, err := required.Match(terms); err != nil {
		return terms, "invalid_exact_evm_payload_authorization_value_mismatch"
	} else if !terms.Expiry.After(time.Now()) {
		return terms, "invalid_exact_evm_payload_authorization_valid_before"
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cashed[terms.Identity] {
		return terms, "invalid_exact_evm_nonce_already_used"
	} else if f.cashed == nil {
		f.cashed = map[string]bool{}
	}
	if cash {
		f.cashed[terms.Identity] = true
	}
	return terms, ""
}
