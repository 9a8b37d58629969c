package firewall

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// Screen judges each offer of a challenge before the agent signs, and reserves
// nothing. It returns which offers to keep or, if none would be allowed, the
// recorded refusal of the one that came closest.
func (f *Firewall) Screen(ctx context.Context, request *Request, challenge *x402.Challenge) (keep []bool, refused *Decision, err error) {
	offers := make([]*purchase, len(challenge.Offers))
	for i, offer := range challenge.Offers {
		c := f.open(request, StageChallenge)
		terms, err := f.Policy.Reader.Quote(offer, c.facts.Time)
		if err == nil {
			c.setTerms(&terms, decision.FromOffer)
		} else if c.facts.Refusal, _ = errors.AsType[*decision.Refusal](err); c.facts.Refusal == nil {
			return nil, nil, err
		}
		f.score(ctx, c, offer.Description)
		offers[i] = c
	}
	if keep, refused, err = f.screen(ctx, offers); err != nil || refused == nil || refused.ApprovalID == "" {
		return keep, refused, err
	}
	// Nothing is signed yet, so the challenge can wait for the human.
	wait := max(f.Policy.ApprovalWait, time.Duration(request.Agent.Rules.Task.ApprovalWaitSeconds)*time.Second)
	if answered, err := f.AwaitApproval(ctx, refused.ApprovalID, wait); err != nil || answered.Status == approval.Pending {
		return nil, refused, nil //nolint:nilerr // the refusal on record stands
	}
	return f.screen(ctx, offers)
}

func (f *Firewall) screen(ctx context.Context, offers []*purchase) (keep []bool, refused *Decision, err error) {
	keep = make([]bool, len(offers))
	err = f.Store.PeekReading(ctx, offers[0].reads, func(tx *store.Tx) error {
		for i, c := range offers {
			if err := f.judge(tx, c); err != nil {
				return err
			}
			keep[i] = c.verdict.Allowed()
		}
		return nil
	})
	if err != nil || slices.Contains(keep, true) {
		return keep, nil, err
	}
	closest := slices.MaxFunc(offers, func(a, b *purchase) int { return a.progress() - b.progress() })
	if refused, err = f.decide(ctx, closest); err != nil || !refused.Allows() {
		return nil, refused, err
	}
	// Budget came free between the two looks.
	keep[slices.Index(offers, closest)] = true
	return keep, nil, nil
}

// progress ranks refused offers. The one that came furthest has the reason that
// is of most use: "over budget" says more than "unsupported scheme".
func (c *purchase) progress() int {
	const reachedChecks, onlyAsks = 2, 10
	progress := 0
	if c.terms != nil {
		progress++
	}
	if len(c.verdict.Checks) > 0 {
		progress += reachedChecks
	}
	if c.verdict.Outcome == decision.Ask {
		progress += onlyAsks
	}
	return progress
}
