package firewall

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// asked is a question on its way to a decision.
type asked struct {
	*Question
	services *config.Services
	// counterparty is the name under which a later payment finds the credit.
	counterparty string
}

// fingerprint leaves out what a human is not shown, and the amount, which an
// approval bounds by itself.
func (a *asked) fingerprint() string {
	return (&Question{Task: a.Task, Purchase: a.Purchase, Counterparty: a.Counterparty}).Fingerprint()
}

// remembered is the decision that a key stands for.
type remembered struct {
	Fingerprint string   `json:"fingerprint"`
	Decision    Decision `json:"decision"`
}

// ErrKeyReused is the answer to a key that stands for another question.
var ErrKeyReused = reply.Errorf(http.StatusConflict, "IDEMPOTENCY_KEY_REUSED", "This Idempotency-Key was used for a different request. Use a new key.")

// Authorize answers an agent that asks before it pays. An ALLOW is counted, and
// offsets one later payment to the same counterparty.
func (f *Firewall) Authorize(ctx context.Context, agent *config.Principal, q *Question) (made *Decision, err error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	c := f.openQuestion(agent, q)
	f.scoreQuestion(ctx, c)
	var key string
	work := func(tx *store.Tx) (*Decision, error) { return f.decideIn(tx, c) }
	if q.Key != "" {
		key = store.HashedKey("once/", agent.Name+"/"+c.account.Task+"/"+q.Key)
		fingerprint := q.Fingerprint()
		work = func(tx *store.Tx) (*Decision, error) { return f.decideOnce(tx, c, key, fingerprint) }
	}
	reads := func(tx *store.Tx) error { return c.questionReads(tx, key) }
	err = f.Store.UpdateReading(ctx, reads, func(tx *store.Tx) (err error) {
		made, err = work(tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	f.announce(c, made)
	return made, nil
}

// questionReads is reads for a question, with the key of its earlier answer, or "".
func (c *purchase) questionReads(tx *store.Tx, key string) (err error) {
	if key != "" {
		_, _, err = store.Load[remembered](tx, key)
	}
	return errors.Join(err, c.reads(tx), ledger.AddCredit(tx, c.account, c.asked.counterparty, c.facts.Time, c.asked.Amount, 0))
}

func (f *Firewall) decideOnce(tx *store.Tx, c *purchase, key, fingerprint string) (*Decision, error) {
	earlier, found, err := store.Load[remembered](tx, key)
	switch {
	case err != nil:
		return nil, err
	case found && earlier.Fingerprint != fingerprint:
		return nil, ErrKeyReused
	case found:
		return &earlier.Decision, nil
	}
	made, err := f.decideIn(tx, c)
	if err == nil {
		tx.Save(key, remembered{fingerprint, *made})
	}
	return made, err
}

func (f *Firewall) openQuestion(agent *config.Principal, q *Question) *purchase {
	who := parseParty(q.Counterparty)
	request := &Request{Agent: agent, Door: q.Door, Scheme: who.scheme, Path: who.path, Target: who.target}
	if who.host != "" {
		request.Host = config.HostPortOf(who.host)
	}
	stage := StageAuthorize
	if q.DryRun {
		stage = StageDryRun
	}
	c := f.open(request, stage)
	c.asked = &asked{q, &f.Policy.Services, seller(request.Host)}
	c.facts.Claims = q.claims()
	c.facts.Request.Purpose = redact.Text(q.Purpose) // whole, since Check has bounded it
	c.facts.Payment = decision.Payment{Source: decision.FromAgent, Identity: q.Uncashed, Amount: q.Amount}
	if agent.Rules.Task == nil && c.facts.Claims.Task.Text != "" {
		// The claims hold the categories and counterparties.
		c.facts.Principal.Task = &decision.Task{Text: c.facts.Claims.Task.Text}
	}
	if agent.Stranger {
		c.facts.Service, c.pins = decision.Service{}, false // the operator's sellers are no stranger's business
	}
	if who.payee != "" {
		c.facts.Payment.Payees, c.asked.counterparty = []string{who.payee}, who.payee
		if !agent.Stranger {
			c.findSeller(who.payee)
		}
	}
	return c
}

// findSeller takes an address for the service whose pay_to names it. Of several,
// it prefers one that the task lists, and then the one that the agent means.
func (c *purchase) findSeller(payee string) {
	sellers := c.asked.services.PaidAt(payee)
	if len(sellers) == 0 {
		return
	}
	fit := func(s config.Seller) (points int) {
		if task := c.request.Agent.Rules.Task; task != nil && decision.AnyHostMatches(task.Hosts, s.Host) {
			points += 4
		}
		if s.Service.Category != "" {
			points++
		}
		if decision.SameCategory(s.Service.Category, c.facts.Claims.Category) {
			points += 2
		}
		return points
	}
	best := slices.MaxFunc(sellers, func(a, b config.Seller) int { return fit(a) - fit(b) })
	c.facts.Request.Host, c.facts.Service = best.Host, best.Service
}

// readCounterparty joins a host to the payee first paid there, from either side.
func (c *purchase) readCounterparty(tx *store.Tx) (err error) {
	if c.pins {
		c.facts.Ledger.Pinned, err = ledger.Pinned(tx, seller(c.request.Host))
		return err
	}
	task := c.request.Agent.Rules.Task
	if task == nil || c.facts.Request.Host != "" {
		return nil
	}
	for _, pattern := range task.Hosts {
		host := config.HostPortOf(pattern)
		if pinned, err := ledger.Pinned(tx, seller(host)); err != nil {
			return err
		} else if slices.Contains(pinned, c.asked.counterparty) {
			c.facts.Request.Host, c.facts.Service = host, c.asked.services.Find(host, "")
			break
		}
	}
	return nil
}

// scoreQuestion matches the purchase against the bound task and the agent's own.
// The worse answer counts, so the agent's can only narrow.
func (f *Firewall) scoreQuestion(ctx context.Context, c *purchase) {
	task, claims := c.facts.Principal.Task, c.facts.Claims
	if decision.Screen(&c.facts) != nil || task.Match == decision.MatchOff {
		return
	}
	input := c.matchInput(claims.Purchase)
	if c.request.Agent.Rules.Task == nil {
		input.Categories = claims.Task.Categories
	}
	c.facts.Match = f.Matcher.Match(ctx, input)
	if claims.Task.Text == "" || claims.Task.Text == task.Text || c.facts.Match.Outcome == decision.Deny {
		return
	}
	input.Task, input.Categories = claims.Task.Text, slices.Concat(task.Categories, claims.Task.Categories)
	if own := f.Matcher.Match(ctx, input); own.Outcome < c.facts.Match.Outcome {
		c.facts.Match = own
	}
}
