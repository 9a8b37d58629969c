package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"testing"
)

// The networks that have a local chain. The first two only borrow their ids from public ones.
const (
	Base        = "eip155:8453"
	BaseSepolia = "eip155:84532"
	LocalChain  = "eip155:31337"
)

// Peers are the sellers, their facilitator and the chains, as node/peers/main.ts reports them.
type Peers struct {
	Seller       string // origin of the x402 v2 seller
	LegacySeller string // origin of the x402 v1 seller
	Facilitator  string
	Control      string
	Payee        string           // receives every payment
	Price        int64            // of every product, in atomic units
	Chains       map[string]Chain // by network

	caFile, leafFile, leafKeyFile string
}

// Chain is an Anvil chain and its six-decimal EIP-3009 token.
type Chain struct {
	RPC           string
	Token         string
	Name, Version string // the token's EIP-712 domain
}

// Wallet is a buyer's account.
type Wallet struct{ Key, Address string }

// Payment is a payment header as a seller received it.
type Payment struct{ Path, Header, Value string }

var (
	peersOnce   sync.Once
	sharedPeers *Peers
	errPeers    error
	stopPeers   = func() {}
)

// UsePeers starts the peers on its first call, and returns them with no payment on record.
func UsePeers(t *testing.T) *Peers {
	t.Helper()
	program := Node(t, "peers/main.ts")
	peersOnce.Do(func() { sharedPeers, errPeers = startPeers(program) })
	check(t, errPeers)
	sharedPeers.TakePayments(t)
	return sharedPeers
}

func startPeers(program []string) (*Peers, error) {
	files, err := writeCertificates(scratch)
	if err != nil {
		return nil, err
	}
	cmd := isolated(append(program, files.leaf, files.leafKey))
	cmd.Stderr = os.Stderr
	// The peers leave when this pipe closes, so they cannot outlive a test binary that is killed.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stopPeers = func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	}
	peers := &Peers{caFile: files.ca, leafFile: files.leaf, leafKeyFile: files.leafKey}
	if err := json.NewDecoder(stdout).Decode(peers); err != nil {
		return nil, fmt.Errorf("the peers did not start: %w", err)
	}
	go func() { _, _ = io.Copy(os.Stderr, stdout) }()
	return peers, nil
}

// NewWallet returns a wallet that can pay the price a hundred times on each chain.
func (p *Peers) NewWallet(t *testing.T) Wallet {
	t.Helper()
	return control[Wallet](t, p, "/wallets")
}

// Balances returns an address's token balance on each network, in atomic units.
func (p *Peers) Balances(t *testing.T, address string) map[string]int64 {
	t.Helper()
	return control[map[string]int64](t, p, "/balances?owner="+address)
}

// TakePayments returns every payment header that reached a seller since the last call.
func (p *Peers) TakePayments(t *testing.T) []Payment {
	t.Helper()
	return control[[]Payment](t, p, "/take-payments")
}

// Direct is the route to a seller with no safe4 in between.
func (p *Peers) Direct(seller string) Route {
	const trust = "export NODE_EXTRA_CA_CERTS='%[1]s' SSL_CERT_FILE='%[1]s' REQUESTS_CA_BUNDLE='%[1]s'"
	return Route{Origin: seller, Exports: fmt.Sprintf(trust, p.caFile)}
}

func control[Result any](t *testing.T, p *Peers, path string) (result Result) {
	t.Helper()
	response, err := http.Post(p.Control+path, "", nil)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("peers: %s: %s\n%s", path, response.Status, body)
	}
	check(t, json.Unmarshal(body, &result))
	return result
}
