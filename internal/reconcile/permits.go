package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// explainByPermits reads Permit2 payments that were cashed through another
// contract, as deposits, holds and batched settlements are. Permit2 has no event,
// so a transfer is explained by an open payment that fits it and whose nonce was
// spent in its block. That is enough to raise no alarm, and too little to return budget.
func (r *Reconciler) explainByPermits(ctx context.Context, found *events, head block) error {
	taken := map[string]bool{}
	for _, t := range found.transfers {
		if t.cause != nil {
			taken[t.cause.PaymentID] = true
		}
	}
	open := map[common.Address][]payment{}
	for _, t := range found.unexplained() {
		permits, loaded := open[t.from]
		if !loaded {
			var err error
			if permits, err = r.openPermits(ctx, t.from); err != nil {
				return err
			}
			open[t.from] = permits
		}
		permits = slices.DeleteFunc(slices.Clone(permits), func(p payment) bool { return taken[p.Identity] || !p.fits(t) })
		p, err := r.firstSpentIn(ctx, likeliestFirst(permits, t), t.log.BlockNumber, head)
		if err != nil {
			return err
		} else if p == nil {
			continue
		}
		taken[p.Identity], t.cause = true, p.confirm(t)
		if p.Scheme == x402.SchemeUpto {
			t.cause = p.conclude(ledger.Closed, t.log.BlockNumber, "It was cashed through another contract, so the amount is not proven.")
		}
	}
	return nil
}

func (r *Reconciler) openPermits(ctx context.Context, wallet common.Address) (permits []payment, err error) {
	err = r.Firewall.Store.Read(ctx, func(from store.Snapshot) error {
		return from.Scan(permitsOf(string(r.RPC.Network), wallet), "", func(_ string, value []byte) error {
			permits = append(permits, payment{})
			return json.Unmarshal(value, &permits[len(permits)-1])
		})
	})
	return permits, err
}

// likeliestFirst starts with the payments that fit the fewest other transfers,
// so that none is left without its own. The input is the sender's to choose, and only breaks ties.
func likeliestFirst(permits []payment, t *transfer) []payment {
	last := func(is bool) int {
		if is {
			return 1
		}
		return 0
	}
	unnamed := map[common.Hash]int{}
	for _, p := range permits {
		unnamed[p.Nonce] = last(!bytes.Contains(t.sent.Input, p.Nonce[:]))
	}
	slices.SortFunc(permits, func(a, b payment) int {
		return cmp.Or(
			last(a.Scheme != x402.SchemeExact)-last(b.Scheme != x402.SchemeExact), a.Atomic.Cmp(b.Atomic),
			last(!a.paysStraight())-last(!b.paysStraight()), unnamed[a.Nonce]-unnamed[b.Nonce], cmp.Compare(a.Expiry, b.Expiry))
	})
	return permits
}

// firstSpentIn finds a payment whose nonce was spent in a block. A node that has
// dropped that block's state can only say whether it is spent by now.
func (r *Reconciler) firstSpentIn(ctx context.Context, permits []payment, number uint64, head block) (*payment, error) {
	// The first is nearly always the one, so it is asked about alone.
	for size := 1; len(permits) > 0; size = callsPerBatch {
		some := permits[:min(size, len(permits))]
		permits = permits[len(some):]
		var after []nonceState
		before, err := r.RPC.noncesUsed(ctx, some, hexutil.Uint64(number-1))
		if err == nil {
			after, err = r.RPC.noncesUsed(ctx, some, hexutil.Uint64(number))
		}
		if isRefusal(err) {
			before = make([]nonceState, len(some))
			after, err = r.RPC.noncesUsed(ctx, some, head.byHash())
		}
		if err != nil {
			return nil, err
		}
		for i := range some {
			if before[i] != used && after[i] == used {
				return &some[i], nil
			}
		}
	}
	return nil, nil
}
