package reconcile

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
	"github.com/safe4-proxy/safe4/x402"
)

const (
	network = "eip155:84532"
	// genesis is just after the recorded purchases were signed, and life is that of a new payment.
	genesis, life = 1798896620, 300
	urlKey        = "sesame-key"
	cent          = 10_000
)

var (
	usdc       = common.HexToAddress("0x036CbD53842c5426634e7929541eC2318f3dCF7e")
	uptoProxy  = common.HexToAddress("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002")
	wallet     = common.HexToAddress("0xa11ce")
	shop       = common.HexToAddress("0x5409")
	thief      = common.HexToAddress("0xbad")
	multicall  = common.HexToAddress("0xca11")
	ourAccount = ledger.Account{Agent: "a", Task: "t"}
)

// TestMain seeds the properties. -rapid.seed on the command line overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "402"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type testingT interface {
	storetest.T
	Fatalf(format string, args ...any)
}

// rig is a firewall with the agents a and b, a reconciler and a mock chain.
type rig struct {
	*Reconciler
	t      testingT
	node   *node
	server *httptest.Server
	disk   *storetest.Faulty
	now    time.Time
	nonces int
}

// newRig has taken its first look at the chain.
func newRig(t testingT) *rig {
	r := newIdleRig(t)
	r.step()
	return r
}

func newIdleRig(t testingT) *rig {
	r := &rig{t: t, now: time.Unix(genesis, 0), node: &node{chainID: 84532, blocks: []minedBlock{{time: genesis}}}, disk: &storetest.Faulty{Driver: new(storetest.Memory)}}
	r.server = httptest.NewServer(r.node)
	t.Cleanup(r.server.Close)
	var settings config.Config
	for _, name := range []string{"a", "b"} {
		settings.Agents = append(settings.Agents, config.Agent{Name: name, Task: &config.Task{ID: "t", Match: "off"}})
	}
	policy, err := settings.Compile(nil)
	r.must(err)
	wall := &firewall.Firewall{Policy: policy, Store: storetest.Open(t, r.disk), Now: func() time.Time { return r.now }}
	wall.Hooks.Notify = func(tx *store.Tx, now time.Time, notice firewall.Notice) error {
		_, err := audit.Append(tx, now, "notice", &notice)
		return err
	}
	r.Reconciler = &Reconciler{Firewall: wall, Log: slog.New(slog.DiscardHandler)}
	r.connect(network)
	return r
}

func (r *rig) connect(to x402.Network) {
	var err error
	r.RPC, err = NewRPC(to, r.server.URL+"/v2/"+urlKey)
	r.must(err)
}

// another is a second configuration on the same store, or this one after a restart.
func (r *rig) another() *Reconciler {
	return &Reconciler{Firewall: r.Firewall, RPC: r.RPC, Watch: r.Watch, Log: r.Log}
}

func (r *rig) must(err error) {
	if r.t.Helper(); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) step() {
	r.t.Helper()
	for range 100 {
		more, err := r.Step(context.Background())
		if r.must(err); !more {
			return
		}
	}
	r.t.Fatal("the work never ends")
}

// allow books a payment of some cents as the firewall does, with no signature.
func (r *rig) allow(scheme, method string, cents int) payment {
	r.nonces++
	p := payment{
		Scheme: scheme, Method: method, Network: network, Token: usdc, Payer: wallet, Payee: shop, Agent: "a",
		Nonce: number(0xabcd00 + r.nonces), Atomic: uint256.NewInt(uint64(cents * cent)), Expiry: r.node.blocks[len(r.node.blocks)-1].time + life,
	}
	p.Amount, p.Identity = decision.TokenValue(p.Atomic, 6, decision.MustMoney("1")), x402.AuthorizationIdentity(network, usdc, wallet, p.Nonce)
	if method == x402.MethodPermit2 {
		p.Identity = fmt.Sprintf("%s/permit2/%s/%s", network, hexutil.Encode(wallet[:]), p.Nonce.Big())
	}
	facts := decision.Facts{Payment: decision.Payment{
		Identity: p.Identity, Scheme: scheme, Method: method, Network: network, Asset: usdc.Hex(), Payer: wallet.Hex(),
		Payees: []string{shop.Hex()}, Atomic: p.Atomic.Dec(), Amount: p.Amount, Expiry: p.Expiry,
	}}
	storetest.Update(r.t, r.Firewall.Store, func(tx *store.Tx) error {
		link, err := audit.Append(tx, r.now, "decision", &firewall.DecisionEntry{Stage: firewall.StagePayment, Agent: "a", Ruling: firewall.Ruling{Decision: firewall.Allowed}, Facts: &facts})
		r.must(err)
		ledger.SavePayment(tx, p.Identity, ledger.Payment{Use: ledger.Use{Agent: "a", Task: "t"}, Amount: p.Amount, At: r.now, Entry: link.Sequence, State: ledger.Unconfirmed})
		return ledger.Charge(tx, ourAccount, r.now, p.Amount)
	})
	return p
}

