package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// watchedTrip is a trip on Base Sepolia's local chain, which safe4 has an rpc for.
type watchedTrip struct {
	trip
	chain harness.Chain
}

// newWatchedTrip returns once safe4's watch has begun.
func newWatchedTrip(t *testing.T, options string) watchedTrip {
	m := newMarket(t)
	chain := m.Chains[harness.BaseSepolia]
	anvil, err := url.Parse(chain.RPC)
	must(t, err)
	var requests atomic.Int64
	counted := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		requests.Add(1)
		r.SetURL(anvil)
	}})
	t.Cleanup(counted.Close)
	safe4 := harness.StartSafe4(t, m.Peers, harness.Config{Seller: m.Seller, Options: "rpc base-sepolia " + counted.URL + "\nrpc_interval 100ms\n" + options})
	harness.Await(t, "safe4's second look at the chain", func() bool { return requests.Load() > 1 })
	return watchedTrip{trip{market: m, safe4: safe4, buyer: harness.TypeScript, route: safe4.Egress(t)}, chain}
}

type chainEntry struct {
	Kind, State, Transaction, Counted, Returned, Amount, Wallet string
	Facts                                                       struct{ Ledger struct{ Task string } }
}

// await returns the audit entries of a kind, once there are at least so many.
func (tr watchedTrip) await(t *testing.T, count int, kind string) (entries []chainEntry) {
	t.Helper()
	harness.Await(t, fmt.Sprint(count, " entries of the kind ", kind), func() bool {
		entries = nil
		for line := range strings.Lines(tr.safe4.Run(t, "audit", "export")) {
			var entry chainEntry
			if must(t, json.Unmarshal([]byte(line), &entry)); entry.Kind == kind {
				entries = append(entries, entry)
			}
		}
		return len(entries) >= count
	})
	return entries
}

func (tr watchedTrip) wantConfirmed(t *testing.T) {
	t.Helper()
	tr.chain.Finalize(t)
	got, settled := tr.await(t, 1, "reconciliation")[0], tr.await(t, 1, "outcome")[0]
	if got.State != "confirmed" || got.Counted != "0.01" || got.Transaction != settled.Transaction {
		t.Fatalf("got %+v, want the facilitator's transaction %s confirmed", got, settled.Transaction)
	}
}

func TestConfirmedReleasedAndBypassOnAnvil(t *testing.T) {
	tr := newWatchedTrip(t, "watch {\nfreeze\n}")
	wantDelivered(t, tr.buy(t, marketData)[0], marketDataDescription)
	tr.wantConfirmed(t)

	// A wallet with no money signs a payment that leaves, and that the seller cannot cash.
	broke := tr
	broke.wallet = harness.Wallet{Key: "0x" + strings.Repeat("42", 32)}
	if answer := broke.buy(t, marketData)[0]; answer.Status != http.StatusPaymentRequired {
		t.Fatalf("the empty wallet got %+v", answer)
	}
	tr.chain.Skip(t, time.Hour)
	hash := tr.chain.Transfer(t, tr.wallet.Address, tr.Payee, tr.Price)
	tr.chain.Finalize(t)
	if got := tr.await(t, 2, "reconciliation")[1]; got.State != "released" || got.Returned != "0.01" {
		t.Errorf("got %+v, want it released", got)
	}

	got := tr.await(t, 1, "bypass")
	if len(got) != 1 || got[0].Transaction != hash || got[0].Amount != "0.01" || !strings.EqualFold(got[0].Wallet, tr.wallet.Address) {
		t.Errorf("got %+v, want only the transaction %s", got, hash)
	}
	wantRefused(t, tr.buy(t, marketData)[0], "FROZEN")
	if spent := tr.await(t, 3, "decision")[2].Facts.Ledger.Task; spent != "0.01" {
		t.Errorf("the task has spent %s, want only the confirmed payment", spent)
	}
	tr.safe4.Audit(t, "verify")
}

func TestSmartWalletPaysThroughRPC(t *testing.T) {
	tr := newWatchedTrip(t, "")
	contract := tr.NewWallet(t).Address
	tr.chain.InstallSmartWallet(t, contract, tr.wallet.Address)
	buy := func(key harness.Wallet, safe4 *harness.Safe4) harness.Answer {
		route := safe4.Egress(t)
		route.Exports += "\nexport SMART_WALLET=" + contract
		return harness.SmartWalletBuyer.Buy(t, key, route, marketData)[0]
	}

	wantRefused(t, buy(tr.wallet, harness.StartSafe4(t, tr.Peers, harness.Config{Seller: tr.Seller})), "SIGNATURE_UNVERIFIABLE")
	wantRefused(t, buy(tr.NewWallet(t), tr.safe4), "SIGNATURE_INVALID")
	// The wallet would say yes on this other chain too.
	tr.Chains[harness.Base].InstallSmartWallet(t, contract, tr.wallet.Address)
	misled := harness.StartSafe4(t, tr.Peers, harness.Config{Seller: tr.Seller, Options: "rpc base-sepolia " + tr.Chains[harness.Base].RPC})
	if answer := buy(tr.wallet, misled); answer.Status != http.StatusServiceUnavailable {
		t.Errorf("with an rpc on the wrong chain the buyer got %+v", answer)
	}
	if payments := tr.TakePayments(t); len(payments) > 0 {
		t.Fatalf("%d payments reached the seller", len(payments))
	}

	wantDelivered(t, buy(tr.wallet, tr.safe4), marketDataDescription)
	tr.wantConfirmed(t)
}
