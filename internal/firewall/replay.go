package firewall

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// isKind needs no parsing: a quote inside a string is escaped, and the first
// kind member is the entry's own.
func isKind(line []byte, kind string) bool {
	_, rest, _ := bytes.Cut(line, []byte(`"kind":"`))
	return bytes.HasPrefix(rest, []byte(kind+`"`))
}

// ReadDecision reads a line of the chain. The entry is nil for any other kind.
func ReadDecision(line []byte) (*DecisionEntry, audit.Link, error) {
	var read struct {
		audit.Link
		DecisionEntry
	}
	if !isKind(line, "decision") {
		err := json.Unmarshal(line, &read.Link)
		return nil, read.Link, err
	}
	err := json.Unmarshal(line, &read)
	if err == nil && read.Facts == nil {
		err = errors.New("it has no facts")
	}
	if err != nil {
		return nil, read.Link, fmt.Errorf("reading the audit entry %d: %w", read.Sequence, err)
	}
	return &read.DecisionEntry, read.Link, nil
}

// Replay decides recorded history again under this firewall's policy, on a ledger
// of its own that starts empty. It needs no store.
type Replay struct {
	Firewall *Firewall
	// Refunds makes the budget that the chain returned come back here too. It costs
	// memory for each payment.
	Refunds bool
	ledger  store.Scratch
}

// Replayed is one decision, as it was and as it would be.
type Replayed struct {
	Sequence uint64
	Then     *DecisionEntry
	Now      decision.Verdict
}

// Changes reports whether the agent would get another answer, or another reason for a refusal.
func (r *Replayed) Changes() bool {
	return r.Then.Allows() != r.Now.Allowed() || !r.Now.Allowed() && r.Then.ReasonCode != r.Now.Code
}

// replayedCharge is kept for a payment until the chain's word on it comes.
type replayedCharge struct {
	Account ledger.Account
	At      time.Time
	Amount  decision.Money
}

// Next takes the next line of the chain. It returns nil for one that is no
// decision, or a stranger's, which the policy has no say in.
func (r *Replay) Next(ctx context.Context, line []byte) (*Replayed, error) {
	if isKind(line, "reconciliation") {
		return nil, r.giveBack(line)
	} else if !isKind(line, "decision") {
		return nil, nil
	}
	then, link, err := ReadDecision(line)
	if err != nil || config.IsStranger(then.Agent) {
		return nil, err
	}
	replayed := &Replayed{Sequence: link.Sequence, Then: then}
	c := r.reopen(then)
	switch {
	case c == nil:
		replayed.Now = decision.Verdict{Code: decision.TaskRequired, Reason: "The new configuration has no agent " + then.Agent + "."}
	case then.Facts.Payment.Source == "":
		replayed.Now = r.decideRequest(c, then)
	default:
		r.rescore(ctx, c, then)
		err = r.ledger.Update(func(tx *store.Tx) error { return c.replay(tx, r.Refunds && then.Allows()) })
		replayed.Now = c.verdict
	}
	return replayed, err
}

// reopen keeps the facts that were seen, and replaces those that were configured.
func (r *Replay) reopen(then *DecisionEntry) *purchase {
	agent, old := r.Firewall.Policy.Agents[then.Agent], then.Facts
	if agent == nil {
		return nil
	} else if task := old.Principal.Task; task != nil && task.Expires != 0 {
		agent = r.Firewall.principalFor(IssuedTask{Agent: then.Agent, Task: *task})
	}
	request := &Request{Agent: agent, Host: old.Request.Host}
	if link, err := url.Parse(old.Request.URL); err == nil {
		request.Scheme, request.Path = link.Scheme, link.Path
	}
	c := r.Firewall.open(request, then.Stage)
	rules, service := c.facts.Principal, c.facts.Service
	if c.facts = *old; old.Claims != nil && rules.Task == nil && old.Claims.Task.Text != "" {
		rules.Task = &decision.Task{Text: old.Claims.Task.Text}
	}
	c.facts.Principal, c.facts.Service = rules, service
	if old.Claims != nil && len(old.Payment.Payees) > 0 {
		c.asked = &asked{services: &r.Firewall.Policy.Services}
		c.findSeller(old.Payment.Payees[0])
	}
	if old.Payment.Method == x402.MethodGateway {
		c.allowGatewayValidity()
	}
	// These were the old policy's doing, and Evaluate finds them again if they still hold.
	if old.Refusal != nil && slices.Contains([]decision.Code{decision.TaskRequired, decision.NetworkNotAllowed, decision.ValidityTooLong}, old.Refusal.Code) {
		c.facts.Refusal = nil
	}
	return c
}

