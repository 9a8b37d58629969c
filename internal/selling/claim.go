package selling

import (
	"context"
	"errors"
	"time"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/store"
)

// A call renews its lease while it works, so a sale is soon free after a crash.
// A lease only spares the facilitator a second call: Attempts keeps the sale right without it.
const (
	leaseLife  = 5 * time.Second
	leaseRenew = time.Second
)

var (
	errUnverified = errors.New("the facilitator has not verified the payment")
	errHeld       = errors.New("another call holds the sale")
)

// claim finds the sale that answers a purchase, or opens one, and takes its lease.
func (p *purchase) claim(tx *store.Tx, now time.Time, verified bool) (*sale, error) {
	found, err := p.find(tx)
	switch {
	case err != nil:
		return nil, err
	case found == nil && !verified:
		return nil, errUnverified
	case found == nil:
		found = p.open(tx, now)
	case found.State == delivered:
		// Nothing is filed: signatures cost nothing, and an Idempotency-Key leads any number here.
		return found, nil
	case found.LeaseUntil > now.UnixMilli():
		return nil, errHeld
	}
	found.Attempts++
	found.LeaseUntil = now.Add(leaseLife).UnixMilli()
	found.save(tx)
	return found, nil
}

// reads loads what claim does, for a store that fetches ahead.
func (p *purchase) reads(tx *store.Tx) error {
	_, err := p.find(tx)
	return err
}

// find looks for this payment's sale, and then for one that its wallet has left
// open for the same request: x402 clients sign anew when they try again.
func (p *purchase) find(tx *store.Tx) (*sale, error) {
	own, found, err := store.Load[sale](tx, saleKey(p.signed.Identity))
	switch {
	case err != nil:
		return nil, err
	case found && (own.Digest != p.signed.Digest || own.Request != p.request):
		return nil, errReused
	case found:
		return &own, nil
	case p.unfit != nil:
		return nil, p.unfit
	}
	identity, found, err := store.Load[string](tx, p.order)
	if !found {
		return nil, err
	}
	earlier, found, err := store.Load[sale](tx, saleKey(identity))
	if !found {
		return nil, err
	} else if earlier.Request != p.request {
		return nil, firewall.ErrKeyReused
	}
	return &earlier, nil
}

func (p *purchase) open(tx *store.Tx, now time.Time) *sale {
	tx.Save(p.order, p.signed.Identity)
	opened := &sale{
		State: settling, Digest: p.signed.Digest, Request: p.request, Order: p.order, Keyed: p.question.Key != "",
		Fee:  firewall.Fee{Amount: p.offer.Amount, Network: string(p.offer.Network), Identity: p.signed.Identity},
		Open: &openPayment{Cheque: *p.cheque(), Payer: p.signed.Payer, Nonce: p.signed.Nonce, Since: now, Expiry: p.signed.Expiry},
	}
	watched.Add(tx, opened.firstLook())
	return opened
}

// fileAsCollector notes a payment that has collected an earlier one's decision,
// so that it gets the same if it is sent again, and is never cashed.
func (p *purchase) fileAsCollector(tx *store.Tx, paid *sale) {
	if paid.Digest != p.signed.Digest {
		tx.Save(saleKey(p.signed.Identity), sale{State: delivered, Digest: p.signed.Digest, Request: p.request, Fee: paid.Fee})
	}
}

// change edits a sale as it is now, if it is still there, whether or not the buyer still waits.
func (s *Seller) change(identity string, edit func(tx *store.Tx, current *sale) error) error {
	return s.Firewall.Store.UpdateReading(context.Background(), readsSale(identity), func(tx *store.Tx) error {
		current, found, err := store.Load[sale](tx, saleKey(identity))
		if !found {
			return err
		}
		return edit(tx, &current)
	})
}

// keepLease renews a sale's lease until release is called.
func (s *Seller) keepLease(held *sale) (release func()) {
	identity, attempt := held.Fee.Identity, held.Attempts
	extend := func(by time.Duration) {
		// If this fails, the lease runs out by itself.
		_ = s.change(identity, func(tx *store.Tx, current *sale) error {
			if current.Attempts == attempt && current.State != delivered {
				current.LeaseUntil = s.Firewall.Time().Add(by).UnixMilli()
				current.save(tx)
			}
			return nil
		})
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(leaseRenew):
				extend(leaseLife)
			case <-stop:
				extend(-leaseLife)
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}
