package harness

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// Asker buys a decision from safe4. Its program takes a way, http or mcp, the
// base URL and the question as JSON, and a key in BUYER_PRIVATE_KEY. It prints
// the decision, or over HTTP the error, as JSON.
type Asker struct {
	Name    string
	program func(*testing.T) []string
}

// Askers has one asker for each language's official MCP and x402 clients.
var Askers = []Asker{
	{"typescript", nodeBuyer("buyers/asker.ts")},
	{"python", func(t *testing.T) []string { return Python(t, "asker.py") }},
	{"go", func(t *testing.T) []string {
		binary, err := goAskerBinary()
		check(t, err)
		return []string{binary}
	}},
}

var goAskerBinary = sync.OnceValues(func() (string, error) {
	return build("go", os.Environ(), source("."), "./goasker")
})

// Ask returns what the asker prints.
func (a Asker) Ask(t *testing.T, wallet Wallet, way, baseURL, question string) string {
	t.Helper()
	printed, err := output(isolated(append(a.program(t), way, baseURL, question), "BUYER_PRIVATE_KEY="+wallet.Key))
	check(t, err)
	return printed
}

// StartSelling starts a safe4 that sells decisions at the peers' price, on Base
// Sepolia, and returns the URL of its safe4_api.
func StartSelling(t *testing.T, peers *Peers, facilitator string) string {
	t.Helper()
	port := freePorts(t, 1)[0]
	StartSafe4(t, peers, Config{
		Seller:  peers.Seller,
		Options: fmt.Sprintf("price 0.%06d {\naccept base-sepolia %s\nfacilitator %s\n}", peers.Price, peers.Payee, facilitator),
		Sites:   fmt.Sprintf(":%d {\nbind 127.0.0.1\nsafe4_api\n}", port),
	})
	return fmt.Sprintf("http://127.0.0.1:%d", port)
}

// RunBuyerDemo runs examples/mcp_buyer_demo.py, and returns all that it printed.
func RunBuyerDemo(t *testing.T, key string, args ...string) (string, error) {
	t.Helper()
	argv := append(Python(t, "../../examples/mcp_buyer_demo.py"), args...)
	printed, err := isolated(argv, "SAFE4_BUYER_PRIVATE_KEY="+key).CombinedOutput()
	return string(printed), err
}
