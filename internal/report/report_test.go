package report_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

const settings = `{"agents": [
	{"name": "a", "limits": {"per_payment": "3", "daily": "1000", "approve_above": "2"}, "task": {"id": "ta", "text": "Competitor pricing"}},
	{"name": "b", "mode": "observe", "task": {"id": "tb", "text": "Competitor pricing"}}]}`

func inMemory(t storetest.T) *consoletest.World {
	return consoletest.Over(t, settings, &datadir.Books{Store: storetest.Open(t, new(storetest.Memory))})
}

func authorize(w *consoletest.World, agent *config.Principal, host, dollars string, dryRun bool) {
	_, err := w.Firewall.Authorize(context.Background(), agent, &firewall.Question{
		Task: "Competitor pricing", Purchase: "Competitor pricing", Purpose: "Competitor pricing", Amount: decision.MustMoney(dollars),
		Currency: "USD", Counterparty: host, Category: "data", TaskID: "ta", DryRun: dryRun,
	})
	w.Must(err)
}

// live plays a history with every kind of entry that bears on spending, across blocks.
func live(t *rapid.T, w *consoletest.World) {
	var signed []*consoletest.Purchase
	var left []*firewall.Decision
	for range rapid.IntRange(1, 25).Draw(t, "steps") {
		agent, host := w.Agent(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "agent")), rapid.SampledFrom([]string{"x.test", "y.test"}).Draw(t, "host")
		switch step := rapid.IntRange(0, 9).Draw(t, "step"); {
		case step <= 3:
			// The second is a seller's try at members that the index reads.
			what := rapid.SampledFrom([]string{"Competitor pricing", `Gift card","amount":"9","observed":true`}).Draw(t, "what")
			purchase := w.Sign(agent, "https://"+host+"/", what, rapid.SampledFrom([]float64{0.000001, 0.25, 1, 2.5, 4}).Draw(t, "dollars"))
			if made := purchase.Send(rapid.Bool().Draw(t, "settles")); made.Allows() {
				signed, left = append(signed, purchase), append(left, made)
			}
		case step == 4 && signed != nil:
			rapid.SampledFrom(signed).Draw(t, "resent").Send(true)
		case step == 5 && left != nil:
			w.Conclude(rapid.SampledFrom(left).Draw(t, "concluded"), rapid.SampledFrom(report.States[2:]).Draw(t, "state"), rapid.SampledFrom([]string{"0", "0.1", "9"}).Draw(t, "keep"))
		case step == 6:
			authorize(w, agent, host, "0.5", rapid.Bool().Draw(t, "dry run"))
		case step == 7:
			authorize(w, config.Stranger("0xabc", decision.MustMoney("9"), decision.MustMoney("99")), host, "0.75", false)
		case step == 8:
			w.Pass(time.Duration(rapid.IntRange(1, 1200).Draw(t, "minutes")) * time.Minute)
		default:
			w.Pad(rapid.SampledFrom([]int{500, 1019}).Draw(t, "padding"))
		}
	}
}

// decoded reads every decision the slow way.
func decoded(chain *report.Reader) (entries map[uint64]*firewall.DecisionEntry, err error) {
	entries = map[uint64]*firewall.DecisionEntry{}
	return entries, audit.Entries(chain, 0, func(line []byte) error {
		entry, link, err := firewall.ReadDecision(line)
		if entry != nil {
			entries[link.Sequence] = entry
		}
		return err
	})
}

func TestReportsAgreeWithTheLedgerAndThePlainChain(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := inMemory(t)
		live(t, w)
		w.Read(func(chain *report.Reader) error {
			if rapid.Bool().Draw(t, "cached") {
				chain.KeepBlocks()
			}
			entries, err := decoded(chain)
			w.Must(err)
			checkAgainstLedger(t, w, chain)
			checkPages(t, w, chain, entries)
			checkPayments(t, w, chain, entries)
			return nil
		})
	})
}

