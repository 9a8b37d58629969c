package ledger

import (
	"strconv"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// CreditLife is how long a purchase that was authorized waits for its payment.
// After that it has left the daily caps, and the payment is counted by itself.
const CreditLife = Day

// creditReach bounds the records that one call reads at each end of a queue.
const creditReach = 64

// Credit is an amount that was counted when an agent asked, before it paid.
type Credit struct {
	Amount decision.Money `json:"amount"`
	// At is in Unix milliseconds.
	At int64 `json:"at"`
	// queue and number say where it is filed.
	queue  creditQueue
	number int64
}

func (c Credit) live(now time.Time) bool { return c.At > now.Add(-CreditLife).UnixMilli() }

// creditQueue is the key of one account's credits with one counterparty. Each
// has a record of its own, and one that is used leaves a gap.
type creditQueue string

// creditRange is a queue's head: its credits are numbered from Oldest up to Next.
type creditRange struct {
	Oldest int64 `json:"oldest"`
	Next   int64 `json:"next"`
}

func creditsWith(account Account, counterparty string) creditQueue {
	return creditQueue(store.HashedKey("credit/", account.taskKey()+"/"+counterparty))
}

func (q creditQueue) key(number int64) string { return string(q) + "/" + strconv.FormatInt(number, 10) }

// at returns a credit that can still be used, or nil.
func (q creditQueue) at(tx *store.Tx, number int64, now time.Time) (*Credit, error) {
	credit, found, err := store.Load[Credit](tx, q.key(number))
	if !found || !credit.live(now) {
		return nil, err
	}
	credit.queue, credit.number = q, number
	return &credit, nil
}

// trim drops gaps and expired credits from the start of the queue, and saves its head.
func (q creditQueue) trim(tx *store.Tx, held creditRange, now time.Time) error {
	for last := min(held.Next, held.Oldest+creditReach); held.Oldest < last; held.Oldest++ {
		if oldest, err := q.at(tx, held.Oldest, now); err != nil {
			return err
		} else if oldest != nil {
			break
		}
		tx.Delete(q.key(held.Oldest))
	}
	if held.Oldest == held.Next {
		tx.Delete(string(q))
	} else {
		tx.Save(string(q), held)
	}
	return nil
}

// AddCredit notes a charge that one later payment to the counterparty may use.
func AddCredit(tx *store.Tx, account Account, counterparty string, now time.Time, amount decision.Money) error {
	queue := creditsWith(account, counterparty)
	held, _, err := store.Load[creditRange](tx, string(queue))
	if err != nil {
		return err
	}
	tx.Save(queue.key(held.Next), Credit{Amount: amount, At: now.UnixMilli()})
	// One trim can drop more than is added between two.
	if held.Next++; held.Next%(creditReach/2) == 0 {
		return queue.trim(tx, held, now)
	}
	tx.Save(string(queue), held)
	return nil
}

// FindCredit returns the credit that suits a payment best, under any name of
// its counterparty: the smallest that covers it, or else the largest. Of a long
// queue it sees both ends, so a credit that it misses stays counted.
func FindCredit(tx *store.Tx, account Account, names []string, now time.Time, amount decision.Money) (best *Credit, err error) {
	for _, name := range names {
		queue := creditsWith(account, name)
		held, _, err := store.Load[creditRange](tx, string(queue))
		if err != nil {
			return nil, err
		}
		for step := range min(held.Next-held.Oldest, 2*creditReach) {
			number := held.Oldest + step/2
			if step%2 == 1 {
				number = held.Next - 1 - step/2
			}
			switch credit, err := queue.at(tx, number, now); {
			case err != nil || credit != nil && credit.Amount == amount:
				return credit, err
			case credit != nil && (best == nil || credit.suitsBetter(*best, amount)):
				best = credit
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
	held, _, err := store.Load[creditRange](tx, string(c.queue))
	if err != nil {
		return err
	}
	tx.Delete(c.queue.key(c.number))
	if c.number == held.Next-1 {
		held.Next--
	}
	if err := c.queue.trim(tx, held, now); err != nil {
		return err
	}
	return Refund(tx, account, time.UnixMilli(c.At), c.Amount.Min(amount))
}
