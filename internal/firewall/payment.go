package firewall

import (
	"context"
	"errors"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// Challenges gives the firewall the seller's own terms for one request.
type Challenges interface {
	// Remembered returns the challenge last seen, or nil.
	Remembered() *x402.Challenge
	// Ask sends the request once without its payment. A *decision.Refusal is
	// recorded, and any other error ends the payment and is returned.
	Ask() (*x402.Challenge, error)
}

// ErrNoSeller is what Ask returns for a payment that is posted straight to a facilitator.
var ErrNoSeller = errors.New("no seller can be asked for its terms")

// requireListing lets the operator's word stand in for a seller's. The agent's own cannot.
func (c *purchase) requireListing() error {
	if c.facts.Service.Description != "" {
		return nil
	}
	return decision.Refuse(decision.PaymentUnsupported,
		"The payment goes straight to a facilitator, so no seller says what it buys. The operator can say so, with a description in a service entry for %s.", seller(c.request.Host))
}

// Payment is a payment that is counted, and may now leave once.
type Payment struct {
	firewall *Firewall
	purchase *purchase
	entry    uint64
}

// Pay judges a signed payment. The Payment is nil unless the decision allows it.
func (f *Firewall) Pay(ctx context.Context, request *Request, signed *x402.Payment, challenges Challenges) (*Decision, *Payment, error) {
	c := f.open(request, StagePayment)
	offer, err := f.identify(ctx, c, signed, challenges)
	if err == nil {
		f.score(ctx, c, offer.Description)
	} else if c.facts.Refusal, _ = errors.AsType[*decision.Refusal](err); c.facts.Refusal == nil {
		return nil, nil, err
	}
	made, err := f.decide(ctx, c)
	if err != nil || !made.Allows() {
		return made, nil, err
	}
	return made, &Payment{f, c, made.Audit.Sequence}, nil
}

// identify proves what was signed, and finds the seller's offer that it
// answers. A payment that is bad in itself causes no request to the seller.
func (f *Firewall) identify(ctx context.Context, c *purchase, signed *x402.Payment, challenges Challenges) (x402.Offer, error) {
	verify := func(hint *x402.Challenge) error {
		terms, err := f.Policy.Reader.Verify(ctx, signed, hint)
		if err == nil {
			c.setTerms(&terms, decision.FromSignature)
		}
		return err
	}
	remembered := challenges.Remembered()
	if err := verify(remembered); err != nil {
		return x402.Offer{}, err
	}
	if remembered != nil {
		if offer, err := remembered.Match(*c.terms); err == nil {
			return offer, nil
		}
	}
	if refusal := decision.Screen(&c.facts); refusal != nil {
		return x402.Offer{}, refusal
	}
	fresh, err := challenges.Ask()
	if errors.Is(err, ErrNoSeller) {
		return x402.Offer{}, c.requireListing()
	}
	if err == nil && signed.NeedsChallenge() {
		err = verify(fresh)
	}
	if err != nil {
		return x402.Offer{}, err
	}
	return fresh.Match(*c.terms)
}

// Answer is what came back from the seller.
type Answer struct {
	// Status is zero when no answer came.
	Status int
	// Delivered means that the agent got what it paid for.
	Delivered  bool
	Settlement x402.Settlement
}

// OutcomeEntry is an audit entry of the kind "outcome": the seller's word on a
// payment. Whatever it says, the payment stays counted.
type OutcomeEntry struct {
	DecisionEntry uint64       `json:"decision_entry"`
	Agent         string       `json:"agent"`
	TaskID        string       `json:"task_id"`
	PaymentID     string       `json:"payment_id"`
	Status        int          `json:"status"`
	Delivered     bool         `json:"delivered"`
	State         ledger.State `json:"state"`
	Transaction   string       `json:"transaction,omitempty"`
	SellerError   string       `json:"seller_error,omitempty"`
}

// Answered records the seller's answer, without making the agent wait for the
// disk. A crash can lose the record, which leaves the payment unconfirmed.
func (p *Payment) Answered(answer Answer) {
	c := p.purchase
	entry := OutcomeEntry{
		DecisionEntry: p.entry, Agent: c.account.Agent, TaskID: c.account.Task, PaymentID: c.terms.Identity,
		Status: answer.Status, Delivered: answer.Delivered, State: ledger.Unconfirmed,
		Transaction: transactionID(answer.Settlement.Transaction), SellerError: recorded(answer.Settlement.ErrorReason),
	}
	if answer.Settlement.Success {
		entry.State = ledger.Settled
	}
	reads := func(tx *store.Tx) error {
		_, _, paymentErr := ledger.FindPayment(tx, entry.PaymentID)
		_, attemptsErr := c.attempts.Undelivered(tx, c.facts.Time)
		_, headErr := audit.HeadIn(tx)
		return errors.Join(paymentErr, attemptsErr, headErr)
	}
	p.firewall.Store.UpdateLater(reads, func(tx *store.Tx) error {
		now := p.firewall.Time()
		payment, _, err := ledger.FindPayment(tx, entry.PaymentID)
		if err != nil {
			return err
		}
		if payment.State == ledger.Unconfirmed {
			payment.State, payment.Transaction = entry.State, entry.Transaction
			ledger.SavePayment(tx, entry.PaymentID, payment)
		}
		if c.terms.Channel == nil {
			// One that the seller has cashed is done with, delivered or not.
			closed := answer.Delivered || answer.Settlement.Success
			if err := c.attempts.End(tx, now, c.cashableUntil(), closed, c.facts.Ledger.Resent); err != nil {
				return err
			}
		}
		_, err = audit.Append(tx, now, "outcome", &entry)
		return err
	})
}

// transactionID keeps a seller from having a signature recorded in its place.
// The longest real one, Solana's, has 88 characters.
func transactionID(text string) string {
	const longest = 100
	if len(text) > longest {
		return recorded(text)
	}
	return text
}
