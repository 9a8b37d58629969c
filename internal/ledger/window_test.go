package ledger

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

func TestARateCountsNoPaymentTooBrieflyOrMuchTooLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var books store.Scratch
		rate, now := window{"rate", time.Minute}, time.Unix(1e9, 0)
		var paid []time.Time
		within := func(span time.Duration) (count int) {
			for _, at := range paid {
				if now.Sub(at) <= span {
					count++
				}
			}
			return count
		}
		late := time.Minute / bucketsPerWindow
		longestGap := rapid.SampledFrom([]int{10, 600, 3000}).Draw(t, "longest gap")
		for range rapid.IntRange(1, 400).Draw(t, "payments") {
			now = now.Add(time.Duration(rapid.IntRange(0, longestGap).Draw(t, "gap")) * time.Millisecond)
			var sum tally
			if err := books.Update(func(tx *store.Tx) (err error) {
				if sum, err = rate.sum(tx, now); err != nil {
					return err
				}
				return rate.add(tx, now, decision.Money{})
			}); err != nil {
				t.Fatal(err)
			}
			if least, most := within(rate.span), within(rate.span+late); sum.Payments < least || sum.Payments > most {
				t.Fatalf("%d payments are counted, and not %d to %d", sum.Payments, least, most)
			}
			if paid = append(paid, now); sum.Payments >= busyPayments {
				late = time.Second
			}
		}
	})
}
