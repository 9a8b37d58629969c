package firewall

import (
	"errors"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

// unsignedLifeSeconds is how long a payment that signs no expiry is taken to be
// cashable. A Solana blockhash lasts about 90 seconds.
const unsignedLifeSeconds = 120

// readLedger adds to the facts what has been spent and sent before.
func (c *purchase) readLedger(tx *store.Tx) (err error) {
	known := &c.facts.Ledger
	if *known, err = ledger.Spent(tx, c.account, c.facts.Time); err != nil || c.terms == nil {
		return err
	}
	if c.pins {
		if known.Pinned, err = ledger.Pinned(tx, seller(c.request.Host)); err != nil {
			return err
		}
	}
	if c.stage == stagePayment {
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
	known.Undelivered, err = c.attempts().Undelivered(tx, c.facts.Time)
	return err
}

// readChannel judges a channel payment by what it adds: its deposit, or the
// step that its voucher takes, whichever is more.
func (c *purchase) readChannel(tx *store.Tx) error {
	signed, asset := c.terms.Channel, c.terms.Asset
	if c.stage != stagePayment {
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

func (c *purchase) reserves() bool { return c.stage == stagePayment && c.verdict.Allowed() }

// reserve counts an allowed payment. After the commit it may leave at any
// moment, so no crash and no answer from the seller takes it back.
func (c *purchase) reserve(tx *store.Tx, entry uint64) (err error) {
	if c.terms.Channel == nil {
		err = c.attempts().Begin(tx, c.facts.Time, c.cashableUntil())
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
	ledger.SavePayment(tx, c.terms.Identity, ledger.Payment{Use: c.use(), Amount: c.facts.Charge(), Entry: entry, State: ledger.Unconfirmed})
	return errors.Join(err, ledger.Charge(tx, c.account, c.facts.Time, c.facts.Charge()))
}

func (c *purchase) use() ledger.Use {
	return ledger.Use{Agent: c.account.Agent, Task: c.account.Task, Host: seller(c.request.Host), Digest: c.terms.Digest}
}

func (c *purchase) attempts() ledger.Attempts {
	return ledger.AttemptsAt(c.account, c.request.Key(), thisRun)
}

func (c *purchase) cashableUntil() int64 {
	if expiry := c.facts.Payment.Expiry; expiry != 0 {
		return expiry
	}
	return c.facts.Time.Unix() + unsignedLifeSeconds
}

func (c *purchase) remaining() decision.Remaining {
	if c.reserves() {
		return c.facts.Remaining(c.facts.Charge())
	}
	return c.facts.Remaining(decision.Money{})
}
