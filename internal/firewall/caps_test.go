package firewall_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// The caps of a till, in dollars, and its agents' rate in payments an hour.
const overallDaily, agentDaily, taskBudget, hourlyRate = 14, 10, 40, 3

// till is a firewall with two agents, a clock to set and a disk to break.
type till struct {
	*firewall.Firewall
	t      storetest.T
	memory *storetest.Memory
	disk   *storetest.Faulty
	now    time.Time
	wallet *x402test.Wallet
	nonce  int
}

func newTill(t storetest.T) *till {
	dollars := func(amount int) *decision.Money { return new(decision.MustMoney(fmt.Sprint(amount))) }
	settings := config.Config{Limits: decision.Caps{Daily: dollars(overallDaily)}}
	for _, name := range []string{"a", "b"} {
		settings.Agents = append(settings.Agents, config.Agent{
			Name: name, Task: &config.Task{ID: "t", Budget: dollars(taskBudget), Match: "off"},
			Limits: config.AgentLimits{Caps: decision.Caps{PerPayment: dollars(100), Daily: dollars(agentDaily)}, Rate: decision.Rate{Payments: hourlyRate, Period: time.Hour}},
		})
	}
	till := &till{t: t, memory: new(storetest.Memory), now: time.Unix(1_800_000_000, 0), wallet: x402test.NewWallet()}
	policy, err := settings.Compile(nil)
	till.must(err)
	matcher, err := match.Open(context.Background(), match.Config{Model: match.ModelOff})
	till.must(err)
	till.disk = &storetest.Faulty{Driver: till.memory}
	till.Firewall = &firewall.Firewall{Policy: policy, Store: storetest.Open(t, till.disk), Matcher: matcher, Now: func() time.Time { return till.now }}
	return till
}

func (till *till) must(err error) {
	if till.t.Helper(); err != nil {
		till.t.Fatal(err)
	}
}

type knownChallenge struct{ *x402.Challenge }

func (c knownChallenge) Remembered() *x402.Challenge   { return c.Challenge }
func (c knownChallenge) Ask() (*x402.Challenge, error) { return c.Challenge, nil }

// pay signs a new payment, cashable for a minute, and has it judged.
func (till *till) pay(agent string, dollars int) (*firewall.Decision, *firewall.Payment, error) {
	listing := x402test.Listing{PayTo: till.wallet.Address(), Amount: fmt.Sprint(dollars, "000000")}
	asked := httptest.NewRecorder()
	x402test.WriteChallenge(asked, httptest.NewRequest(http.MethodGet, "/", nil), listing)
	challenge, err := x402.ReadChallenge(asked.Header(), nil)
	till.must(err)
	till.nonce++
	name, value := till.wallet.PayWith(listing, [32]byte{byte(till.nonce), byte(till.nonce >> 8)}, till.now.Add(time.Minute))
	signed, err := x402.FindPayment(http.Header{name: {value}})
	till.must(err)
	request := &firewall.Request{Agent: till.Policy.Agents[agent], Method: "GET", Scheme: "https", Host: "seller.test:443", Target: "/", Path: "/"}
	return till.Pay(context.Background(), request, signed, knownChallenge{challenge})
}

// counted is the model's record of a payment.
type counted struct {
	agent   string
	at      time.Time
	dollars int
}

// expectedCode says what the caps should answer, if payments are remembered
// for their window and a share of the slack that its buckets may add.
func expectedCode(history []counted, next counted, slack time.Duration) decision.Code {
	overall, daily, task, recent := next.dollars, next.dollars, next.dollars, 0
	for _, earlier := range history {
		age := next.at.Sub(earlier.at)
		if age <= 24*time.Hour+slack {
			overall += earlier.dollars
		}
		if earlier.agent != next.agent {
			continue
		}
		if task += earlier.dollars; age <= 24*time.Hour+slack {
			daily += earlier.dollars
		}
		if age <= time.Hour+slack/24 {
			recent++
		}
	}
	switch {
	case overall > overallDaily:
		return decision.DailyCapExceeded
	case daily > agentDaily:
		return decision.AgentDailyCapExceeded
	case task > taskBudget:
		return decision.TaskBudgetExceeded
	case recent >= hourlyRate:
		return decision.VelocityLimitExceeded
	}
	return decision.MatchNotEnforced
}

