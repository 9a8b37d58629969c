package ledger

import (
	"slices"
	"strconv"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// CreditLife is how long a purchase that was authorized waits for its payment.
// After that it has left the daily caps, and the payment is counted by itself.
const CreditLife = Day

const (
	creditsPerPage = 16
	// creditReach bounds the pages that one call reads at each end of a queue.
	creditReach = 4
)

// Credit is an amount that was counted when an agent asked, before it paid.
type Credit struct {
	Amount decision.Money `json:"amount"`
	// At is in Unix milliseconds.
	At int64 `json:"at"`
	// Entry is the audit entry that counted it.
	Entry uint64 `json:"entry"`
	// queue, page and place say where FindCredit found it.
	queue string
	page  int64
	place int
}

func (c Credit) live(now time.Time) bool { return c.At > now.Add(-CreditLife).UnixMilli() }

// creditQueue holds one account's credits with one counterparty, in pages that
// are numbered from Oldest to Next. The last is in this record, so the usual
// queue is one key, which a store can fetch ahead.
type creditQueue struct {
	Oldest int64    `json:"oldest"`
	Next   int64    `json:"next"`
	Newest []Credit `json:"newest"`
	key    string
}

func creditKey(account Account, counterparty string) string {
	return store.HashedKey("credits/", account.taskKey(), "/", counterparty)
}

func loadCredits(tx *store.Tx, key string) (creditQueue, error) {
	queue, _, err := store.Load[creditQueue](tx, key)
	queue.key = key
	return queue, err
}

func (q *creditQueue) pageKey(number int64) string {
	return q.key + "/" + strconv.FormatInt(number, 10)
}

func (q *creditQueue) page(tx *store.Tx, number int64) ([]Credit, error) {
	if number == q.Next {
		return q.Newest, nil
	}
	credits, _, err := store.Load[[]Credit](tx, q.pageKey(number))
	return credits, err
}

// trim drops the pages at the start of the queue that hold nothing to use.
func (q *creditQueue) trim(tx *store.Tx, now time.Time) error {
	for last := min(q.Next, q.Oldest+creditReach); q.Oldest < last; q.Oldest++ {
		credits, err := q.page(tx, q.Oldest)
		if err != nil || slices.ContainsFunc(credits, func(c Credit) bool { return c.live(now) }) {
			return err
		}
		tx.Delete(q.pageKey(q.Oldest))
	}
	return nil
}

// AddCredit notes a charge that one later payment to the counterparty may use.
func AddCredit(tx *store.Tx, account Account, counterparty string, now time.Time, amount decision.Money, entry uint64) error {
	queue, err := loadCredits(tx, creditKey(account, counterparty))
	if err == nil && len(queue.Newest) == creditsPerPage {
		tx.Save(queue.pageKey(queue.Next), queue.Newest)
		queue.Next, queue.Newest = queue.Next+1, nil
		err = queue.trim(tx, now)
	}
	queue.Newest = append(slices.Clip(queue.Newest), Credit{Amount: amount, At: now.UnixMilli(), Entry: entry})
	tx.Save(queue.key, queue)
	return err
}

// FindCredit returns the credit that suits a payment best, under any name of
// its counterparty: the smallest that covers it, or else the largest. Of a long
// queue it sees both ends, so a credit that it misses stays counted.
func FindCredit(tx *store.Tx, account Account, names []string, now time.Time, amount decision.Money) (best *Credit, err error) {
	for _, name := range names {
		queue, err := loadCredits(tx, creditKey(account, name))
		if err != nil {
			return nil, err
		}
		for step := range min(queue.Next-queue.Oldest, 2*creditReach) + 1 {
			number := queue.Next - step/2
			if step%2 == 1 {
				number = queue.Oldest + step/2
			}
			credits, err := queue.page(tx, number)
			if err != nil {
				return nil, err
			}
			for place, credit := range credits {
				if credit.live(now) && (best == nil || credit.suitsBetter(*best, amount)) {
					best = &Credit{credit.Amount, credit.At, credit.Entry, queue.key, number, place}
				}
			}
			if best != nil && best.Amount == amount {
				return best, nil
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
	queue, err := loadCredits(tx, c.queue)
	if err == nil {
		err = queue.remove(tx, c, now)
	}
	if err != nil {
		return err
	}
	used := c.Amount.Min(amount)
	tx.Save(usedKey(c.Entry), used)
	return Refund(tx, account, time.UnixMilli(c.At), used)
}

func usedKey(entry uint64) string { return "credit-used/" + strconv.FormatUint(entry, 10) }

// UsedCredit reads how much of what an audit entry counted has passed to a payment.
func UsedCredit(from store.Snapshot, entry uint64) (decision.Money, error) {
	used, _, err := store.Read[decision.Money](from, usedKey(entry))
	return used, err
}

func (q *creditQueue) remove(tx *store.Tx, c Credit, now time.Time) error {
	credits, err := q.page(tx, c.page)
	if err != nil {
		return err
	}
	if rest := slices.Concat(credits[:c.place], credits[c.place+1:]); c.page == q.Next {
		q.Newest = rest
	} else {
		tx.Save(q.pageKey(c.page), rest)
	}
	// An empty last page gives way to the one before it.
	if len(q.Newest) == 0 && q.Oldest < q.Next {
		if q.Newest, err = q.page(tx, q.Next-1); err != nil {
			return err
		}
		q.Next--
		tx.Delete(q.pageKey(q.Next))
	}
	err = q.trim(tx, now)
	if len(q.Newest) == 0 && q.Oldest == q.Next {
		tx.Delete(q.key)
	} else {
		tx.Save(q.key, *q)
	}
	return err
}
