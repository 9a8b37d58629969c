package x402

import (
	"net/http"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

// Settlement is the seller's word on what became of a payment. It proves nothing.
type Settlement struct {
	Success                          bool
	Transaction, ErrorReason, Amount string
}

// ReadSettlement reads the settlement header of an answer, if it has a readable one.
func ReadSettlement(h http.Header) (Settlement, bool) {
	for _, name := range [...]string{"Payment-Response", "X-Payment-Response"} {
		values := h[name]
		if len(values) == 0 || len(values[0]) > MaxChallengeBytes {
			continue
		}
		if text, ok := decodeHeader(values[0]); ok {
			v, _ := rawjson.Parse(text)
			if s, ok := readSettlement(v); ok {
				return s, true
			}
		}
	}
	return Settlement{}, false
}

func readSettlement(v rawjson.Value) (Settlement, bool) {
	if v.Kind() == '{' {
		if s, err := read("settlement", v, settlementIn); err == nil {
			return s, true
		}
	}
	return Settlement{}, false
}

// settlementIn keeps only what is safe to record: a seller may echo the signature anywhere.
func settlementIn(o object) Settlement {
	const maxTransactionBytes = 88 // a Solana transaction id is the longest
	s := Settlement{Success: o.get("success").Kind() == 't'}
	if !s.Success {
		o.require("success", 'f', "true or false")
	}
	if id := o.text("transaction"); len(id) <= maxTransactionBytes {
		s.Transaction = id
	}
	if reason := o.text("errorReason"); reason != "" {
		s.ErrorReason = withoutSecrets(reason)
	}
	if amount, ok := decimal(o.text("amount")); ok {
		s.Amount = amount.Dec()
	}
	return s
}
