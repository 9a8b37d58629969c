// Command gobuyer fetches each URL argument with the official Go x402 client, and calls
// the MCP tool of one that ends in #TOOL. It follows the contract of harness.Buyer.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/gagliardetto/solana-go"
	x402 "github.com/x402-foundation/x402/go/v2"
	x402http "github.com/x402-foundation/x402/go/v2/http"
	evmexact "github.com/x402-foundation/x402/go/v2/mechanisms/evm/exact/client"
	evmupto "github.com/x402-foundation/x402/go/v2/mechanisms/evm/upto/client"
	"github.com/x402-foundation/x402/go/v2/mechanisms/svm"
	svmexact "github.com/x402-foundation/x402/go/v2/mechanisms/svm/exact/client"
	svmupto "github.com/x402-foundation/x402/go/v2/mechanisms/svm/upto/client"
	evmsigners "github.com/x402-foundation/x402/go/v2/signers/evm"
	svmsigners "github.com/x402-foundation/x402/go/v2/signers/svm"
)

type answer struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

func main() {
	if err := shop(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func shop(targets []string) error {
	wallet, err := newWallet()
	if err != nil {
		return err
	}
	transport, err := newTransport()
	if err != nil {
		return err
	}
	for _, target := range targets {
		var got answer
		client := &http.Client{Transport: transport}
		if endpoint, tool, isTool := strings.Cut(target, "#"); isTool {
			got, err = callTool(context.Background(), client, wallet, endpoint, tool)
		} else {
			got, err = fetch(x402http.WrapClient(client, x402http.NewClient(wallet)), target)
		}
		if err != nil {
			return err
		} else if err := json.NewEncoder(os.Stdout).Encode(got); err != nil {
			return err
		}
	}
	return nil
}

func newWallet() (*x402.X402Client, error) {
	signer, err := evmsigners.NewClientSignerFromPrivateKey(os.Getenv("BUYER_PRIVATE_KEY"))
	if err != nil {
		return nil, fmt.Errorf("BUYER_PRIVATE_KEY: %w", err)
	}
	wallet := x402.Newx402Client().
		Register("eip155:*", evmexact.NewExactEvmScheme(signer, nil)).
		Register("eip155:*", evmupto.NewUptoEvmScheme(signer, nil))
	// With no node named, the SDK would use a public one.
	if node := (&svm.ClientConfig{RPCURL: os.Getenv("SOLANA_RPC")}); node.RPCURL != "" {
		signer, err := svmsigners.NewClientSignerFromPrivateKey(solana.NewWallet().PrivateKey.String())
		if err != nil {
			return nil, err
		}
		wallet.DisableSpendControls() // they know no asset of Solana's upto
		wallet.Register("solana:*", svmexact.NewExactSvmScheme(signer, node)).Register("solana:*", svmupto.NewUptoSvmScheme(signer, node))
	}
	return wallet, nil
}

func newTransport() (*http.Transport, error) {
	transport := &http.Transport{ForceAttemptHTTP2: true}
	// http.ProxyFromEnvironment exempts loopback, which is where the test sellers are.
	if setting := os.Getenv("HTTPS_PROXY"); setting != "" {
		proxy, err := url.Parse(setting)
		if err != nil {
			return nil, fmt.Errorf("HTTPS_PROXY: %w", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, nil
}

func fetch(client *http.Client, target string) (answer, error) {
	response, err := client.Get(target) //nolint:gosec // Fetching the caller's URL is this program's job.
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	got := answer{response.StatusCode, map[string]string{}, string(body)}
	for name := range response.Header {
		got.Headers[name] = response.Header.Get(name)
	}
	return got, err
}
