// Command gobuyer fetches each URL argument with the official Go x402 client.
// It follows the contract of harness.Buyer.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"

	x402 "github.com/x402-foundation/x402/go/v2"
	x402http "github.com/x402-foundation/x402/go/v2/http"
	exact "github.com/x402-foundation/x402/go/v2/mechanisms/evm/exact/client"
	signers "github.com/x402-foundation/x402/go/v2/signers/evm"
)

func main() {
	client, err := payingClient()
	if err != nil {
		log.Fatal(err)
	}
	for _, target := range os.Args[1:] {
		if err := fetch(client, target); err != nil {
			log.Fatal(err)
		}
	}
}

func payingClient() (*http.Client, error) {
	signer, err := signers.NewClientSignerFromPrivateKey(os.Getenv("BUYER_PRIVATE_KEY"))
	if err != nil {
		return nil, fmt.Errorf("BUYER_PRIVATE_KEY: %w", err)
	}
	transport := &http.Transport{ForceAttemptHTTP2: true}
	// http.ProxyFromEnvironment exempts loopback, which is where the test sellers are.
	if setting := os.Getenv("HTTPS_PROXY"); setting != "" {
		proxy, err := url.Parse(setting)
		if err != nil {
			return nil, fmt.Errorf("HTTPS_PROXY: %w", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	wallet := x402.Newx402Client().Register("eip155:*", exact.NewExactEvmScheme(signer, nil))
	return x402http.WrapClient(&http.Client{Transport: transport}, x402http.NewClient(wallet)), nil
}

func fetch(client *http.Client, target string) error {
	response, err := client.Get(target) //nolint:gosec // Fetching the caller's URL is this program's job.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	headers := map[string]string{}
	for name := range response.Header {
		headers[name] = response.Header.Get(name)
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{
		"status": response.StatusCode, "headers": headers, "body": string(body),
	})
}
