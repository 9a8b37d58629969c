// Package firewall is the one path to a decision: it gathers the facts, has
// them evaluated, reserves the money and records it all in one transaction.
package firewall

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/safe4-proxy/safe4/decision"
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
	// Now is the clock. Nil means the system's.
	Now func() time.Time
}

func (f *Firewall) now() time.Time {
	if f.Now != nil {
		return f.Now().UTC()
	}
	return time.Now().UTC()
}

// Authenticate returns the agent that a token stands for, or nil.
func (f *Firewall) Authenticate(token config.TokenHash) *config.Principal {
	return f.Policy.Tokens.Agent(token)
}

// Refuse records a refusal that came before the four checks, such as a payment
// that cannot be read.
func (f *Firewall) Refuse(ctx context.Context, request *Request, refusal *decision.Refusal) (*Decision, error) {
	c := f.open(request, stageRequest)
	c.facts.Refusal = refusal
	return f.decide(ctx, c)
}

// decide judges a case against the ledger as it is now, and returns once the
// decision, and the reservation if there is one, are on disk.
func (f *Firewall) decide(ctx context.Context, c *purchase) (*Decision, error) {
	var made *Decision
	err := f.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err = f.judge(tx, c); err != nil {
			return err
		}
		if made, err = f.record(tx, c); err != nil || !c.reserves() {
			return err
		}
		return c.reserve(tx, made.Audit.Sequence)
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

func (f *Firewall) judge(tx *store.Tx, c *purchase) error {
	// The time is read in the transaction, so that entries are in its order.
	c.facts.Time = f.now()
	err := c.readLedger(tx)
	c.verdict = decision.Evaluate(&c.facts)
	return err
}
