package reconcile

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/rpc"

	"github.com/safe4-proxy/safe4/internal/ledger"
)

// solanaLife is how long after it is signed a transaction can still land and be finalized.
const solanaLife = 2 * time.Minute

var solanaSignature = regexp.MustCompile(`^[1-9A-HJ-NP-Za-km-z]{86,88}$`)

// checkCluster uses that a cluster's CAIP-2 name is the start of its genesis hash.
func (r *RPC) checkCluster(ctx context.Context) error {
	var genesis string
	if err := r.ask(ctx, call(&genesis, "getGenesisHash")); err != nil {
		return err
	}
	if _, name, _ := strings.Cut(string(r.Network), ":"); !strings.HasPrefix(genesis, name) {
		return fmt.Errorf("the node serves another cluster than %s", r.Network)
	}
	return nil
}

// landed is a finalized transaction. It is empty if the node knows of none.
type landed struct {
	Slot uint64 `json:"slot"`
	// Transaction is the wire form and the name of its encoding.
	Transaction [2]string `json:"transaction"`
	Meta        *struct {
		Err any `json:"err"`
	} `json:"meta"`
}

// succeededWith reports whether the transaction ran the message with this hash.
func (l landed) succeededWith(hash [32]byte) bool {
	const signatureBytes = 64
	wire, err := base64.StdEncoding.DecodeString(l.Transaction[0])
	if err != nil || len(wire) == 0 || l.Meta == nil || l.Meta.Err != nil {
		return false
	}
	start := 1 + int(wire[0])*signatureBytes
	return start < len(wire) && sha256.Sum256(wire[start:]) == hash
}

// judgeSolana confirms the payments whose sellers named their true transaction.
// Nothing is released: a node cannot prove that a transaction never landed.
func (r *Reconciler) judgeSolana(ctx context.Context, payments []payment) ([]*conclusion, error) {
	var calls []rpc.BatchElem
	named, conclusions := make([]landed, len(payments)), make([]*conclusion, len(payments))
	for i, p := range payments {
		if solanaSignature.MatchString(p.hint) {
			calls = append(calls, call(&named[i], "getTransaction", p.hint, map[string]any{"commitment": "finalized", "encoding": "base64", "maxSupportedTransactionVersion": 0}))
		}
	}
	if len(calls) == 0 {
		return conclusions, nil
	}
	if err := r.RPC.checkCluster(ctx); err != nil {
		return nil, err
	}
	for _, one := range calls {
		// A seller can name what the node refuses to show, and must not hold up the others.
		if err := r.RPC.ask(ctx, one); err != nil && !isRefusal(err) {
			return nil, err
		}
	}
	for i, p := range payments {
		if named[i].succeededWith(p.Nonce) {
			conclusions[i] = p.conclude(ledger.Confirmed, named[i].Slot, "The signed message is in a finalized block.")
			conclusions[i].Transaction, conclusions[i].Atomic = p.hint, p.Atomic.Dec()
		}
	}
	return conclusions, nil
}
