package ledger

import (
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// CreditLife is how long a purchase that was authorized waits for its payment.
// After that, or past maxCredits, the payment is counted by itself.
const CreditLife = time.Hour

const maxCredits = 100

// Credit is an amount that was counted when an agent asked, before it paid.
type Credit struct {
	Amount decision.Money `json:"amount"`
	// At is in Unix milliseconds.
	At int64 `json:"at"`
	// key is where it is filed.
	key string
}

func creditKey(account Account, counterparty string) string {
	return store.HashedKey("credit/", account.taskKey()+"/"+counterparty)
}

func liveCredits(tx *store.Tx, key string, now time.Time) ([]Credit, error) {
	credits, _, err := store.Load[[]Credit](tx, key)
	for len(credits) > 0 && credits[0].At < now.Add(-CreditLife).UnixMilli() {
		credits = credits[1:]
	}
	return credits, err
}

// AddCredit notes a charge that one later payment to the counterparty may use.
func AddCredit(tx *store.Tx, account Account, counterparty string, now time.Time, amount decision.Money) error {
	key := creditKey(account, counterparty)
	credits, err := liveCredits(tx, key, now)
	kept := credits[max(len(credits)-maxCredits+1, 0):]
	tx.Save(key, append(slices.Clip(kept), Credit{Amount: amount, At: now.UnixMilli()}))
	return err
}

// FindCredit returns the credit that suits a payment best, under any name of
// its counterparty: the smallest that covers it, or else the largest.
func FindCredit(tx *store.Tx, account Account, names []string, now time.Time, amount decision.Money) (best *Credit, err error) {
	for _, name := range names {
		key := creditKey(account, name)
		credits, err := liveCredits(tx, key, now)
		if err != nil {
			return nil, err
		}
		for _, credit := range credits {
			if best == nil || credit.suitsBetter(*best, amount) {
				best = &Credit{credit.Amount, credit.At, key}
			}
		}
	}
	return best, nil
}

func (c Credit) suitsBetter(other Credit, amount decision.Money) bool {
	if amount.Exceeds(other.Amount) {
		return c.Amount.Exceeds(other.Amount)
	}
	return !amount.Exceeds(c.Amount) && other.Amount.Exceeds(c.Amount)
}

// Use ends a credit, and refunds as much of it as the payment will now be
// charged. So the purchase is counted once, at the time when it is paid.
func (c Credit) Use(tx *store.Tx, account Account, now time.Time, amount decision.Money) error {
	credits, err := liveCredits(tx, c.key, now)
	if err != nil {
		return err
	}
	if i := slices.Index(credits, Credit{Amount: c.Amount, At: c.At}); len(credits) > 1 && i >= 0 {
		tx.Save(c.key, slices.Concat(credits[:i], credits[i+1:]))
	} else {
		tx.Delete(c.key)
	}
	return Refund(tx, account, time.UnixMilli(c.At), c.Amount.Min(amount))
}
