package console_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

var seeded = flag.String("seeded", "", "a folder that keeps the benchmark's million entries between runs")

// The history has 20 agents, 10,000 tasks, 200 services and 2,000 payees, over 25 days.
const (
	rounds, agents, decisionsInRound = 500, 20, 1040
	roundLasts                       = 72 * time.Minute
)

func aMillionEntries(b *testing.B) *consoletest.World {
	books, err := datadir.Dir(cmp.Or(*seeded, b.TempDir())).Open(context.Background(), slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = books.Close() })
	var names []string
	for i := range agents {
		names = append(names, fmt.Sprintf(`{"name": "agent-%d"}`, i))
	}
	w := consoletest.Over(b, `{"limits": {"daily": "9000"}, "agents": [`+strings.Join(names, ",")+`]}`, books)
	head, _, err := books.Checkpoint(context.Background())
	if w.Must(err); head.Sequence > 0 {
		w.Pass(rounds * roundLasts)
		return w
	}
	// Every entry is a real one with some names changed.
	other := consoletest.New(b, company)
	made := other.Buy(other.Agent("researcher"), "https://data.example.com/prices", "Competitor pricing", 0.01)
	var model *firewall.DecisionEntry
	other.Read(func(chain *report.Reader) error {
		line, _ := audit.Entry(chain, made.Audit.Sequence)
		model, _, err = firewall.ReadDecision(line)
		return err
	})
	for round := range rounds {
		var work sync.WaitGroup
		for agent := range agents {
			work.Go(func() {
				task := config.Task{ID: fmt.Sprintf("task-%d-%d", round, agent), Text: "Research competitor pricing", Budget: new(decision.MustMoney("50"))}
				principal := w.Issue(fmt.Sprint("agent-", agent), task, 0)
				w.Must(books.Store.Update(context.Background(), func(tx *store.Tx) (err error) {
					for i := agent; i < decisionsInRound && err == nil; i += agents {
						err = seedPayment(tx, *model, principal, round*decisionsInRound+i, w.Firewall.Time())
					}
					return err
				}))
			})
		}
		work.Wait()
		w.Pass(roundLasts)
	}
	return w
}

func seedPayment(tx *store.Tx, entry firewall.DecisionEntry, agent *config.Principal, n int, now time.Time) error {
	facts := *entry.Facts
	entry.Facts, entry.Agent, entry.TaskID = &facts, agent.Name, agent.Rules.Task.ID
	facts.Time, facts.Service.Name = now, fmt.Sprintf("seller-%d.example.com", n/7%200)
	facts.Payment.Payees, facts.Payment.Identity = []string{fmt.Sprintf("0x%040d", n/7%2000)}, fmt.Sprintf("%s:%d", facts.Payment.Identity, n)
	facts.Payment.Amount = decision.MustMoney(fmt.Sprintf("0.%03d", 1+n%300))
	if n%13 == 0 {
		entry.Decision, entry.ReasonCode = firewall.Denied, decision.PurchasePurposeMismatch
	}
	link, err := audit.Append(tx, now, "decision", &entry)
	if err != nil || !entry.Allows() {
		return err
	}
	outcome := firewall.OutcomeEntry{DecisionEntry: link.Sequence, Agent: entry.Agent, TaskID: entry.TaskID, PaymentID: facts.Payment.Identity, State: ledger.Unconfirmed}
	if n%50 != 0 {
		outcome.State, outcome.Transaction = ledger.Settled, "0x"+link.Hash
	}
	ledger.SavePayment(tx, outcome.PaymentID, ledger.Payment{Amount: facts.Payment.Amount, At: now, Entry: link.Sequence, State: outcome.State, Transaction: outcome.Transaction})
	_, err = audit.Append(tx, now, "outcome", &outcome)
	return err
}

// watchedAnswer drops a body, and notes the most memory that was live while it came.
type watchedAnswer struct {
	*httptest.ResponseRecorder
	bytes, peakLive uint64
}

func (a *watchedAnswer) Write(data []byte) (int, error) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	a.bytes, a.peakLive = a.bytes+uint64(len(data)), max(a.peakLive, live[0].Value.Uint64())
	return len(data), nil
}

func BenchmarkMillionEntries(b *testing.B) {
	w := aMillionEntries(b)
	w.Read(func(chain *report.Reader) error {
		b.Logf("%d entries", chain.Head.Sequence)
		return nil
	})
	b.Run("reindex", func(b *testing.B) {
		for b.Loop() {
			w.Must(w.Index.Rebuild(context.Background()))
		}
	})
	b.Run("verify", func(b *testing.B) {
		var watched watchedAnswer
		for b.Loop() {
			w.Read(func(chain *report.Reader) error {
				_, err := audit.Verify(func(verify func([]byte) error) error {
					return audit.Entries(chain, 0, func(line []byte) error {
						_, _ = watched.Write(line)
						return verify(line)
					})
				})
				return err
			})
		}
		b.ReportMetric(float64(watched.peakLive)/1e6, "MB-live")
	})
	operator := signIn(b, w)
	ask := func(name, path string) {
		b.Run(name, func(b *testing.B) {
			fastest, answer := time.Hour, &watchedAnswer{}
			for b.Loop() {
				request, began := operator.request(http.MethodGet, path, ""), time.Now()
				request.Header.Set("Authorization", "Bearer "+consoletest.OperatorToken)
				answer = &watchedAnswer{ResponseRecorder: httptest.NewRecorder()}
				if operator.handler.ServeHTTP(answer, request); answer.Code != http.StatusOK {
					b.Fatalf("%s answered %d", path, answer.Code)
				}
				fastest = min(fastest, time.Since(began))
			}
			b.ReportMetric(fastest.Seconds()*1e3, "fastest-ms")
			if strings.HasPrefix(name, "export") {
				b.ReportMetric(float64(answer.bytes)/1e6, "MB-sent")
				b.ReportMetric(float64(answer.peakLive)/1e6, "MB-live")
			}
		})
	}
	ask("export/audit", "/v1/audit/export")
	ask("export/payments", "/v1/payments/export")
	ask("export/unconfirmed", "/v1/payments/export?state=unconfirmed")
	for _, path := range []string{
		"/", "/?period=30d", "/decisions", "/decisions?agent=agent-3&result=refused", "/entries/500000", "/spend", "/spend?by=task&state=settled", "/tasks", "/chain",
		"/v1/audit?after=500000", "/v1/audit?task_id=task-3-3", "/v1/payments?state=unconfirmed", fmt.Sprintf("/v1/payments?payee=0x%040d", 7),
		"/v1/spend?by=agent", "/v1/spend?by=task", "/v1/spend?by=payee", "/v1/spend?by=service", "/v1/spend?by=day", "/v1/tasks?status=expired",
		"/approvals", "/actions", "/freeze", "/v1/budgets", "/v1/tasks/task-3-3", "/v1/audit/checkpoint",
	} {
		ask("page/"+strings.ReplaceAll(path, "/", "_"), path)
	}
}
