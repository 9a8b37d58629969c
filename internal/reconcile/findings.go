package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// finding is one log that changes the books. It has one of its last three fields.
type finding struct {
	at        position
	concluded *conclusion
	cancelled *cancellation
	bypass    *firewall.Bypass
}

func (r *Reconciler) findings(found *events, wallets map[common.Address][]user, assets map[common.Address]x402.Asset) (findings []finding) {
	for _, c := range found.cancellations {
		findings = append(findings, finding{at: positionOf(c.log), cancelled: &c})
	}
	for _, t := range found.transfers {
		if t.cause != nil {
			findings = append(findings, finding{at: positionOf(t.log), concluded: t.cause})
		}
	}
	for _, t := range found.unexplained() {
		asset, priced := assets[t.log.Address]
		agents := r.agentsAt(wallets[t.from], t.time)
		if !priced || len(agents) == 0 || t.to == t.from || slices.Contains(r.Watch.Ignored, t.to) || slices.Contains(r.Watch.Ignored, t.from) {
			continue
		}
		findings = append(findings, finding{at: positionOf(t.log), bypass: &firewall.Bypass{
			Agents: agents, Network: string(r.RPC.Network), Wallet: hexutil.Encode(t.from[:]), To: hexutil.Encode(t.to[:]),
			Asset: asset.Address, Atomic: t.value.Dec(), Amount: asset.Value(t.value),
			Block: t.log.BlockNumber, Transaction: t.log.TxHash.Hex(), LogIndex: t.log.Index,
		}})
	}
	slices.SortFunc(findings, func(a, b finding) int { return a.at.compare(b.at) })
	return findings
}

// agentsAt names the agents that were known to use a wallet at a time, and still exist.
func (r *Reconciler) agentsAt(users []user, time int64) (agents []string) {
	for _, u := range users {
		if u.Since <= time && r.Firewall.Policy.Agents[u.Agent] != nil {
			agents = append(agents, u.Agent)
		}
	}
	slices.Sort(agents)
	return slices.Compact(agents)
}

// commit records a page's findings. Each transaction also moves the position
// past its own, so no crash and no second worker records one twice.
func (r *Reconciler) commit(ctx context.Context, findings []finding, from, end position) error {
	findings = slices.DeleteFunc(findings, func(f finding) bool { return f.at.compare(from) < 0 })
	for from != end {
		some, to := findings, end
		if len(some) > paymentsPerCommit {
			some, to = findings[:paymentsPerCommit], findings[paymentsPerCommit].at
		}
		err := r.Firewall.Store.Update(ctx, func(tx *store.Tx) error {
			if err := move(tx, r.positionKey(), from, to); err != nil {
				return err
			}
			return r.apply(tx, some)
		})
		if err != nil {
			return err
		}
		for _, f := range some {
			if b := f.bypass; b != nil {
				r.Log.Warn("a transfer bypassed safe4", "agents", b.Agents, "network", b.Network, "wallet", b.Wallet, "amount", b.Amount.String(), "transaction", b.Transaction)
			}
		}
		findings, from = findings[len(some):], to
	}
	return nil
}

func (r *Reconciler) apply(tx *store.Tx, findings []finding) (err error) {
	bypasses := map[string][]firewall.Bypass{}
	for _, f := range findings {
		switch {
		case f.concluded != nil && f.concluded.State == ledger.Closed:
			// The payment has had its one transfer, but a proof may still come before it expires.
			forget(tx, f.concluded.payment)
		case f.concluded != nil:
			err = errors.Join(err, r.record(tx, f.concluded))
		case f.cancelled != nil:
			err = errors.Join(err, noteCancellation(tx, f.cancelled))
		default:
			bypasses[f.bypass.Wallet] = append(bypasses[f.bypass.Wallet], *f.bypass)
		}
	}
	for _, wallet := range slices.Sorted(maps.Keys(bypasses)) {
		err = errors.Join(err, r.Firewall.ReportBypasses(tx, bypasses[wallet], r.Watch.Freeze))
	}
	return err
}

// noteCancellation keeps the proof, for the payment's expiry, that its nonce moved nothing.
func noteCancellation(tx *store.Tx, c *cancellation) error {
	filed, _, err := ledger.FindPayment(tx, c.payment.Identity)
	if !filed.State.Final() {
		tx.Save(cancelKey(c.payment), c.log.TxHash.Hex())
	}
	return err
}
