package selling

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	// maxQueueTime bounds the wait for another call that works on the same sale.
	maxQueueTime = 45 * time.Second
	queuePoll    = 25 * time.Millisecond
)

var (
	errReused = reply.Errorf(http.StatusConflict, "PAYMENT_REUSED",
		"This payment is for another request, and one payment buys one decision. Sign a new one.")
	errPending = reply.Errorf(http.StatusServiceUnavailable, "SETTLEMENT_PENDING",
		"The payment may have been settled, and that is not known yet. Send the same request again: it will not be charged twice.")
	errUnavailable = reply.Errorf(http.StatusServiceUnavailable, "UNAVAILABLE",
		"safe4 cannot sell a decision now. Send the same request again: it will not be charged twice.")
	errNoFacilitator = reply.Errorf(http.StatusServiceUnavailable, "FACILITATOR_UNAVAILABLE",
		"The payment could not be verified, and nothing was charged. Try again.")
)

// Seller sells one firewall's decisions. Several may share a store.
type Seller struct {
	*Terms
	Firewall *firewall.Firewall
}

// purchase is one paid call.
type purchase struct {
	question *firewall.Question
	url      string
	payment  *x402.Received
	signed   x402.Terms
	// request is the question's fingerprint, and order its key among this wallet's.
	request, order string
	// offer is the one that the payment answers. Without one, unfit says why.
	offer x402.Requirements
	unfit error
}

// Sell answers a stranger's question once its payment is settled. The payment
// may be given several times, as JSON or base64. A *Challenge asks for one.
func (s *Seller) Sell(ctx context.Context, question *firewall.Question, url string, payment []string) (*firewall.Decision, error) {
	// What could get no decision is refused before any charge.
	if err := question.CheckUnbound(); err != nil {
		return nil, err
	} else if len(payment) == 0 {
		return nil, s.refuse(url, codeRequired, "One decision costs $%s. Pay one of the offers, and send the same request with that payment.", s.Price)
	}
	p := &purchase{question: question, url: url}
	made, err := s.sell(ctx, p, payment)
	if refusal, ok := errors.AsType[*decision.Refusal](err); ok {
		return nil, s.refuse(url, string(refusal.Code), "%s", refusal.Text)
	}
	_, isChallenge := errors.AsType[*Challenge](err)
	if _, isAnswer := errors.AsType[*reply.Error](err); err != nil && !isChallenge && !isAnswer {
		// The cause can name a database or a path, which is no stranger's business.
		s.warn("a decision could not be sold", p.signed.Identity, err)
		return nil, errUnavailable
	}
	return made, err
}

// Identify reads the copies of a call's payment, and checks its signature.
func Identify(ctx context.Context, reader *x402.Reader, copies []string) (payment *x402.Received, signed x402.Terms, err error) {
	for _, written := range copies {
		next, err := x402.Receive(written)
		if err == nil && payment != nil {
			_, err = x402.OnePayment(payment.Payment, next.Payment)
		}
		if err != nil {
			return nil, signed, err
		}
		payment = next
	}
	signed, err = reader.Verify(ctx, payment.Payment, nil)
	return payment, signed, err
}

func (s *Seller) sell(ctx context.Context, p *purchase, copies []string) (made *firewall.Decision, err error) {
	if p.payment, p.signed, err = Identify(ctx, s.Firewall.Policy.Reader, copies); err != nil {
		return nil, err
	}
	p.request = p.question.Fingerprint()
	p.order = store.HashedKey("order/", p.signed.Payer+" request "+p.request)
	if p.question.Key != "" {
		p.order = store.HashedKey("order/", p.signed.Payer+" key "+p.question.Key)
	}
	// A payment that is on file needs no offer: the price may have changed since.
	p.offer, p.unfit = s.findOffer(p)
	for {
		held, err := s.acquire(ctx, p)
		if err != nil {
			return nil, err
		} else if held.State == delivered {
			return s.decide(ctx, p, held)
		}
		made, err = s.complete(ctx, p, held)
		// If an earlier payment for this request has come to nothing, this one takes its place.
		if _, failed := errors.AsType[*Challenge](err); !failed || held.Fee.Identity == p.signed.Identity {
			return made, err
		}
	}
}

// findOffer checks a payment against safe4's own terms.
func (s *Seller) findOffer(p *purchase) (x402.Requirements, error) {
	offer, err := s.challenge.Match(p.signed)
	switch {
	case err != nil:
		return x402.Requirements{}, err
	case p.signed.Method != x402.MethodEIP3009:
		return x402.Requirements{}, decision.Refuse(decision.PaymentUnsupported, "Only an EIP-3009 authorization is accepted, and this is %s.", p.signed.Method)
	case !p.signed.Expiry.After(s.Firewall.Time()):
		return x402.Requirements{}, s.refuse(p.url, codeInvalid, "The payment has expired. Sign a new one.")
	}
	return s.Offers[slices.IndexFunc(s.challenge.Offers, func(own x402.Offer) bool {
		return own.Network == offer.Network && own.Asset == offer.Asset
	})], nil
}

// acquire returns the sale that answers a purchase: one that is delivered, or
// one that this call now holds. Only a payment that the facilitator has found
// good gets a record, so an empty wallet cannot fill the store.
func (s *Seller) acquire(ctx context.Context, p *purchase) (*sale, error) {
	var asked bool
	var rejection error
	for deadline := time.Now().Add(maxQueueTime); ; {
		var held *sale
		err := s.Firewall.Store.UpdateReading(ctx, p.reads, func(tx *store.Tx) (err error) {
			held, err = p.claim(tx, s.Firewall.Time(), asked && rejection == nil)
			return err
		})
		switch {
		case errors.Is(err, errUnverified) && asked:
			// The store was read again, since another call may have cashed this very payment meanwhile.
			return nil, rejection
		case errors.Is(err, errUnverified):
			asked, rejection = true, s.verify(ctx, p)
		case errors.Is(err, errHeld) && time.Now().After(deadline):
			return nil, errPending
		case errors.Is(err, errHeld):
			time.Sleep(queuePoll)
		default:
			return held, err
		}
	}
}

func (s *Seller) verify(ctx context.Context, p *purchase) error {
	reason, err := s.askVerify(ctx, p.cheque())
	if err != nil {
		s.warn("a payment for a decision could not be verified", p.signed.Identity, err)
		return errNoFacilitator
	} else if reason != "" {
		return s.refuse(p.url, codeInvalid, "The facilitator refused the payment: %s.", reason)
	}
	return nil
}

func (p *purchase) cheque() *x402.Cheque {
	return &x402.Cheque{Payload: p.payment.Payload, Accepted: p.offer, Resource: resourceAt(p.url)}
}

// decide files the decision under the payment that was cashed, so it is made once.
func (s *Seller) decide(ctx context.Context, p *purchase, paid *sale) (*firewall.Decision, error) {
	question := *p.question
	question.Key, question.Fee = paid.Fee.Identity, &paid.Fee
	return s.Firewall.Authorize(ctx, config.Stranger(p.signed.Payer, s.perPayment, s.daily), &question)
}

func (s *Seller) warn(what, identity string, err error) {
	if log := s.Firewall.Log; log != nil {
		log.Warn(what, "payment_id", identity, "error", err)
	}
}
