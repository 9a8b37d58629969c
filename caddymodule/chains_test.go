package caddymodule_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const rpcKey = "sesame-key"

func TestChainOptionsNameTheirFaultsAndNeverTheURL(t *testing.T) {
	t.Parallel()
	const address, node = "0x000000000000000000000000000000000000dEaD", "http://127.0.0.1:{{node}}/" + rpcKey
	for lines, says := range map[string]string{
		"rpc " + node + " base":                                          "the network is not known",
		"rpc base " + node + "\nrpc eip155:8453 " + node:                 "base is given twice",
		"rpc base " + strings.Replace(node, "http", "ws", 1):             "rpc base: the URL must start with",
		"rpc base {env.NO_SUCH_RPC}":                                     "{env.NO_SUCH_RPC}",
		"watch {\nfreeze\n}":                                             "add an rpc",
		"rpc base " + node + "\nwatch {\nwallets bob " + address + "\n}": "which the safe4 block does not have",
		"rpc base " + node + "\nwatch {\nwallets researcher 0x1234\n}":   "0x1234",
	} {
		server := safe4test.New(t, safe4test.Config{Safe4: lines}.String())
		result := server.Run("validate", "--config", server.ConfigFile)
		if result.Code == 0 || !strings.Contains(result.Stderr, says) || strings.Contains(result.Stderr, rpcKey) {
			t.Errorf("%s\nwant %q, got %d: %s", lines, says, result.Code, result.Stderr)
		}
	}
}

func TestReconciliationPageValidates(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/reconciliation.md")
	safe4test.Must(t, err)
	example := regexp.MustCompile("(?s)```caddyfile\n(.*?)```").FindSubmatch(page)[1]
	server := safe4test.New(t, string(example), safe4test.WithEnv("BASE_RPC=http://127.0.0.1:1"))
	server.MustRun("validate", "--config", server.ConfigFile)
}

func TestFailingRPCStopsOnlySmartWalletsAndStaysSecret(t *testing.T) {
	t.Parallel()
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":%q}}`, "revoked: "+r.URL.Path)
	}))
	t.Cleanup(node.Close)
	seller := safe4test.NewTLSSeller(t)
	server := safe4test.Start(t, safe4test.Config{Safe4: "rpc base-sepolia " + node.URL + "/" + rpcKey}.String())
	agent := server.Agent(t, safe4test.Egress, safe4test.AgentToken)
	url := seller.Sell("/prices", safe4test.OnTask, "0.25")
	agent.Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")

	// A signature that is not the payer's key's could be a smart wallet's, and only a node can tell.
	forge := func(listing x402test.Listing) safe4test.Answer {
		name, value := agent.Wallet.Pay(listing)
		text, err := base64.StdEncoding.DecodeString(value)
		safe4test.Must(t, err)
		return agent.Get(url, name, base64.StdEncoding.EncodeToString(bytes.Replace(text, []byte(`"signature":"0x`), []byte(`"signature":"0x00`), 1)))
	}
	listing := seller.Listing(safe4test.OnTask, "0.25")
	answer := forge(listing)
	if answer.Status != http.StatusServiceUnavailable || len(seller.Payments("/prices")) != 1 {
		t.Errorf("got %d %s", answer.Status, answer.Body)
	}
	listing.Network = "base"
	forge(listing).Expect(http.StatusForbidden, "SIGNATURE_UNVERIFIABLE")

	safe4test.Eventually(t, "the failure to be logged", func() bool { return strings.Contains(server.Log(), "reconciliation has to wait") })
	autosave, _ := os.ReadFile(filepath.Join(server.Dir, "config", "caddy", "autosave.json"))
	if told := fmt.Sprint(answer.Body, server.Log(), server.Entries(t), string(autosave)); strings.Contains(told, rpcKey) {
		t.Errorf("the key is out: %s", told)
	}
}
