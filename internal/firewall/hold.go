package firewall

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/store"
)

// maxShownURL is more than servers take.
const maxShownURL = 64 << 10

// binding is equal for purchases that a human would be shown as the same.
func (c *purchase) binding() string {
	what := c.request.Key()
	if c.asked != nil {
		what = c.asked.fingerprint()
	}
	return store.HashedKey("", strings.Join([]string{c.sellerBinding(), what, c.facts.Seller.Description}, "\n"))
}

// sellerBinding is equal for one task's purchases from one service and payee.
func (c *purchase) sellerBinding() string {
	service := cmp.Or(c.facts.Service.Name, seller(c.request.Host))
	parts := []string{c.account.Agent, c.account.Task, service, seller(c.request.Host), strings.Join(c.facts.Payment.Payees, " ")}
	if task := c.facts.Principal.Task; task != nil {
		parts = append(parts, task.Text) // an edited task is not the one that was shown
	}
	return store.HashedKey("", strings.Join(parts, "\n"))
}

// readApprovals adds to the facts what humans have agreed to.
func (c *purchase) readApprovals(tx *store.Tx) (err error) {
	if c.bound, err = approval.Bound(tx, c.binding(), c.facts.Time); err != nil {
		return err
	}
	if !c.facts.Request.Gated {
		grants, err := approval.Grants(tx, c.sellerBinding())
		if err != nil {
			return err
		}
		c.facts.Approvals = slices.Clone(grants)
	}
	for _, earlier := range c.bound {
		// A payment that is sent again needs no second yes.
		again := earlier.Status == approval.Used && c.facts.Ledger.Resent && earlier.UsedBy == c.facts.Payment.Identity
		if (earlier.Status == approval.Approved || again) && !c.facts.Payment.Amount.Exceeds(earlier.Amount) {
			c.facts.Approvals = append(c.facts.Approvals, earlier.Waiver())
		}
	}
	return nil
}

// useApprovals uses up the approvals that let a purchase out.
func (c *purchase) useApprovals(tx *store.Tx) (err error) {
	for _, earlier := range c.bound {
		if earlier.Status == approval.Approved && !c.facts.Payment.Amount.Exceeds(earlier.Amount) && !c.facts.Ledger.Resent {
			earlier.UsedBy = c.facts.Payment.Identity
			err = errors.Join(err, approval.Move(tx, earlier, approval.Used))
		}
	}
	return err
}

// hold puts a question to a human, or joins the one that is open already. Of a
// denial, a human is only told, if it comes from a budget.
func (f *Firewall) hold(tx *store.Tx, c *purchase) error {
	c.held, c.opened = nil, false
	if c.verdict.Outcome == decision.Deny {
		return f.warnOfBudgets(tx, c)
	} else if c.verdict.Outcome != decision.Ask || c.request.Agent.Stranger || c.stage == StageDryRun {
		return nil
	}
	for _, earlier := range c.bound {
		if earlier.Status == approval.Rejected {
			// Asking again must not wear a human down.
			c.verdict.Reason += " A human has rejected it (" + earlier.ID + "), so do not ask again."
			return nil
		} else if earlier.Status == approval.Pending && c.fits(earlier) {
			c.held = earlier
		}
	}
	if c.held == nil {
		question := c.question()
		if err := f.OpenApproval(tx, question); errors.Is(err, approval.ErrTooMany) {
			c.verdict.Reason += " No human was asked, because this agent has too many approvals waiting."
			return nil
		} else if err != nil {
			return err
		}
		c.held, c.opened = question, true
	}
	c.verdict.Reason += " A human has been asked. Try again once that is approved."
	return nil
}

// fits reports whether a yes to an open approval would let this purchase out.
func (c *purchase) fits(open *approval.Approval) bool {
	shown := open.Codes()
	return !c.facts.Payment.Amount.Exceeds(open.Amount) &&
		!slices.ContainsFunc(c.verdict.Questions, func(question decision.Check) bool { return !slices.Contains(shown, question.Code) })
}

func (c *purchase) question() *approval.Approval {
	facts := &c.facts
	question := &approval.Approval{
		ID: store.NewID("apr", facts.Time), Kind: approval.Purchase, Agent: c.account.Agent, TaskID: c.account.Task,
		Method: facts.Request.Method, Destination: facts.Request.URL, Description: facts.Seller.Description,
		Payees: facts.Payment.Payees, Amount: facts.Payment.Amount, Reasons: c.verdict.Questions,
		Binding: c.binding(), Seller: c.sellerBinding(),
	}
	if task := facts.Principal.Task; task != nil {
		question.Task = task.Text
	}
	switch {
	case c.asked != nil:
		question.Destination, question.Description = facts.Claims.Counterparty, facts.Claims.Purchase
	case facts.Request.Gated:
		question.Kind, question.Body, question.Seller = approval.Request, redact.Credentials(c.request.BodyStart), ""
		question.URL = redact.Shorten(redact.Parameters(c.request.url()), maxShownURL)
	}
	return question
}
