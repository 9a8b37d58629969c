package interop

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

// Paths in the catalogue of node/peers/sellers.ts.
const (
	marketData             = "/market-data"
	giftCard               = "/gift-card"
	marketDataOnTwoChains  = "/two-networks/market-data"
	marketDataOnLocalChain = "/local-chain/market-data"
)

const marketDataDescription = "Market data API subscription"

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// currentBuyers speak x402 v2, whose seller can make several offers.
func currentBuyers() []harness.Buyer {
	return slices.DeleteFunc(slices.Clone(harness.Buyers), func(b harness.Buyer) bool { return b.Legacy })
}

// market is the peers and one new wallet, with the balances that a test starts from.
type market struct {
	*harness.Peers
	wallet harness.Wallet
	before map[string]map[string]int64
}

func newMarket(t *testing.T) market {
	t.Helper()
	peers := harness.UsePeers(t)
	m := market{Peers: peers, wallet: peers.NewWallet(t), before: map[string]map[string]int64{}}
	for _, address := range []string{m.wallet.Address, m.Payee} {
		m.before[address] = m.Balances(t, address)
	}
	return m
}

// wantPaid checks that the sellers saw payments for these paths and no others, and that their
// price moved from the wallet to the payee on this network and no other. It returns the payments.
func (m market) wantPaid(t *testing.T, network string, paths ...string) []harness.Payment {
	t.Helper()
	payments := m.TakePayments(t)
	var paid []string
	for _, payment := range payments {
		paid = append(paid, payment.Path)
	}
	if !slices.Equal(paid, paths) {
		t.Fatalf("the seller saw payments for %q, want %q", paid, paths)
	}
	total := m.Price * int64(len(paths))
	for address, change := range map[string]int64{m.wallet.Address: -total, m.Payee: total} {
		want := maps.Clone(m.before[address])
		want[network] += change
		if got := m.Balances(t, address); !maps.Equal(got, want) {
			t.Errorf("balances of %s = %v, want %v", address, got, want)
		}
	}
	return payments
}

func wantDelivered(t *testing.T, answer harness.Answer, product string) {
	t.Helper()
	if answer.Status != http.StatusOK || !strings.Contains(answer.Body, product) {
		t.Fatalf("%s was not delivered: %+v", product, answer)
	}
	if answer.Header("Payment-Response") == "" && answer.Header("X-Payment-Response") == "" {
		t.Errorf("the buyer got no settlement answer: %v", answer.Headers)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
