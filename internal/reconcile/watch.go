package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/go-json-experiment/json"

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
