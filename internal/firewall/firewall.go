// Package firewall is the one path to a decision: it gathers the facts, has
// them evaluated, reserves the money and records it all in one transaction.
package firewall

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/store"
)

// thisRun names the process, across reloads.
var thisRun = rand.Text()[:10]

// Firewall judges payments under one policy. Several may share a store, as the
// old and the new do during a reload. An error from any method means that
// nothing was decided, and the payment must stay in.
type Firewall struct {
	Policy  *config.Policy
	Store   *store.Store
	Matcher match.Matcher
	// Log is told of each new hold. It may be nil.
	Log *slog.Logger
	// Now is the clock. Nil means the system's.
	Now func() time.Time
	// Hooks are set before the first request.
	Hooks Hooks

	issued   issuedTokens
	refusals refusalRates
}

// Hooks let the layers above take part in a decision. Each may be nil.
type Hooks struct {
	// Notify queues a message for humans, in the transaction that causes it.
	Notify func(tx *store.Tx, now time.Time, notice Notice) error
	// ActionDecided moves a held action, in the transaction that approves,
	// rejects or expires its approval.
	ActionDecided func(tx *store.Tx, held *approval.Approval, actor Actor) error
	// Decided is told of each decision once it is on disk, and how long it took.
	Decided func(entry *DecisionEntry, link audit.Link, took time.Duration)
}

// Time reads the firewall's clock.
func (f *Firewall) Time() time.Time {
	if f.Now != nil {
		return f.Now().UTC()
	}
	return time.Now().UTC()
}

// Refuse records a refusal that came before the four checks, such as a payment
// that cannot be read.
func (f *Firewall) Refuse(ctx context.Context, request *Request, refusal *decision.Refusal) (*Decision, error) {
	c := f.open(request, StageRequest)
	c.facts.Refusal = refusal
	return f.decide(ctx, c)
}

// decide judges a case against the ledger as it is now, and returns once the
// decision, and the reservation if there is one, are on disk.
func (f *Firewall) decide(ctx context.Context, c *purchase) (made *Decision, err error) {
	err = f.Store.UpdateReading(ctx, c.reads, func(tx *store.Tx) (err error) {
		made, err = f.decideIn(tx, c)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.announce(c, made)
	return made, nil
}

func (f *Firewall) decideIn(tx *store.Tx, c *purchase) (*Decision, error) {
	if err := f.judge(tx, c); err != nil {
		return nil, err
	}
	if err := f.refusals.admit(c); err != nil {
		return nil, err
	}
	if err := f.hold(tx, c); err != nil {
		return nil, err
	}
	made, err := f.record(tx, c)
	if err != nil || !c.takesEffect() {
		return made, err
	}
	return made, errors.Join(c.useApprovals(tx), c.reserve(tx, made.Audit.Sequence), f.warnOfBudgets(tx, c))
}

// announce tells the world of a decision that is on disk.
func (f *Firewall) announce(c *purchase, made *Decision) {
	if c.opened {
		f.LogHold(c.held)
	}
	if f.Hooks.Decided != nil && c.entry != nil {
		f.Hooks.Decided(c.entry, made.Audit, time.Since(c.began))
	}
}

func (f *Firewall) judge(tx *store.Tx, c *purchase) error {
	// The time is read in the transaction, so that entries are in its order.
	c.facts.Time, c.facts.Approvals, c.bound = f.Time(), nil, nil
	if err := c.readLedger(tx); err != nil {
		return err
	}
	if c.verdict = decision.Evaluate(&c.facts); c.verdict.Outcome != decision.Ask || c.request.Agent.Stranger {
		return nil
	}
	err := c.readApprovals(tx)
	if len(c.facts.Approvals) > 0 {
		c.verdict = decision.Evaluate(&c.facts)
	}
	return err
}
