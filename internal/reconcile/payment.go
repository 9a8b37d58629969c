package reconcile

import (
	"bytes"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/go-json-experiment/json"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/x402"
)

// payment is what was signed for a payment that safe4 let out. A Solana payment's addresses are empty.
type payment struct {
	Identity, Scheme, Method, Network string
	Token, Payer, Payee               common.Address
	Nonce                             common.Hash
	// Atomic is the most that can move, and Amount its worth when it was allowed.
	Atomic  *uint256.Int
	Amount  decision.Money
	Expiry  int64
	Agent   string
	Allowed time.Time

	// These come from the ledger. The hint is the transaction that the seller named.
	open bool
	hint string
}

var paymentStage, allowed = []byte(`"stage":"` + firewall.StagePayment + `"`), []byte(`"decision":"` + firewall.Allowed + `"`)

// readAllowed reads an audit entry that let a payment out for the first time. It is false for any other.
func readAllowed(line []byte) (p payment, ok bool, err error) {
	if !bytes.Contains(line, paymentStage) || !bytes.Contains(line, allowed) {
		return p, false, nil
	}
	var entry struct {
		Time     time.Time `json:"time"`
		Stage    string    `json:"stage"`
		Decision string    `json:"decision"`
		Agent    string    `json:"agent"`
		Facts    struct {
			Payment decision.Payment `json:"payment"`
			Ledger  decision.Ledger  `json:"ledger"`
		} `json:"facts"`
	}
	if err := json.Unmarshal(line, &entry); err != nil {
		return p, false, fmt.Errorf("reading an audit entry: %w", err)
	}
	signed := entry.Facts.Payment
	if entry.Stage != firewall.StagePayment || entry.Decision != firewall.Allowed || entry.Facts.Ledger.Resent || len(signed.Payees) == 0 {
		return p, false, nil
	}
	p = payment{
		Identity: signed.Identity, Scheme: signed.Scheme, Method: signed.Method, Network: signed.Network,
		Nonce: x402.NonceOf(signed.Method, signed.Identity), Amount: signed.Amount, Expiry: signed.Expiry, Agent: entry.Agent, Allowed: entry.Time,
	}
	if common.IsHexAddress(signed.Payer) {
		p.Token, p.Payer, p.Payee = common.HexToAddress(signed.Asset), common.HexToAddress(signed.Payer), common.HexToAddress(signed.Payees[0])
	}
	p.Atomic, err = uint256.FromDecimal(signed.Atomic)
	return p, err == nil, err
}

// findPayment looks up any payment that safe4 has ever let out, followed yet or not.
func findPayment(from store.Snapshot, identity string) (p payment, found bool, err error) {
	filed, found, err := ledger.ReadPayment(from, identity)
	if !found {
		return p, false, err
	}
	line, err := audit.Entry(from, filed.Entry)
	if err != nil {
		return p, false, err
	}
	p, found, err = readAllowed(line)
	p.open, p.hint = !filed.State.Final(), filed.Transaction
	return p, found && p.Identity == identity, err
}

// paysStraight reports whether the tokens go to the payee, and not to a scheme's contract.
func (p payment) paysStraight() bool {
	return p.Scheme == x402.SchemeExact || p.Scheme == x402.SchemeUpto
}

// fits reports whether a transfer is one that the payment's signature allows.
func (p payment) fits(t *transfer) bool {
	switch {
	case t.log.Address != p.Token || t.from != p.Payer || t.value.Gt(p.Atomic) || p.Scheme != x402.SchemeUpto && !t.value.Eq(p.Atomic):
		return false
	case p.paysStraight():
		return t.to == p.Payee
	}
	// With Permit2 it is the collector that picks the recipient.
	return p.Method == x402.MethodPermit2 || x402.IsCollector(p.Scheme, t.to)
}

// conclusion is the chain's word on one payment.
type conclusion struct {
	payment payment
	firewall.Conclusion
}

func (p payment) conclude(state ledger.State, block uint64, reason string) *conclusion {
	c := &conclusion{p, firewall.Conclusion{PaymentID: p.Identity, Network: p.Network, State: state, Reason: reason, Block: block}}
	if state == ledger.Released {
		c.Keep = new(decision.Money)
	}
	return c
}

// confirm concludes that a transfer is the payment's own.
func (p payment) confirm(t *transfer) *conclusion {
	c := p.conclude(ledger.Confirmed, t.log.BlockNumber, "The transfer is in a finalized block.")
	c.Transaction, c.Atomic, c.Keep = t.log.TxHash.Hex(), t.value.Dec(), new(p.Amount.Share(t.value, p.Atomic))
	if p.Scheme != x402.SchemeUpto {
		c.Keep = nil // a channel's deposit can be counted at more than it moves
	}
	return c
}

func (r *Reconciler) record(tx *store.Tx, c *conclusion) error {
	forget(tx, c.payment)
	return r.Firewall.Conclude(tx, c.Conclusion)
}
