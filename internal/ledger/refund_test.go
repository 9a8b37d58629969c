package ledger_test

import (
	"flag"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

// A payment stays in the daily window for a day, and at most a minute longer.
// A refund, however late, takes back its own payment's part and no other's.
func TestConcludedPaymentsLeaveTheRightTotals(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("402") // a number always parses
	}
	steps := []time.Duration{0, time.Microsecond, 20 * time.Second, 61 * time.Second, 7 * time.Hour, ledger.Day}
	dollars := func(n int) decision.Money { return decision.MustMoney(strconv.Itoa(n)) }
	rapid.Check(t, func(t *rapid.T) {
		books, now := storetest.Open(t, new(storetest.Memory)), time.Unix(1_800_000_000, 0)
		account := ledger.Account{Agent: "a", Task: "t", RatePeriod: 100_000 * ledger.Day}
		var payments []ledger.Payment
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) { now = now.Add(rapid.SampledFrom(steps).Draw(t, "step")) },
			"pay": func(t *rapid.T) {
				p := ledger.Payment{Use: ledger.Use{Agent: "a", Task: "t"}, Amount: dollars(rapid.IntRange(1, 9).Draw(t, "dollars")), At: now}
				payments = append(payments, p)
				storetest.Update(t, books, func(tx *store.Tx) error { return ledger.Charge(tx, account, now, p.Amount) })
			},
			"conclude": func(t *rapid.T) {
				if len(payments) == 0 {
					t.Skip()
				}
				p, keep := &payments[rapid.IntRange(0, len(payments)-1).Draw(t, "which")], dollars(rapid.IntRange(0, 9).Draw(t, "keep"))
				storetest.Update(t, books, func(tx *store.Tx) error {
					_, err := ledger.Conclude(tx, "id", *p, keep)
					return err
				})
				p.Amount = p.Amount.Min(keep)
			},
			"": func(t *rapid.T) {
				var task, least, most decision.Money
				for _, p := range payments {
					task = task.Add(p.Amount)
					if age := now.Sub(p.At); age <= ledger.Day {
						least, most = least.Add(p.Amount), most.Add(p.Amount)
					} else if age <= ledger.Day+time.Minute+time.Millisecond {
						most = most.Add(p.Amount)
					}
				}
				var got decision.Ledger
				storetest.Update(t, books, func(tx *store.Tx) (err error) {
					got, err = ledger.Spent(tx, account, now)
					return err
				})
				if got.Task != task || least.Exceeds(got.AgentDaily) || got.AgentDaily.Exceeds(most) || got.DeploymentDaily != got.AgentDaily || got.Recent != len(payments) {
					t.Fatalf("got %+v, want %s on the task, %s to %s a day and %d payments", got, task, least, most, len(payments))
				}
			},
		})
	})
}
