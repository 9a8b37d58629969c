package ledger

import (
	"strconv"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// bucketsPerWindow bounds the work of moving a window, however many payments
// it holds. For a day, a bucket is a minute.
const bucketsPerWindow = 24 * 60

// busyPayments is how many a window holds before its buckets may be wider.
const busyPayments = 100

// A window sums the payments of the last span of time. They are kept in a queue
// of buckets, and a bucket leaves when its newest payment is a whole span old.
// So a payment never leaves early, and at most one bucket's width late.
type window struct {
	key  string
	span time.Duration
}

type tally struct {
	Amount   decision.Money `json:"amount"`
	Payments int            `json:"payments"`
}

func (t tally) plus(other tally) tally {
	return tally{t.Amount.Add(other.Amount), t.Payments + other.Payments}
}

func (t tally) minus(other tally) tally {
	return tally{t.Amount.Sub(other.Amount), t.Payments - other.Payments}
}

type bucket struct {
	Sum tally `json:"sum"`
	// First and Last are the times of its payments, in Unix milliseconds.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
}

// windowHead holds the sum of all buckets, and the newest. The older ones have
// records of their own, numbered from Oldest up to Next.
type windowHead struct {
	Sum    tally  `json:"sum"`
	Newest bucket `json:"newest"`
	Oldest int64  `json:"oldest"`
	Next   int64  `json:"next"`
	// NoneBefore spares a read of the oldest bucket: none has a Last before it.
	NoneBefore int64 `json:"none_before"`
}

func (w window) bucketKey(number int64) string { return w.key + "/" + strconv.FormatInt(number, 10) }

// width is how long a bucket takes payments. In a short window that is busy,
// nearly every payment would otherwise write a bucket, and later delete it.
func (w window) width(head windowHead) time.Duration {
	if head.Sum.Payments < busyPayments {
		return w.span / bucketsPerWindow
	}
	return max(w.span/bucketsPerWindow, min(w.span/60, time.Second))
}

// advance drops the buckets that are out of the window at now.
func (w window) advance(tx *store.Tx, now time.Time) (windowHead, error) {
	head, _, err := store.Load[windowHead](tx, w.key)
	if err != nil {
		return head, err
	}
	before, cutoff := head, now.Add(-w.span).UnixMilli()
	for ; head.Oldest < head.Next && head.NoneBefore < cutoff; head.Oldest++ {
		oldest, _, err := store.Load[bucket](tx, w.bucketKey(head.Oldest))
		if err != nil {
			return head, err
		}
		if head.NoneBefore = oldest.Last; oldest.Last >= cutoff {
			break
		}
		head.Sum = head.Sum.minus(oldest.Sum)
		tx.Delete(w.bucketKey(head.Oldest))
	}
	if head.Newest.Last < cutoff {
		head.Sum, head.Newest = tally{}, bucket{}
	}
	if head != before {
		tx.SaveOften(w.key, head)
	}
	return head, nil
}

func (w window) sum(tx *store.Tx, now time.Time) (tally, error) {
	head, err := w.advance(tx, now)
	return head.Sum, err
}

func (w window) add(tx *store.Tx, now time.Time, amount decision.Money) error {
	head, err := w.advance(tx, now)
	if err != nil {
		return err
	}
	// If the clock stepped back, the payment is filed under the latest time seen.
	at := max(now.UnixMilli(), head.Newest.Last)
	if at-head.Newest.First > w.width(head).Milliseconds() {
		if head.Newest.Sum != (tally{}) {
			tx.Save(w.bucketKey(head.Next), head.Newest)
			head.Next++
		}
		head.Newest = bucket{First: at}
	}
	payment := tally{amount, 1}
	head.Sum, head.Newest.Sum, head.Newest.Last = head.Sum.plus(payment), head.Newest.Sum.plus(payment), at
	tx.SaveOften(w.key, head)
	return nil
}

// remove takes a part back from the bucket that holds a time. If that bucket has
// left the window, there is nothing to take back.
func (w window) remove(tx *store.Tx, at time.Time, part tally) error {
	head, _, err := store.Load[windowHead](tx, w.key)
	if err != nil {
		return err
	}
	take := func(from *bucket) {
		part = tally{part.Amount.Min(from.Sum.Amount), min(part.Payments, from.Sum.Payments)}
		from.Sum, head.Sum = from.Sum.minus(part), head.Sum.minus(part)
	}
	if head.Newest.holds(at) {
		take(&head.Newest)
		tx.SaveOften(w.key, head)
		return nil
	}
	for low, high := head.Oldest, head.Next; low < high; {
		middle := (low + high) / 2
		older, _, err := store.Load[bucket](tx, w.bucketKey(middle))
		switch {
		case err != nil:
			return err
		case older.holds(at):
			take(&older)
			tx.Save(w.bucketKey(middle), older)
			tx.SaveOften(w.key, head)
			return nil
		case at.UnixMilli() < older.First:
			high = middle
		default:
			low = middle + 1
		}
	}
	return nil
}

func (b bucket) holds(at time.Time) bool {
	return b.First <= at.UnixMilli() && at.UnixMilli() <= b.Last
}