// decideRequest decides a request in which no payment could be read.
func (r *Replay) decideRequest(c *purchase, then *DecisionEntry) decision.Verdict {
	request := c.request
	visit := config.Visit{Agent: then.Agent, Methods: []string{c.facts.Request.Method}, Scheme: request.Scheme, Host: request.Host, Path: request.Path}
	switch gated := c.facts.Request.Gated; {
	case gated && r.Firewall.Policy.Services.Access(visit).NeedsApproval:
		return decision.Evaluate(&c.facts)
	case gated && decision.Halt(&c.facts) == nil:
		return decision.Verdict{Outcome: decision.Pass, Code: decision.Approved, Reason: "No rule holds this request any more."}
	case then.Allows():
		return decision.Verdict{Outcome: decision.Pass, Code: then.ReasonCode, Reason: then.Reason}
	}
	return decision.Verdict{Code: then.ReasonCode, Reason: then.Reason}
}

// rescore keeps the recorded match where nothing that it rests on has changed,
// since that one also saw the request's body.
func (r *Replay) rescore(ctx context.Context, c *purchase, then *DecisionEntry) {
	old, task := then.Facts, c.facts.Principal.Task
	if was := old.Principal.Task; was != nil && task != nil && old.Match.Matcher == r.Firewall.Matcher.Name() &&
		was.Text == task.Text && slices.Equal(was.Categories, task.Categories) && old.Service.Description == c.facts.Service.Description {
		return
	}
	if c.facts.Match = (decision.Match{}); old.Claims != nil {
		r.Firewall.scoreQuestion(ctx, c)
	} else {
		r.Firewall.score(ctx, c, old.Seller.Description)
	}
}

// replay judges a purchase on the replay's ledger, and counts it there.
func (c *purchase) replay(tx *store.Tx, refundable bool) (err error) {
	facts, host := &c.facts, seller(c.request.Host)
	spent, err := ledger.Spent(tx, c.account, facts.Time)
	known := &facts.Ledger
	known.DeploymentDaily, known.AgentDaily, known.Task, known.Recent, known.Pinned = spent.DeploymentDaily, spent.AgentDaily, spent.Task, spent.Recent, nil
	if c.pins && err == nil {
		known.Pinned, err = ledger.Pinned(tx, host)
	}
	if c.verdict = decision.Evaluate(facts); err != nil || !c.takesEffect() || known.Resent {
		return err
	}
	if c.pins && known.Pinned == nil && c.stage == StagePayment {
		ledger.Pin(tx, host, facts.Payment.Payees)
	}
	if refundable && facts.Payment.Identity != "" {
		tx.Save("replayed/"+facts.Payment.Identity, replayedCharge{c.account, facts.Time, facts.Charge()})
	}
	return ledger.Charge(tx, c.account, facts.Time, facts.Charge())
}

func (r *Replay) giveBack(line []byte) error {
	var entry ReconciliationEntry
	if err := json.Unmarshal(line, &entry); err != nil {
		return err
	}
	return r.ledger.Update(func(tx *store.Tx) error {
		charge, found, err := store.Load[replayedCharge](tx, "replayed/"+entry.PaymentID)
		if !found || entry.Returned.IsZero() {
			return err
		}
		charge.Account.RatePeriod = 0
		return ledger.Refund(tx, charge.Account, charge.At, charge.Amount.Min(entry.Returned))
	})
}