func TestCapsFollowASimpleModelThroughBrokenCommits(t *testing.T) {
	waits := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 59 * time.Second, 20 * time.Minute, time.Hour, 8 * time.Hour, 24*time.Hour - time.Second, 24 * time.Hour, 72 * time.Hour})
	rapid.Check(t, func(t *rapid.T) {
		till, entries := newTill(t), uint64(0)
		var history []counted
		for range 40 {
			till.now = till.now.Add(waits.Draw(t, "wait"))
			next := counted{rapid.SampledFrom([]string{"a", "b"}).Draw(t, "agent"), till.now, rapid.IntRange(1, 6).Draw(t, "dollars")}
			soonest, latest := expectedCode(history, next, 0), expectedCode(history, next, time.Minute)
			fault := ""
			if soonest == latest {
				fault = rapid.SampledFrom([]string{"", "", "", "", "lost", "kept"}).Draw(t, "fault")
			}
			till.disk.Next(map[string]storetest.Fault{"lost": storetest.Lost, "kept": storetest.Kept}[fault])
			made, payment, err := till.pay(next.agent, next.dollars)
			switch allowed := payment != nil; {
			case fault != "" && (allowed || made != nil || !errors.Is(err, storetest.ErrDisk)):
				t.Fatalf("a failed commit gave %+v, %v", made, err)
			case fault == "" && err != nil:
				t.Fatal(err)
			case fault == "" && (allowed && soonest != decision.MatchNotEnforced || soonest == latest && made.ReasonCode != soonest):
				t.Fatalf("got %s, want %s", made.ReasonCode, soonest)
			case allowed || fault == "kept" && soonest == decision.MatchNotEnforced:
				history = append(history, next)
			}
			if fault != "lost" {
				entries++
			}
		}
		till.must(till.Store.View(context.Background(), func(snapshot store.Snapshot) error {
			head, err := audit.Verify(func(visit func([]byte) error) error { return audit.Entries(snapshot, 0, visit) })
			if err == nil && head.Sequence != entries {
				err = fmt.Errorf("the chain has %d entries, want %d", head.Sequence, entries)
			}
			return err
		}))
	})
}

func (till *till) expect(want decision.Code, dollars int) *firewall.Payment {
	till.t.Helper()
	made, payment, err := till.pay("a", dollars)
	if till.must(err); made.ReasonCode != want {
		till.t.Fatal("got ", made.ReasonCode, ", want ", want)
	}
	return payment
}

func TestClockThatStepsBackFreesNothing(t *testing.T) {
	till := newTill(t)
	till.expect(decision.MatchNotEnforced, 5)
	till.now = till.now.Add(-48 * time.Hour)
	till.expect(decision.MatchNotEnforced, 5)
	till.expect(decision.AgentDailyCapExceeded, 1)
	till.now = till.now.Add(49 * time.Hour)
	till.expect(decision.AgentDailyCapExceeded, 1)
}

func TestRepeatEndsWhenTheFirstPaymentExpires(t *testing.T) {
	till := newTill(t)
	till.expect(decision.MatchNotEnforced, 1).Answered(firewall.Answer{Status: 500})
	till.expect(decision.RepeatPurchase, 1)
	till.now = till.now.Add(time.Minute)
	till.expect(decision.MatchNotEnforced, 1)
}

func TestNoStepScansHistory(t *testing.T) {
	till := newTill(t)
	till.Policy.Agents["a"].Rules.Task.Budget = nil
	readsOfNext := func(payments int) int64 {
		before := till.memory.Reads.Load()
		for range payments {
			till.now = till.now.Add(6 * time.Hour)
			till.expect(decision.MatchNotEnforced, 1)
		}
		till.must(till.Store.Close())
		till.Store = storetest.Open(t, till.disk)
		return till.memory.Reads.Load() - before
	}
	readsOfNext(10)
	early := readsOfNext(10)
	readsOfNext(300)
	if late := readsOfNext(10); late != early {
		t.Errorf("ten payments and a start read %d records at first, and %d later", early, late)
	}
}