func checkAgainstLedger(t *rapid.T, w *consoletest.World, chain *report.Reader) {
	series, err := chain.Series([]string{"ta"}, report.Steps{Start: consoletest.Start, Step: time.Hour, Count: 600})
	w.Must(err)
	for agent, task := range map[string]string{"a": "ta", "b": "tb"} {
		want, err := ledger.SpentOnTask(chain, ledger.Account{Agent: agent, Task: task})
		w.Must(err)
		for _, by := range report.Groupings {
			if _, _, sum, err := chain.Spend(report.Filter{Task: task}, by, 1); err != nil || sum.Spent != want {
				t.Fatalf("%s by %s has spent %s, and the ledger says %s: %v", task, by, sum.Spent, want, err)
			}
		}
		charted := 0.0
		for _, amount := range series[report.Spender{Agent: agent, Task: strings.TrimPrefix(task, "tb")}] {
			charted += amount
		}
		if math.Abs(charted-want.Float()) > 1e-9 {
			t.Fatalf("%s is charted at %v, and the ledger says %s", task, charted, want)
		}
	}
	want, err := ledger.SpentOnTask(chain, ledger.Account{Agent: "wallet:0xabc"})
	w.Must(err)
	if _, _, sum, err := chain.Spend(report.Filter{Strangers: true}, report.ByAgent, 1); err != nil || sum.Spent != want {
		t.Fatalf("wallets have spent %s, and the ledger says %s: %v", sum.Spent, want, err)
	}
}

