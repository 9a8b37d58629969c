package firewall

import (
	"errors"
	"net"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

// unsignedLifeSeconds is how long a payment that signs no expiry is taken to be
// cashable. A Solana blockhash lasts about 90 seconds.
const unsignedLifeSeconds = 120

// reads loads what a decision does, for a store that fetches ahead.
func (c *purchase) reads(tx *store.Tx) error {
	trial := *c
	_, err := audit.HeadIn(tx)
	return errors.Join(err, trial.readLedger(tx))
}

// readLedger adds to the facts what has been spent, sent and stopped before.
func (c *purchase) readLedger(tx *store.Tx) (err error) {
	known := &c.facts.Ledger
	if *known, err = ledger.Spent(tx, c.account, c.facts.Time); err != nil {
		return err
	}
	if c.asked != nil {
		err = c.readCounterparty(tx)
	} else if c.terms != nil {
		err = c.readPayment(tx)
	}
	return errors.Join(err, readStops(tx, c.request.Agent, &c.facts))
}

func (c *purchase) readPayment(tx *store.Tx) (err error) {
	known := &c.facts.Ledger
	if c.pins {
		if known.Pinned, err = ledger.Pinned(tx, seller(c.request.Host)); err != nil {
			return err
		}
	}
	if c.stage == StagePayment {
		earlier, found, err := ledger.FindPayment(tx, c.terms.Identity)
		if err != nil {
			return err
		}
		known.Resent, known.Reused = found && earlier.Use == c.use(), found && earlier.Use != c.use()
	}
	// A channel's seller answers 402 to correct a voucher, so a second one is no repeat.
	if c.terms.Channel != nil {
		return c.readChannel(tx)
	}
	if known.Undelivered, err = c.attempts.Undelivered(tx, c.facts.Time); err != nil || known.Resent {
		return err
	}
	return c.readCredit(tx)
}

// readCredit finds what was counted when the agent asked about this purchase.
func (c *purchase) readCredit(tx *store.Tx) (err error) {
	known, amount := &c.facts.Ledger, c.facts.Payment.Amount
	name, _, _ := net.SplitHostPort(c.request.Host)
	names := slices.Compact([]string{name, seller(c.request.Host), c.terms.Payees[0]})
	if c.credit, err = ledger.FindCredit(tx, c.account, names, c.facts.Time, amount); c.credit == nil {
		return err
	}
	known.Prepaid, known.CreditEntry = c.credit.Amount.Min(amount), c.credit.Entry
	if c.facts.Time.Sub(time.UnixMilli(c.credit.At)) < c.account.RatePeriod {
		known.Recent = max(known.Recent-1, 0)
	}
	return nil
}

// readChannel judges a channel payment by what it adds: its deposit, or the
// step that its voucher takes, whichever is more.
func (c *purchase) readChannel(tx *store.Tx) error {
	signed, asset := c.terms.Channel, c.terms.Asset
	if c.stage != StagePayment {
		// Only the signed payment shows whether the channel needs a deposit.
		c.facts.Payment.Amount = asset.Value(&signed.Price)
		c.facts.Ledger.Prepaid = c.facts.Payment.Amount
		return nil
	}
	before, err := ledger.FindChannel(tx, c.account, signed.ID)
	c.channel = before.After(asset.Value(&signed.Deposit), asset.Value(&signed.Total))
	charge := c.channel.Counted.Sub(before.Counted)
	c.facts.Payment.Amount = charge.Max(c.channel.Total.Sub(before.Total))
	c.facts.Ledger.Prepaid = c.facts.Payment.Amount.Sub(charge)
	return err
}

// takesEffect reports whether the decision lets something out, and is not only advice.
func (c *purchase) takesEffect() bool {
	return c.verdict.Allowed() && c.stage != StageChallenge && c.stage != StageDryRun
}

// reserve counts an allowed payment. After the commit it may leave at any
// moment, so no crash and no answer from the seller takes it back.
func (c *purchase) reserve(tx *store.Tx, entry uint64) (err error) {
	now, amount := c.facts.Time, c.facts.Charge()
	switch {
	case c.asked != nil:
		if !c.account.Apart {
			err = ledger.AddCredit(tx, c.account, c.asked.counterparty, now, amount, entry)
		}
		return errors.Join(err, ledger.Charge(tx, c.account, now, amount))
	case c.terms == nil:
		return nil
	case c.terms.Channel == nil:
		err = c.attempts.Begin(tx, now, c.cashableUntil())
	}
	if c.facts.Ledger.Resent {
		return err
	}
	if c.terms.Channel != nil {
		ledger.SaveChannel(tx, c.account, c.terms.Channel.ID, c.channel)
	}
	if c.pins && c.facts.Ledger.Pinned == nil {
		ledger.Pin(tx, seller(c.request.Host), c.terms.Payees)
	}
	if c.credit != nil {
		amount = c.facts.Payment.Amount
		err = errors.Join(err, c.credit.Use(tx, c.account, now, amount))
	}
	ledger.OpenPayment(tx, c.terms.Identity, ledger.Payment{Use: c.use(), Amount: amount, At: now, Entry: entry, State: ledger.Unconfirmed})
	return errors.Join(err, ledger.Charge(tx, c.account, now, amount))
}

func (c *purchase) use() ledger.Use {
	return ledger.Use{Agent: c.account.Agent, Task: c.account.Task, Host: seller(c.request.Host), Digest: c.terms.Digest}
}

func (c *purchase) cashableUntil() int64 {
	if expiry := c.facts.Payment.Expiry; expiry != 0 {
		return expiry
	}
	return c.facts.Time.Unix() + unsignedLifeSeconds
}

func (c *purchase) remaining() decision.Remaining {
	if c.takesEffect() {
		return c.facts.Remaining(c.facts.Charge())
	}
	return c.facts.Remaining(decision.Money{})
}
