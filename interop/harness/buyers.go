package harness

import (
	"encoding/json"
	"strings"
	"testing"
)

// Buyer is an agent that knows nothing of safe4. Its program takes URLs as arguments and a key in
// BUYER_PRIVATE_KEY, fetches the URLs in order, paying when asked, and prints an Answer for each
// as one line of JSON.
type Buyer struct {
	Name    string
	Legacy  bool // speaks only x402 v1
	program func(*testing.T) []string
}

// TypeScript is the buyer on @x402/fetch, the only one set up to pay in the local chain's token.
var TypeScript = Buyer{Name: "typescript", program: nodeBuyer("buyers/current.ts")}

// These two also pay by upto and, given a node in SOLANA_RPC, on Solana. Go calls MCP tools too.
var (
	Go                = Buyer{Name: "go", program: goBuyer}
	TypeScriptSchemes = Buyer{Name: "typescript", program: nodeBuyer("buyers/schemes.ts")}
)

// Buyers has one buyer for each official client.
var Buyers = []Buyer{
	TypeScript,
	{Name: "typescript-v1", Legacy: true, program: nodeBuyer("buyers/legacy.ts")},
	{Name: "python-requests", program: pythonBuyer("requests")},
	{Name: "python-httpx", program: pythonBuyer("httpx")},
	Go,
}

// Route is all that a buyer is told about how to reach a seller.
type Route struct {
	Origin  string
	Exports string // lines for sh that set its environment
}

// Answer is the response that a buyer's code ends up with.
type Answer struct {
	Status  int
	Headers map[string]string
	Body    string
}

// Header returns a header's value, whichever case the buyer's HTTP library gave its name.
func (a Answer) Header(name string) string {
	for key, value := range a.Headers {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// Seller returns the origin of the seller that speaks the buyer's version of x402.
func (b Buyer) Seller(peers *Peers) string {
	if b.Legacy {
		return peers.LegacySeller
	}
	return peers.Seller
}

// Buy fetches the paths in one run of the buyer, and returns one answer for each.
func (b Buyer) Buy(t *testing.T, wallet Wallet, route Route, paths ...string) []Answer {
	t.Helper()
	argv := append([]string{"sh", "-ec", route.Exports + "\nexec \"$@\"", "sh"}, b.program(t)...)
	for _, path := range paths {
		argv = append(argv, route.Origin+path)
	}
	printed, err := output(isolated(argv, "BUYER_PRIVATE_KEY="+wallet.Key))
	check(t, err)
	lines := json.NewDecoder(strings.NewReader(printed))
	answers := make([]Answer, len(paths))
	for i := range answers {
		if err := lines.Decode(&answers[i]); err != nil {
			t.Fatalf("no answer for %s: %v\n%s", paths[i], err, printed)
		}
	}
	return answers
}

func nodeBuyer(script string) func(*testing.T) []string {
	return func(t *testing.T) []string { return Node(t, script) }
}

func pythonBuyer(library string) func(*testing.T) []string {
	return func(t *testing.T) []string { return append(Python(t, "buyer.py"), library) }
}

func goBuyer(t *testing.T) []string {
	binary, err := goBuyerBinary()
	check(t, err)
	return []string{binary}
}
