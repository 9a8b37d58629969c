// Package consoletest gives tests a real firewall and its console, with no
// Caddy, a clock to set, and agents that pay.
package consoletest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// OperatorToken is that of the operator "ops".
const OperatorToken = "token-of-ops"

// Start is where a world's clock starts.
var Start = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// Operator is who changes things in a test.
var Operator = firewall.Actor{By: "ops", Via: "api"}

// World is a firewall and its console.
type World struct {
	*console.Console
	t      storetest.T
	passed atomic.Int64
	wallet *x402test.Wallet
}

// New makes a world on a data folder of its own, from a configuration in JSON.
func New(t testing.TB, settings string) *World {
	books, err := datadir.Dir(t.TempDir()).Open(context.Background(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = books.Close() })
	return Over(t, settings, books)
}

// Over makes a world on a store that is open.
func Over(t storetest.T, settings string, books *datadir.Books) *World {
	w := &World{t: t, wallet: x402test.NewWallet()}
	written := config.Config{Operators: []config.Operator{{Name: "ops", Token: OperatorToken}}}
	w.Must(json.Unmarshal([]byte(settings), &written))
	policy, err := written.Compile(func(text string) (string, error) { return text, nil })
	w.Must(err)
	matcher, err := match.Open(context.Background(), match.Config{Model: match.ModelOff, Logger: slog.New(slog.DiscardHandler)})
	w.Must(err)
	s := books.Store
	w.Console = &console.Console{
		Books: books, Index: report.NewIndex(s), Settings: &datadir.Settings{}, Metrics: http.NotFoundHandler(),
		Firewall: &firewall.Firewall{Policy: policy, Store: s, Matcher: matcher, Now: func() time.Time { return Start.Add(time.Duration(w.passed.Load())) }},
	}
	return w
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	if w.t.Helper(); err != nil {
		w.t.Fatal(err)
	}
}

// Pass moves the clock.
func (w *World) Pass(span time.Duration) { w.passed.Add(int64(span)) }

// Agent is an agent of the configuration.
func (w *World) Agent(name string) *config.Principal { return w.Firewall.Policy.Agents[name] }

// Issue gives an agent a task, and returns the agent under it.
func (w *World) Issue(agent string, task config.Task, life time.Duration) *config.Principal {
	_, token, err := w.Firewall.IssueTask(context.Background(), agent, task, life, Operator)
	w.Must(err)
	return w.Firewall.Authenticate(config.HashToken(token))
}

// Payee is the address that a host is paid at.
func Payee(host string) string {
	address, err := x402.ParseAddress(fmt.Sprintf("0x%x", sha256.Sum256([]byte(host)))[:42])
	if err != nil {
		panic(err)
	}
	return address
}

// Purchase is a signed payment, which can be sent any number of times.
type Purchase struct {
	world     *World
	request   *firewall.Request
	signed    *x402.Payment
	challenge *x402.Challenge
}

// Remembered implements firewall.Challenges.
func (p *Purchase) Remembered() *x402.Challenge { return p.challenge }

// Ask implements firewall.Challenges.
func (p *Purchase) Ask() (*x402.Challenge, error) { return p.challenge, nil }

// Sign makes a payment for something at a URL.
func (w *World) Sign(agent *config.Principal, address, description string, dollars float64) *Purchase {
	target, err := url.Parse(address)
	w.Must(err)
	listing := x402test.Listing{Description: description, PayTo: Payee(target.Host), Amount: fmt.Sprintf("%.0f", math.Round(dollars*1e6))}
	asked := httptest.NewRecorder()
	x402test.WriteChallenge(asked, httptest.NewRequest(http.MethodGet, "/", nil), listing)
	p := &Purchase{world: w, request: &firewall.Request{
		Agent: agent, Door: "egress", Method: http.MethodGet, Scheme: "https", Host: target.Host + ":443", Target: target.RequestURI(), Path: target.Path,
	}}
	p.challenge, err = x402.ReadChallenge(asked.Header(), nil)
	w.Must(err)
	var nonce [32]byte
	_, _ = io.ReadFull(rand.Reader, nonce[:])
	name, value := w.wallet.PayWith(listing, nonce, w.Firewall.Time().Add(time.Minute))
	p.signed, err = x402.FindPayment(http.Header{name: {value}})
	w.Must(err)
	return p
}

// Send has the payment judged. If it leaves, the seller delivers, and settles or does not.
func (p *Purchase) Send(settles bool) *firewall.Decision {
	made, payment, err := p.world.Firewall.Pay(context.Background(), p.request, p.signed, p)
	p.world.Must(err)
	if payment != nil {
		answer := firewall.Answer{Status: http.StatusOK, Delivered: true, Settlement: x402.Settlement{Success: settles}}
		if settles {
			answer.Settlement.Transaction = "0x" + made.Audit.Hash
		}
		payment.Answered(answer)
	}
	return made
}

// Buy signs and sends a payment that the seller settles.
func (w *World) Buy(agent *config.Principal, address, description string, dollars float64) *firewall.Decision {
	return w.Sign(agent, address, description, dollars).Send(true)
}

// Conclude gives the chain's word on the payment that a decision let out.
func (w *World) Conclude(made *firewall.Decision, state ledger.State, keep string) {
	var payment *report.Payment
	w.Read(func(chain *report.Reader) (err error) {
		payment, err = report.ReadPayment(chain, made.Audit.Sequence)
		return err
	})
	storetest.Update(w.t, w.Books.Store, func(tx *store.Tx) error {
		return w.Firewall.Conclude(tx, firewall.Conclusion{PaymentID: payment.PaymentID, State: state, Keep: new(decision.MustMoney(keep))})
	})
}

// Read reads the chain through the index.
func (w *World) Read(read func(*report.Reader) error) {
	w.t.Helper()
	w.Must(w.Index.Read(context.Background(), read))
}

// Pad adds entries that say nothing, to move what follows into another block of the index.
func (w *World) Pad(entries int) {
	storetest.Update(w.t, w.Books.Store, func(tx *store.Tx) (err error) {
		for i := 0; i < entries && err == nil; i++ {
			_, err = audit.Append(tx, w.Firewall.Time(), "padding", &Operator)
		}
		return err
	})
}