func (r *rig) exact(cents int) payment { return r.allow(x402.SchemeExact, x402.MethodEIP3009, cents) }
func (r *rig) upto(cents int) payment  { return r.allow(x402.SchemeUpto, x402.MethodPermit2, cents) }

// sellerNames records the seller's word on a payment.
func (r *rig) sellerNames(p payment, transaction string) {
	storetest.Update(r.t, r.Firewall.Store, func(tx *store.Tx) error {
		filed, _, err := ledger.FindPayment(tx, p.Identity)
		filed.State, filed.Transaction = ledger.Settled, transaction
		ledger.SavePayment(tx, p.Identity, filed)
		return err
	})
}

func moved(from, to common.Address, atomic int) types.Log {
	return types.Log{Address: usdc, Topics: []common.Hash{transferEvent, topicOf(from), topicOf(to)}, Data: number(atomic).Bytes()}
}

func event(kind common.Hash, p payment) types.Log {
	return types.Log{Address: p.Token, Topics: []common.Hash{kind, topicOf(p.Payer), p.Nonce}}
}

func plain(to common.Address, cents int) sent {
	return sent{to: usdc, logs: []types.Log{moved(wallet, to, cents*cent)}}
}

// cashed spends a payment's nonce on a transfer, through a contract that shows nothing in its input.
func cashed(p payment, to common.Address, atomic int) sent {
	tx := sent{to: multicall, spends: []payment{p}, logs: []types.Log{moved(p.Payer, to, atomic)}}
	if p.Method == x402.MethodEIP3009 {
		tx.logs = slices.Insert(tx.logs, 0, event(usedEvent, p))
	}
	return tx
}

func settled(p payment) sent { return cashed(p, p.Payee, int(p.Atomic.Uint64())) }

func cancelled(p payment) sent {
	return sent{to: usdc, spends: []payment{p}, logs: []types.Log{event(cancelledEvent, p)}}
}

// byProxy settles upto straight at its proxy.
func byProxy(p payment, cents int) sent {
	tx := cashed(p, p.Payee, cents*cent)
	tx.to, tx.input = uptoProxy, crypto.Keccak256([]byte("settle(((address,uint256),uint256,uint256),uint256,address,(address,address,uint256),bytes)"))[:4]
	for _, word := range []common.Hash{topicOf(p.Token), p.Atomic.Bytes32(), p.Nonce, number(int(p.Expiry)), number(cents * cent), topicOf(p.Payer), topicOf(p.Payee)} {
		tx.input = append(tx.input, word[:]...)
	}
	return tx
}

type entry struct {
	Kind, State, Transaction, Counted, Returned, Atomic, Amount, Text, Agent, To string
	PaymentID                                                                    string `json:"payment_id"`
	Agents                                                                       []string
}

func (r *rig) entries(kind string) (entries []entry) {
	r.must(r.Firewall.Store.View(context.Background(), func(from store.Snapshot) error {
		return audit.Entries(from, 0, func(line []byte) error {
			var e entry
			err := json.Unmarshal(line, &e)
			if e.Kind == kind {
				entries = append(entries, e)
			}
			return err
		})
	}))
	return entries
}

// wantState checks a payment's one entry, such as "confirmed 0.25", or with "" that it has none.
func (r *rig) wantState(p payment, want string) (last entry) {
	r.t.Helper()
	var got []string
	for _, e := range r.entries("reconciliation") {
		if e.PaymentID == p.Identity {
			got, last = append(got, e.State+" "+e.Counted), e
		}
	}
	if strings.Join(got, ", ") != want {
		r.t.Fatalf("%s %s is %q, want %q", p.Scheme, p.Identity, got, want)
	}
	return last
}

func (r *rig) wantSpent(cents int) {
	r.t.Helper()
	var got decision.Ledger
	storetest.Update(r.t, r.Firewall.Store, func(tx *store.Tx) (err error) {
		got, err = ledger.Spent(tx, ourAccount, r.now)
		return err
	})
	if want := decision.MustMoney(strconv.Itoa(cents)).Percent(1); got.Task != want || got.AgentDaily != want || got.DeploymentDaily != want {
		r.t.Fatalf("spent is %+v, want %s", got, want)
	}
}

func (r *rig) wantBypasses(transactions ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.entries("bypass") {
		got = append(got, e.Transaction)
	}
	if !slices.Equal(got, transactions) {
		r.t.Fatalf("the bypasses are %q, want %q", got, transactions)
	}
}

// wantTidy checks that nothing is kept for a payment once all are concluded.
func (r *rig) wantTidy() {
	r.t.Helper()
	for _, prefix := range []string{"chain/due/", "chain/permit/", "chain/cancelled/"} {
		r.must(r.Firewall.Store.View(context.Background(), func(from store.Snapshot) error {
			return from.Scan(prefix, "", func(key string, _ []byte) error { return fmt.Errorf("%s is left over", key) })
		}))
	}
}
