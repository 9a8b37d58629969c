package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/core/types"

	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	// A round asks about one batch of payments, so that even a node with a tight rate limit sees it through.
	roundsPerStep = 32
	// A payment that cannot be concluded waits as long again as it is overdue, within these bounds.
	shortestDelay, longestDelay = time.Minute, 24 * time.Hour
)

// judge concludes open payments. It leaves nil for one that must wait.
type judge func(payments []payment) ([]*conclusion, error)

// concludeDue puts the payments that are due at a time before a judge, and reports whether more are.
func (r *Reconciler) concludeDue(ctx context.Context, now time.Time, decide judge) (more bool, err error) {
	schedule := dueOn(string(r.RPC.Network))
	for range roundsPerStep {
		due, open, done, err := r.due(ctx, now)
		if err != nil || len(due) == 0 {
			r.dueSince = time.Time{}
			return false, err
		}
		conclusions, err := decide(open)
		if err != nil {
			return false, err
		}
		err = r.Firewall.Store.Update(ctx, func(tx *store.Tx) (err error) {
			for _, appointment := range due {
				schedule.Remove(tx, appointment)
			}
			for _, p := range done {
				forget(tx, p)
			}
			for i, p := range open {
				if conclusions[i] != nil {
					err = errors.Join(err, r.record(tx, conclusions[i]))
				} else if at, again := p.retryAt(now); again {
					schedule.Add(tx, store.Appointment{At: at, Name: p.Identity})
				}
			}
			return err
		})
		if err != nil {
			return false, err
		}
		r.dueSince = due[len(due)-1].At
	}
	return true, nil
}

func (r *Reconciler) due(ctx context.Context, now time.Time) (due []store.Appointment, open, done []payment, err error) {
	err = r.Firewall.Store.Read(ctx, func(from store.Snapshot) error {
		if due, err = dueOn(string(r.RPC.Network)).Due(from, r.dueSince, now, paymentsPerCommit); err != nil {
			return err
		}
		for i, appointment := range due {
			if len(open) == callsPerBatch {
				due = due[:i]
				break
			}
			switch p, found, err := findPayment(from, appointment.Name); {
			case err != nil:
				return err
			case found && p.open:
				open = append(open, p)
			case found:
				done = append(done, p)
			}
		}
		return nil
	})
	return due, open, done, err
}

func (p payment) retryAt(now time.Time) (at time.Time, again bool) {
	overdue := now.Sub(time.Unix(max(p.Expiry, p.Allowed.Unix()), 0))
	// A Solana payment that was never sent looks like one that the node has not seen, for ever.
	return now.Add(min(max(overdue, shortestDelay), longestDelay)), p.Method != x402.MethodSPLTransfer || overdue < longestDelay
}

// judgeExpired concludes payments that expired before a finalized block, by their
// nonces at that same block. A spent nonce waits until the watch has read that far.
func (r *Reconciler) judgeExpired(ctx context.Context, payments []payment, head block, watched bool) ([]*conclusion, error) {
	states, err := r.RPC.noncesUsed(ctx, payments, head.byHash())
	if err != nil {
		return nil, err
	}
	conclusions := make([]*conclusion, len(payments))
	var spent []payment
	var places []int
	for i, p := range payments {
		switch {
		case states[i] == unused:
			conclusions[i] = p.uncashed(head, "It expired unused.")
		case states[i] == used && watched:
			spent, places = append(spent, p), append(places, i)
		}
	}
	receipts, err := r.RPC.receipts(ctx, spent)
	for i := 0; i < len(spent) && err == nil; i++ {
		conclusions[places[i]], err = r.judgeSpent(ctx, spent[i], receipts[i], head)
	}
	return conclusions, err
}

// uncashed concludes a payment that has moved nothing, and never can.
func (p payment) uncashed(head block, reason string) *conclusion {
	if p.Scheme == x402.SchemeBatch {
		return p.conclude(ledger.Closed, uint64(head.Number), "The deposit was never made, but its voucher stays good against any other.")
	}
	return p.conclude(ledger.Released, uint64(head.Number), reason)
}

// judgeSpent concludes a payment whose nonce is spent and whose transfer the watch
// did not see, as when it is older than the watch. The seller's transaction is
// only a place to look: its logs are read as the watch would read them.
func (r *Reconciler) judgeSpent(ctx context.Context, p payment, named receipt, head block) (*conclusion, error) {
	var cancelledBy string
	err := r.Firewall.Store.Read(ctx, func(from store.Snapshot) (err error) {
		cancelledBy, _, err = store.Read[string](from, cancelKey(p))
		return err
	})
	if err != nil {
		return nil, err
	} else if cancelledBy != "" {
		c := p.uncashed(head, "Its payer cancelled it, and it has expired.")
		c.Transaction = cancelledBy
		return c, nil
	}
	found, err := r.explain(ctx, slices.DeleteFunc(named.Logs, func(log types.Log) bool {
		return named.Block > head.Number || log.Address != p.Token || len(log.Topics) < 2 || log.Topics[1] != topicOf(p.Payer)
	}), head)
	if err != nil {
		return nil, err
	}
	for _, t := range found.transfers {
		if t.cause != nil && t.cause.PaymentID == p.Identity {
			return t.cause, nil
		}
	}
	return p.conclude(ledger.Closed, uint64(head.Number), "Its nonce is spent, and no transfer is proven to be its own."), nil
}
