package selling

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	verifyTimeout = 10 * time.Second
	settleTimeout = 40 * time.Second
)

var errUndelivered = reply.Errorf(http.StatusServiceUnavailable, "UNAVAILABLE",
	"The payment is settled, and the decision could not be recorded. Send the same request again: it will not be charged twice.")

// complete takes a sale that this call holds as far as it will go.
func (s *Seller) complete(ctx context.Context, p *purchase, held *sale) (*firewall.Decision, error) {
	defer s.keepLease(held)()
	if held.State == settling {
		// Once money may move, the result is recorded even if the buyer has gone.
		if err := s.settle(context.WithoutCancel(ctx), p.url, held); err != nil {
			return nil, err
		}
	}
	made, err := s.decide(ctx, p, held)
	if err == nil {
		err = s.change(held.Fee.Identity, func(tx *store.Tx, current *sale) error {
			if ctx.Err() != nil {
				return ctx.Err() // the buyer has gone, and its retry must find the order open
			}
			current.State, current.LeaseUntil = delivered, 0
			current.save(tx)
			p.fileAsCollector(tx, current)
			if current.Keyed {
				return nil
			}
			return current.closeOrder(tx)
		})
	}
	if err != nil {
		s.warn("a decision was paid for and not delivered", held.Fee.Identity, err)
		return nil, errUndelivered
	}
	return made, nil
}

// settle returns nil once the money has moved and that is on disk, a *Challenge
// once the sale is given up, and errPending while neither is known.
func (s *Seller) settle(ctx context.Context, url string, held *sale) error {
	// An earlier attempt may have moved the money, and a facilitator that is
	// asked again then reports a failure. If it named a transaction, it remembers.
	inDoubt, named := held.Attempts > 1, held.Fee.Transaction
	if inDoubt && named == "" {
		if used, _ := s.isUsed(ctx, held.Open); used {
			return s.recordSettled(held, "")
		}
	}
	bounded, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	result, err := s.facilitator.Settle(bounded, &held.Open.Cheque)
	if result.Success {
		return s.recordSettled(held, result.Transaction)
	}
	reverted := named != "" && result.Transaction == named
	if err == nil && inDoubt && !reverted {
		var used bool
		if used, err = s.isUsed(ctx, held.Open); used || x402.MeansUsed(result.ErrorReason) {
			return s.recordSettled(held, "")
		} else if err == nil && held.Open.Expiry.After(s.Firewall.Time()) {
			err = errors.New("an earlier attempt may still succeed, and this one failed: " + result.ErrorReason)
		}
		result.Transaction = ""
	}
	if err != nil {
		return s.recordPending(held, result.Transaction, err)
	}
	s.warn("a payment for a decision was not settled", held.Fee.Identity, errors.New(result.ErrorReason))
	if err := s.giveUp(held); err != nil {
		return errPending
	}
	return s.refuse(url, codeFailed, "The payment was not settled: %s.", cmp.Or(result.ErrorReason, "no reason given"))
}

func (s *Seller) recordSettled(held *sale, transaction string) error {
	look := held.firstLook()
	held.markSettled(transaction)
	err := s.Firewall.Store.UpdateReading(context.Background(), readsSale(held.Fee.Identity), func(tx *store.Tx) error {
		watched.Remove(tx, look)
		// This call knows best, even if another has given the sale up meanwhile.
		current, found, err := store.Load[sale](tx, saleKey(held.Fee.Identity))
		if !found {
			current = *held
		}
		if err == nil && current.State != delivered {
			current.markSettled(transaction)
			current.save(tx)
		}
		return err
	})
	if err != nil {
		s.warn("a settlement could not be recorded", held.Fee.Identity, err)
		return errUndelivered
	}
	return nil
}

func (s *Seller) recordPending(held *sale, transaction string, cause error) error {
	err := s.change(held.Fee.Identity, func(tx *store.Tx, current *sale) error {
		if current.State == settling && transaction != "" {
			current.Fee.Transaction = transaction
			current.save(tx)
		}
		return nil
	})
	s.warn("a payment for a decision is in doubt", held.Fee.Identity, errors.Join(cause, err))
	return errPending
}

// giveUp deletes a sale, unless another call has taken it up and may yet settle it.
func (s *Seller) giveUp(held *sale) error {
	return s.change(held.Fee.Identity, func(tx *store.Tx, current *sale) error {
		if current.State != settling || current.Attempts != held.Attempts {
			return errHeld
		}
		tx.Delete(saleKey(held.Fee.Identity))
		return current.closeOrder(tx)
	})
}

func (s *Seller) askVerify(ctx context.Context, cheque *x402.Cheque) (reason string, err error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	return s.facilitator.Verify(ctx, cheque)
}

// isUsed asks whether a payment's nonce is spent: the chain, if there is an rpc
// for it, or else the facilitator, which can tell only until the payment expires.
func (s *Seller) isUsed(ctx context.Context, open *openPayment) (bool, error) {
	if open.Used {
		return true, nil
	}
	bounded, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	offer := open.Cheque.Accepted
	used, chainErr := s.Firewall.Policy.Reader.NonceUsed(bounded, offer.Network, offer.Asset, open.Payer, open.Nonce)
	if chainErr == nil {
		return used, nil
	}
	reason, err := s.askVerify(ctx, &open.Cheque)
	if x402.MeansUsed(reason) || errors.Is(chainErr, x402.ErrNoChain) {
		return x402.MeansUsed(reason), err
	}
	return false, chainErr
}
