package ledger

import (
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// State is what is known of a payment that has left.
type State string

// The states of a payment. The first two are the seller's word, the others the chain's.
const (
	Unconfirmed State = "unconfirmed"
	Settled     State = "settled"
	Confirmed   State = "confirmed"
	Released    State = "released"
	// Closed is a payment that can move no more money and stays counted in full,
	// since the chain does not prove what it moved.
	Closed State = "closed"
)

// Final reports whether the chain has had its word.
func (s State) Final() bool { return s == Confirmed || s == Released || s == Closed }

// Payment is an authorization that has left, filed under its identity.
type Payment struct {
	Use Use `json:"use"`
	// Amount is what is counted for it, and At when that was charged.
	Amount decision.Money `json:"amount"`
	At     time.Time      `json:"at"`
	// Returned is what the chain gave back, and is no longer in Amount.
	Returned decision.Money `json:"returned,omitzero"`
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

func paymentKey(identity string) string { return store.HashedKey("payment/", identity) }

// FindPayment looks up an authorization that has left before.
func FindPayment(tx *store.Tx, identity string) (Payment, bool, error) {
	return store.Load[Payment](tx, paymentKey(identity))
}

// ReadPayment is FindPayment for a snapshot.
func ReadPayment(from store.Snapshot, identity string) (Payment, bool, error) {
	return store.Read[Payment](from, paymentKey(identity))
}

// OpenPayment files a payment that is about to leave, so that news of it will follow soon.
func OpenPayment(tx *store.Tx, identity string, payment Payment) {
	tx.SaveOften(paymentKey(identity), payment)
}

// SavePayment files news of a payment.
func SavePayment(tx *store.Tx, identity string, payment Payment) {
	tx.SaveLast(paymentKey(identity), payment)
}

// Conclude files the chain's word on a payment, and refunds what is counted
// beyond keep. The rate is not refunded: the payment was made, cashed or not.
func Conclude(tx *store.Tx, identity string, payment Payment, keep decision.Money) (returned decision.Money, err error) {
	returned = payment.Amount.Sub(keep)
	payment.Amount, payment.Returned = payment.Amount.Sub(returned), payment.Returned.Add(returned)
	SavePayment(tx, identity, payment)
	if returned.IsZero() {
		return returned, nil
	}
	return returned, Refund(tx, Account{Agent: payment.Use.Agent, Task: payment.Use.Task}, payment.At, returned)
}
