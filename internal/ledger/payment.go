package ledger

import (
	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// State is what is known of a payment that has left. In every state it is counted.
type State string

// The states of a payment. Both are only the seller's word.
const (
	Unconfirmed State = "unconfirmed"
	Settled     State = "settled"
)

// Payment is an authorization that has left, filed under its identity.
type Payment struct {
	Use    Use            `json:"use"`
	Amount decision.Money `json:"amount"`
	// Entry is the audit entry that first let it out, with all its terms.
	Entry       uint64 `json:"entry"`
	State       State  `json:"state"`
	Transaction string `json:"transaction,omitempty"`
}

// Use is what must stay the same for an authorization to be sent again.
type Use struct {
	Agent string `json:"agent"`
	Task  string `json:"task"`
	Host  string `json:"host"`
	// Digest is a hash of what was signed. It cannot be cashed.
	Digest [32]byte `json:"digest"`
}

func paymentKey(identity string) string { return hashedKey("payment/", identity) }

// FindPayment looks up an authorization that has left before.
func FindPayment(tx *store.Tx, identity string) (Payment, bool, error) {
	return store.Load[Payment](tx, paymentKey(identity))
}

// SavePayment files a payment.
func SavePayment(tx *store.Tx, identity string, payment Payment) {
	tx.Save(paymentKey(identity), payment)
}