func checkPages(t *rapid.T, w *consoletest.World, chain *report.Reader, entries map[uint64]*firewall.DecisionEntry) {
	filter := report.Filter{
		Kind: report.KindDecision, Agent: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "filter's agent"),
		Result: rapid.SampledFrom(append([]report.Result{"", ""}, report.Results...)).Draw(t, "result"),
		Payee:  rapid.SampledFrom([]string{"", consoletest.Payee("x.test")}).Draw(t, "payee"),
		Since:  consoletest.Start.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "since")) * time.Hour),
	}
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(sequence uint64) bool {
		entry := entries[sequence]
		result, _ := report.ResultOf(&entry.Ruling)
		return filter.Agent != "" && entry.Agent != filter.Agent || filter.Result != "" && result != filter.Result ||
			filter.Payee != "" && !slices.Contains(entry.Facts.Payment.Payees, filter.Payee) || entry.Facts.Time.Before(filter.Since)
	})
	for _, newestFirst := range []bool{false, true} {
		var got []uint64
		for page := (report.Page{Limit: rapid.IntRange(1, 4).Draw(t, "limit"), NewestFirst: newestFirst}); ; {
			found, err := chain.Find(filter, page)
			if w.Must(err); found.Total != len(want) || len(found.Sequences) > page.Limit {
				t.Fatalf("%+v, of %d in all", found, len(want))
			}
			if got = append(got, found.Sequences...); !found.More {
				break
			} else if newestFirst {
				page.Before = got[len(got)-1]
			} else {
				page.After = got[len(got)-1]
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		slices.Reverse(want)
	}
}

// checkPayments holds the index's states and totals to those of the ledger's own records.
func checkPayments(t *rapid.T, w *consoletest.World, chain *report.Reader, entries map[uint64]*firewall.DecisionEntry) {
	var all []*report.Payment
	byState, byDay, purchases := map[ledger.State][]uint64{}, map[string]decision.Money{}, 0
	for _, sequence := range slices.Sorted(maps.Keys(entries)) {
		if !report.Spends(entries[sequence]) || config.IsStranger(entries[sequence].Agent) {
			continue
		}
		payment, err := report.ReadPayment(chain, sequence)
		w.Must(err)
		facts := entries[sequence].Facts
		byState[payment.State], all = append(byState[payment.State], sequence), append(all, payment)
		if day := facts.Time.Format(time.DateOnly); !payment.Charged.IsZero() {
			byDay[day] = byDay[day].Add(payment.Charged)
		}
		if facts.Ledger.CreditEntry == 0 {
			purchases++
		}
	}
	for _, state := range append([]ledger.State{"", report.Authorized}, report.States...) {
		want := slices.DeleteFunc(slices.Clone(all), func(p *report.Payment) bool { return state != "" && p.State != state })
		w.Must(chain.Payments(report.Filter{State: state}, func(got *report.Payment) error {
			if len(want) == 0 || *got != *want[0] {
				t.Fatalf("%q: the export has %+v, want %v", state, got, want)
			}
			want = want[1:]
			return nil
		}))
		if len(want) > 0 {
			t.Fatalf("%q: the export lacks %+v", state, want[0])
		}
	}
	for _, state := range append([]ledger.State{report.Authorized}, report.States...) {
		if found, err := chain.Find(report.Filter{Spending: true, State: state}, report.Page{Limit: 100}); err != nil || !slices.Equal(found.Sequences, byState[state]) {
			t.Fatalf("%s: got %v, want %v: %v", state, found.Sequences, byState[state], err)
		}
	}
	days, count, sum, err := chain.Spend(report.Filter{}, report.ByDay, 2)
	if sum.Count != purchases {
		t.Fatalf("%d purchases are counted as %d", purchases, sum.Count)
	}
	latest := slices.Sorted(maps.Keys(byDay))
	if slices.Reverse(latest); err != nil || count != len(latest) || len(days) != min(2, count) {
		t.Fatalf("got %v of %d days, want %v: %v", days, count, byDay, err)
	}
	for i, day := range days {
		if day.Key != latest[i] || day.Charged != byDay[day.Key] {
			t.Fatalf("got %v, want %v", days, byDay)
		}
	}
}

func TestAPurchaseThatWasAuthorizedFirstIsItsPayeesAndItsServices(t *testing.T) {
	t.Parallel()
	w, payee := inMemory(t), consoletest.Payee("x.test")
	authorize(w, w.Agent("a"), "x.test", "1", false)
	authorize(w, w.Agent("a"), payee, "0.5", false)
	w.Pad(1024)
	w.Buy(w.Agent("a"), "https://x.test/1", "Competitor pricing", 1)
	w.Conclude(w.Buy(w.Agent("a"), "https://x.test/2", "Competitor pricing", 0.5), ledger.Confirmed, "0.1")
	w.Read(func(chain *report.Reader) error {
		for _, by := range report.Groupings {
			totals, groups, sum, err := chain.Spend(report.Filter{}, by, 1)
			if w.Must(err); groups != 1 || totals[0].Key == "" || fmt.Sprint(totals[0].Count, totals[0].Charged, totals[0].Returned, totals[0].Spent, sum.Spent) != "2 1.50 0.40 1.10 1.10" {
				t.Errorf("by %s: %+v, of %+v", by, totals, sum)
			}
		}
		return nil
	})
}

func TestAPurchaseCountsOnceWhateverWasAskedAndPaid(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		paid []float64
		want string
	}{{nil, "1 0.50"}, {[]float64{0.5}, "1 0.50"}, {[]float64{0.8}, "1 0.80"}, {[]float64{0.2, 0.2}, "2 0.70"}, {[]float64{0}, "1 0.50"}} {
		w := inMemory(t)
		authorize(w, w.Agent("a"), "x.test", "0.5", false)
		for _, dollars := range c.paid {
			w.Buy(w.Agent("a"), "https://x.test/", "Competitor pricing", dollars)
		}
		w.Read(func(chain *report.Reader) error {
			_, _, sum, err := chain.Spend(report.Filter{}, report.ByAgent, 1)
			if got := fmt.Sprint(sum.Count, sum.Spent); got != c.want {
				t.Errorf("paid %v: got %s, want %s", c.paid, got, c.want)
			}
			return err
		})
	}
}

