package ledger

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/store"
)

// The model is a count of the live credits of each amount. No queue here outgrows the reach.
func TestEachLiveCreditIsFoundAndUsedOnce(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		var database store.Scratch
		account, now, live := Account{Agent: "a", Task: "t"}, time.Unix(1e9, 0), map[decision.Money]int{}
		for range rapid.IntRange(1, 16).Draw(r, "runs") {
			if rapid.IntRange(0, 9).Draw(r, "a day passes") == 9 {
				now, live = now.Add(CreditLife), map[decision.Money]int{}
			}
			adds, amount := rapid.Bool().Draw(r, "adds"), decision.MustMoney(fmt.Sprint(rapid.IntRange(1, 3).Draw(r, "dollars")))
			for range 8 {
				err := database.Update(func(tx *store.Tx) error {
					if adds {
						live[amount]++
						return AddCredit(tx, account, "shop", now, amount, 1)
					}
					credit, err := FindCredit(tx, account, []string{"other", "shop"}, now, amount)
					if live[amount] > 0 && (credit == nil || credit.Amount != amount) || credit != nil && live[credit.Amount] == 0 {
						return fmt.Errorf("for %s, found %v among %v", amount, credit, live)
					} else if credit == nil {
						return err
					}
					live[credit.Amount]--
					return credit.Use(tx, account, now, amount)
				})
				if err != nil {
					r.Fatal(err)
				}
			}
		}
	})
}
