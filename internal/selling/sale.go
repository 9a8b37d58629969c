package selling

import (
	"time"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// state is where a sale stands.
//
//	settling ─► settled ─► delivered
//	   └─► deleted, once it is known that no money moved
type state string

const (
	// settling is on disk before the facilitator is asked, so after a crash it
	// means that the money may have moved.
	settling  state = "settling"
	settled   state = "settled"
	delivered state = "delivered"
)

// sale is one payment and the one request that it buys. It is filed under the
// payment's identity, and a delivered one is kept for good.
type sale struct {
	State state `json:"state"`
	// Digest is a hash of what was signed, and Request one of what was asked.
	Digest  [32]byte `json:"digest"`
	Request string   `json:"request"`
	// Fee names the payment that was cashed. That is an earlier one, if this one
	// only came to collect its decision.
	Fee firewall.Fee `json:"fee"`
	// Order is the key of the record that leads a retry with a new signature here.
	Order string `json:"order"`
	// Keyed is set when an Idempotency-Key names the order, which then outlives delivery.
	Keyed bool `json:"keyed,omitzero"`

	// Open is kept only while settling.
	Open *openPayment `json:"open,omitzero"`
	// Attempts counts the calls that have taken the sale up. The latest holds
	// it until LeaseUntil, in Unix milliseconds.
	Attempts   int   `json:"attempts"`
	LeaseUntil int64 `json:"lease_until,omitzero"`
}

// openPayment is what it takes to settle again, or to ask what happened. Only
// the operator's own address can be paid with it.
type openPayment struct {
	Cheque x402.Cheque `json:"cheque"`
	Payer  string      `json:"payer"`
	Nonce  [32]byte    `json:"nonce"`
	Since  time.Time   `json:"since"`
	Expiry time.Time   `json:"expiry"`
	// Used is set once the nonce has been seen spent. A facilitator that names a
	// transaction may still say that it reverted.
	Used bool `json:"used,omitzero"`
}

func saleKey(identity string) string { return store.HashedKey("sale/", identity) }

func readsSale(identity string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		_, _, err := store.Load[sale](tx, saleKey(identity))
		return err
	}
}

func (s *sale) save(tx *store.Tx) { tx.Save(saleKey(s.Fee.Identity), *s) }

// firstLook is when the watch first sees a sale that is settling.
func (s *sale) firstLook() store.Appointment {
	return store.Appointment{At: s.Open.Since.Add(watchEvery), Name: s.Fee.Identity}
}

func (s *sale) markSettled(transaction string) {
	s.State, s.Open = settled, nil
	if transaction != "" {
		s.Fee.Transaction = transaction
	}
}

// closeOrder lets the same request be bought anew.
func (s *sale) closeOrder(tx *store.Tx) error {
	identity, _, err := store.Load[string](tx, s.Order)
	if identity == s.Fee.Identity {
		tx.Delete(s.Order)
	}
	return err
}
