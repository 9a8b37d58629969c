package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// transfer is a token's Transfer event.
type transfer struct {
	log      *types.Log
	from, to common.Address
	value    *uint256.Int
	// sent and time are set only where the logs alone do not explain it.
	sent *transaction
	time int64
	// cause is nil while no payment explains the transfer.
	cause *conclusion
}

// cancellation is an open payment that its payer has cancelled.
type cancellation struct {
	log     *types.Log
	payment payment
}

// events is what some logs say, in the chain's order.
type events struct {
	transfers     []*transfer
	byTransaction map[common.Hash][]*transfer
	cancellations []cancellation
}

// explain finds the payment behind each transfer in the logs of whole, finalized
// transactions. A payment explains one transfer at most, so a copy of it is still a bypass.
func (r *Reconciler) explain(ctx context.Context, logs []types.Log, head block) (*events, error) {
	logs = slices.DeleteFunc(logs, func(log types.Log) bool { return len(log.Topics) != 3 })
	slices.SortFunc(logs, func(a, b types.Log) int { return positionOf(&a).compare(positionOf(&b)) })
	found := readTransfers(logs)
	if err := r.Firewall.Store.Read(ctx, func(from store.Snapshot) error { return r.explainByEvents(from, logs, found) }); err != nil {
		return nil, err
	}
	if err := r.RPC.addContext(ctx, found.unexplained()); err != nil {
		return nil, err
	}
	if err := r.Firewall.Store.Read(ctx, func(from store.Snapshot) error { return r.explainByProxyCalls(from, found) }); err != nil {
		return nil, err
	}
	return found, r.explainByPermits(ctx, found, head)
}

func readTransfers(logs []types.Log) *events {
	found := &events{byTransaction: map[common.Hash][]*transfer{}}
	for i := range logs {
		if log := &logs[i]; log.Topics[0] == transferEvent && len(log.Data) == common.HashLength {
			t := &transfer{log: log, from: addressOf(log.Topics[1]), to: addressOf(log.Topics[2]), value: new(uint256.Int).SetBytes(log.Data)}
			found.transfers = append(found.transfers, t)
			found.byTransaction[log.TxHash] = append(found.byTransaction[log.TxHash], t)
		}
	}
	return found
}

func addressOf(topic common.Hash) common.Address { return common.BytesToAddress(topic[:]) }

// unexplained leaves out transfers of nothing, which anyone can make from any wallet.
func (e *events) unexplained() []*transfer {
	return slices.DeleteFunc(slices.Clone(e.transfers), func(t *transfer) bool { return t.cause != nil || t.value.IsZero() })
}

// explainByEvents reads EIP-3009, whose events name the nonce. Other terms can be
// signed with the same nonce, so the transfer must fit too. Tokens differ in which event comes first.
func (r *Reconciler) explainByEvents(from store.Snapshot, logs []types.Log, found *events) error {
	for i := range logs {
		log := &logs[i]
		if log.Topics[0] != usedEvent && log.Topics[0] != cancelledEvent {
			continue
		}
		p, known, err := findPayment(from, x402.AuthorizationIdentity(r.RPC.Network, log.Address, addressOf(log.Topics[1]), log.Topics[2]))
		siblings := found.byTransaction[log.TxHash]
		switch {
		case err != nil:
			return err
		case !known:
		case log.Topics[0] == cancelledEvent:
			found.cancellations = append(found.cancellations, cancellation{log, p})
		default:
			if at := slices.IndexFunc(siblings, func(t *transfer) bool { return t.cause == nil && p.fits(t) }); at >= 0 {
				siblings[at].cause = p.confirm(siblings[at])
			}
		}
	}
	return nil
}

// explainByProxyCalls reads transactions that go straight to an official proxy.
// Only these prove which permit a transfer belongs to, and so what upto moved.
func (r *Reconciler) explainByProxyCalls(from store.Snapshot, found *events) error {
	for _, t := range found.unexplained() {
		call, ok := x402.ReadProxyCall(r.RPC.Network, *cmp.Or(t.sent.To, new(common.Address)), t.sent.Input)
		if !ok {
			continue
		}
		p, known, err := findPayment(from, call.Identity)
		if err != nil {
			return err
		}
		if known && p.fits(t) && p.signedAs(call) && t.value.Eq(&call.Amount) {
			t.cause = p.confirm(t)
		}
	}
	return nil
}

func (p payment) signedAs(call x402.ProxyCall) bool {
	return call.Scheme == p.Scheme && call.Token == p.Token && call.Payee == p.Payee && call.Permitted.Eq(p.Atomic) &&
		call.Deadline.Eq(uint256.NewInt(uint64(p.Expiry))) //nolint:gosec // an expiry is never negative
}