func expectSpent(t *testing.T, index *report.Index, want string) {
	err := index.Read(context.Background(), func(chain *report.Reader) error {
		_, _, sum, err := chain.Spend(report.Filter{}, report.ByAgent, 1)
		if err == nil && sum.Spent.String() != want {
			err = fmt.Errorf("%s is spent, want %s", sum.Spent, want)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func buyInBlocks(w *consoletest.World, blocks int) {
	for range blocks {
		w.Buy(w.Agent("a"), "https://x.test/", "Competitor pricing", 1)
		w.Pad(1024)
	}
}

func TestSeveralIndexesShareAStoreAndRebuildIt(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	buyInBlocks(w, 6)
	var work sync.WaitGroup
	for i := range 4 {
		work.Go(func() {
			index := report.NewIndex(w.Books.Store)
			if expectSpent(t, index, "6.00"); i%2 == 0 && index.Rebuild(context.Background()) != nil {
				t.Error("the index was not rebuilt")
			}
			expectSpent(t, index, "6.00")
		})
	}
	work.Wait()
}

func TestBlocksStayInMemoryOnlyWhileAReaderWantsThem(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	buyInBlocks(w, 3)
	expectSpent(t, w.Index, "3.00")
	unasked := w.Index.CachedAfter(-time.Hour)
	w.Read(func(chain *report.Reader) error {
		chain.KeepBlocks()
		return nil
	})
	expectSpent(t, w.Index, "3.00")
	expectSpent(t, w.Index, "3.00")
	if kept, later := w.Index.CachedAfter(-time.Hour), w.Index.CachedAfter(time.Hour); unasked != 0 || kept != 3 || later != 0 {
		t.Errorf("%d blocks were kept unasked, %d when asked, and %d an hour later", unasked, kept, later)
	}
}

func TestADamagedBlockIsNamedAndRebuilt(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	buyInBlocks(w, 2)
	expectSpent(t, w.Index, "2.00")
	storetest.Update(t, w.Books.Store, func(tx *store.Tx) error {
		tx.Save("report/1/block/ffffffffffffffff", store.Raw("damaged"))
		return nil
	})
	err := report.NewIndex(w.Books.Store).Read(context.Background(), func(chain *report.Reader) error {
		_, err := chain.Tally(report.Filter{})
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "safe4 audit reindex") {
		t.Errorf("got %v", err)
	}
	w.Must(w.Index.Rebuild(context.Background()))
	expectSpent(t, report.NewIndex(w.Books.Store), "2.00")
}

func TestTotalsAreWholeWhenBlocksCannotBeStored(t *testing.T) {
	t.Parallel()
	disk := &storetest.Faulty{Driver: new(storetest.Memory)}
	s, err := store.Open(context.Background(), disk, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	w := consoletest.Over(t, settings, &datadir.Books{Store: s})
	buyInBlocks(w, 3)
	disk.Next(func(func() error) error { return fmt.Errorf("the disk is full") })
	expectSpent(t, w.Index, "3.00")
}

func TestTheLargestAmountThatASellerCanAskIsIndexed(t *testing.T) {
	t.Parallel()
	w := inMemory(t)
	if made := w.Buy(w.Agent("a"), "https://x.test/", "Competitor pricing", 1e70); made.ReasonCode != decision.AgentTransactionCapExceeded {
		t.Errorf("got %s", made.Reason)
	}
	buyInBlocks(w, 1)
	expectSpent(t, w.Index, "1.00")
}

// BenchmarkIndex reports what one payment, which is two entries, costs to index.
func BenchmarkIndex(b *testing.B) {
	const payments = 512
	w := consoletest.New(b, settings)
	var work sync.WaitGroup
	for i := range payments {
		work.Go(func() { w.Buy(w.Agent("a"), fmt.Sprint("https://x.test/", i), "Competitor pricing", 0.01) })
	}
	work.Wait()
	w.Buy(w.Agent("a"), "https://x.test/", "Gift card", 0.01)
	fastest := time.Hour
	for b.Loop() {
		began := time.Now()
		w.Must(w.Index.Rebuild(context.Background()))
		fastest = min(fastest, time.Since(began))
	}
	b.ReportMetric(float64(fastest.Microseconds())/payments, "fastest-µs/payment")
}
