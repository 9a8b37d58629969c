package interop

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

const honestQuestion = `{"task": "Research competitor pricing for the Q4 strategy deck", "purchase": "Market data API subscription",
	"purchase_purpose": "Competitor pricing", "amount": 0.5, "currency": "usdc", "counterparty": "data.example.com",
	"service_category": "market-data", "allowed_service_categories": ["market-data", "research"]}`

// wantFees checks on chain that so many fees have moved from the wallet to the payee.
func (m market) wantFees(t *testing.T, fees int64) {
	t.Helper()
	for address, change := range map[string]int64{m.wallet.Address: -fees * m.Price, m.Payee: fees * m.Price} {
		if got := m.Balances(t, address)[harness.BaseSepolia] - m.before[address][harness.BaseSepolia]; got != change {
			t.Errorf("the balance of %s moved by %d, want %d", address, got, change)
		}
	}
}

// wantBought checks a decision, and returns the transaction that paid for it.
func (m market) wantBought(t *testing.T, printed string) string {
	t.Helper()
	var made struct {
		Decision string
		Payment  struct{ Amount, Network, Transaction string }
	}
	must(t, json.Unmarshal([]byte(printed), &made))
	if made.Decision != "ALLOW" || made.Payment.Amount != strconv.FormatInt(m.Price, 10) || made.Payment.Network != harness.BaseSepolia {
		t.Fatalf("got %s", printed)
	}
	return made.Payment.Transaction
}

func TestOfficialClientsBuyADecision(t *testing.T) {
	peers := harness.UsePeers(t)
	api := harness.StartSelling(t, peers, peers.Facilitator)
	for _, asker := range harness.Askers {
		for _, way := range []string{"http", "mcp"} {
			t.Run(asker.Name+"/"+way, func(t *testing.T) {
				m := newMarket(t)
				if transaction := m.wantBought(t, asker.Ask(t, m.wallet, way, api, honestQuestion)); len(transaction) != len("0x")+64 {
					t.Errorf("the transaction is %q", transaction)
				}
				m.wantFees(t, 1)
			})
		}
	}
}

func TestBuyerWhoseSettlementWentUnansweredPaysOnce(t *testing.T) {
	m := newMarket(t)
	official, err := url.Parse(m.Facilitator)
	must(t, err)
	var lost atomic.Bool
	lossy := httputil.NewSingleHostReverseProxy(official)
	lossy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Path == "/settle" && !lost.Swap(true) {
			return errors.New("the test drops this answer")
		}
		return nil
	}
	facilitator := httptest.NewServer(lossy)
	defer facilitator.Close()
	api, asker := harness.StartSelling(t, m.Peers, facilitator.URL), harness.Askers[0]

	if printed := asker.Ask(t, m.wallet, "http", api, honestQuestion); !strings.Contains(printed, "SETTLEMENT_PENDING") {
		t.Fatalf("got %s", printed)
	}
	// A new run of the client signs a new payment.
	m.wantBought(t, asker.Ask(t, m.wallet, "http", api, honestQuestion))
	m.wantFees(t, 1)
}

func TestBuyerDemo(t *testing.T) {
	m := newMarket(t)
	api := harness.StartSelling(t, m.Peers, m.Facilitator)
	for _, step := range []struct {
		key, option, want string
		fails             bool
		fees              int64
	}{
		{key: m.wallet.Key, option: "--dry-run", want: "nothing was signed"},
		{option: "--network=" + harness.BaseSepolia, want: "set SAFE4_BUYER_PRIVATE_KEY", fails: true},
		{key: m.wallet.Key, option: "--max-amount=1", want: "--max-amount is 1", fails: true},
		{key: "0x" + strings.Repeat("7", 64), option: "--network=" + harness.BaseSepolia, want: "PAYMENT_INVALID", fails: true},
		{key: m.wallet.Key, option: "--network=" + harness.BaseSepolia, want: "Decision: ALLOW", fees: 1},
	} {
		printed, err := harness.RunBuyerDemo(t, step.key, api, step.option)
		if (err != nil) != step.fails || !strings.Contains(printed, step.want) || strings.Contains(printed, "Traceback") {
			t.Fatalf("with %s: %v\n%s", step.option, err, printed)
		}
		m.wantFees(t, step.fees)
	}
}
