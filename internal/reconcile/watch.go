package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// Watch holds the operator's settings for the chain watch.
type Watch struct {
	// Wallets names the agents of wallets that are watched before they have paid.
	Wallets map[common.Address][]string
	// Ignored holds addresses to or from which no transfer is reported.
	Ignored []common.Address
	// Freeze stops a wallet's agents at a bypass.
	Freeze bool
}

const (
	maxPageBlocks = 2000
	pagesPerStep  = 20
	// pagesBeforeGrowth is how many full pages must be read before larger ones are tried again.
	pagesBeforeGrowth = 8
)

// position is a log's place in the chain. The stored one is the first not yet read.
type position struct {
	Block uint64 `json:"block"`
	Log   uint   `json:"log"`
}

func positionOf(log *types.Log) position { return position{log.BlockNumber, log.Index} }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.Block, other.Block), cmp.Compare(p.Log, other.Log))
}

func (r *Reconciler) positionKey() string { return "chain/watched/" + string(r.RPC.Network) }

// watch reads the known wallets' logs up to a finalized block, and reports
// whether it got there. Every payment cashed by then must have been followed.
func (r *Reconciler) watch(ctx context.Context, head block) (reached bool, err error) {
	at, wallets, err := r.resume(ctx)
	if err != nil {
		return false, err
	}
	end := position{Block: uint64(head.Number) + 1}
	assets := map[common.Address]x402.Asset{}
	for _, asset := range r.Firewall.Policy.Reader.Assets(r.RPC.Network) {
		assets[common.HexToAddress(asset.Address)] = asset
	}
	switch {
	case at.compare(end) >= 0:
		return true, nil
	case at == position{} || len(wallets) == 0 || len(assets) == 0:
		// What happened before the first look is not the watch's business.
		err = r.Firewall.Store.Update(ctx, func(tx *store.Tx) error { return move(tx, r.positionKey(), at, end) })
		return err == nil, err
	}
	tokens, addresses := slices.Collect(maps.Keys(assets)), slices.Collect(maps.Keys(wallets))
	for page := 0; page < pagesPerStep && at != end; page++ {
		logs, last, err := r.nextPage(ctx, tokens, addresses, at.Block, uint64(head.Number))
		if err != nil {
			return false, err
		}
		found, err := r.explain(ctx, logs, head)
		if err != nil {
			// The page may need more calls than the node's rate limit lets through.
			r.shrinkBelow(last - at.Block + 1)
			return false, err
		}
		next := position{Block: last + 1}
		if err := r.commit(ctx, r.findings(found, wallets, assets), at, next); err != nil {
			return false, err
		}
		at = next
	}
	return at == end, nil
}

// resume reads where the watch stands, and each wallet's users.
func (r *Reconciler) resume(ctx context.Context) (at position, wallets map[common.Address][]user, err error) {
	wallets = map[common.Address][]user{}
	for wallet, agents := range r.Watch.Wallets {
		for _, agent := range agents {
			wallets[wallet] = append(wallets[wallet], user{Agent: agent})
		}
	}
	err = r.Firewall.Store.Read(ctx, func(from store.Snapshot) error {
		if at, _, err = store.Read[position](from, r.positionKey()); err != nil {
			return err
		}
		return from.Scan(walletPrefix, "", func(key string, value []byte) error {
			var users []user
			err := json.Unmarshal(value, &users)
			wallet := common.HexToAddress(strings.TrimPrefix(key, walletPrefix))
			wallets[wallet] = append(wallets[wallet], users...)
			return err
		})
	})
	return at, wallets, err
}

// nextPage reads as many blocks as the node will give. Providers word their
// limits in many ways, so any refusal halves the range.
func (r *Reconciler) nextPage(ctx context.Context, tokens, wallets []common.Address, first, head uint64) (logs []types.Log, last uint64, err error) {
	for {
		r.pageBlocks = cmp.Or(r.pageBlocks, maxPageBlocks)
		size := min(r.pageBlocks, head-first+1)
		logs, err = r.RPC.logs(ctx, tokens, wallets, first, first+size-1)
		if isRefusal(err) && size > 1 {
			r.shrinkBelow(size)
			continue
		}
		if err == nil && size == r.pageBlocks {
			if r.fullPages++; r.fullPages == pagesBeforeGrowth {
				r.pageBlocks, r.fullPages = min(2*size, maxPageBlocks), 0
			}
		}
		return logs, first + size - 1, err
	}
}

func (r *Reconciler) shrinkBelow(blocks uint64) { r.pageBlocks, r.fullPages = max(blocks/2, 1), 0 }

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
