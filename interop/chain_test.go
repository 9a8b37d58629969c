package interop

import (
	"fmt"
	"testing"

	"github.com/safe4-proxy/safe4/interop/harness"
)

var typeScriptOnly = []harness.Buyer{harness.TypeScript}

func TestConfiguredTokenMovesOnChain(t *testing.T) {
	chain := harness.UsePeers(t).Chains[harness.LocalChain]
	asset := fmt.Sprintf("asset %s %s {\ndecimals 6\nusd 1\neip712 %q %s\n}",
		harness.LocalChain, chain.Token, chain.Name, chain.Version)

	eachWayIn(t, typeScriptOnly, asset, func(t *testing.T, tr trip) {
		answer := tr.buy(t, marketDataOnLocalChain)[0]
		wantDelivered(t, answer, marketDataDescription)
		wantDecisionHeaders(t, answer, "ALLOW", taskMatch)
		tr.wantPaid(t, harness.LocalChain, marketDataOnLocalChain)
	})
}

func TestUnconfiguredTokenStaysPut(t *testing.T) {
	eachWayIn(t, typeScriptOnly, "", func(t *testing.T, tr trip) {
		wantRefused(t, tr.buy(t, marketDataOnLocalChain)[0], "ASSET_UNKNOWN")
		tr.wantPaid(t, harness.LocalChain)
	})
}
