// Command goasker buys one decision from a safe4_api with the official Go clients.
// It follows the contract of harness.Asker.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	x402 "github.com/x402-foundation/x402/go/v2"
	x402http "github.com/x402-foundation/x402/go/v2/http"
	x402mcp "github.com/x402-foundation/x402/go/v2/mcp"
	exact "github.com/x402-foundation/x402/go/v2/mechanisms/evm/exact/client"
	signers "github.com/x402-foundation/x402/go/v2/signers/evm"
)

func main() {
	signer, err := signers.NewClientSignerFromPrivateKey(os.Getenv("BUYER_PRIVATE_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	wallet := x402.Newx402Client().Register("eip155:*", exact.NewExactEvmScheme(signer, nil))
	ask := overHTTP
	if os.Args[1] == "mcp" {
		ask = overMCP
	}
	if err := ask(wallet, os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func overHTTP(wallet *x402.X402Client, base, question string) error {
	client := x402http.WrapClient(&http.Client{}, x402http.NewClient(wallet))
	response, err := client.Post(base+"/v1/authorize", "application/json", strings.NewReader(question)) //nolint:gosec // Calling the caller's URL is this program's job.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func overMCP(wallet *x402.X402Client, base, question string) error {
	ctx := context.Background()
	var arguments map[string]any
	if err := json.Unmarshal([]byte(question), &arguments); err != nil {
		return err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "goasker", Version: "1"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: base + "/mcp"}, nil)
	if err != nil {
		return err
	}
	defer session.Close()
	result, err := x402mcp.NewX402MCPClient(session, wallet, x402mcp.Options{}).CallTool(ctx, "safe4_authorize", arguments)
	if err != nil {
		return err
	} else if result.PaymentResponse == nil || !result.PaymentResponse.Success {
		return fmt.Errorf("no receipt came with %v", result.StructuredContent)
	}
	return json.NewEncoder(os.Stdout).Encode(result.StructuredContent["decision"])
}
