package main

import (
	"context"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	x402 "github.com/x402-foundation/x402/go/v2"
	"github.com/x402-foundation/x402/go/v2/mcp"
)

// callTool calls a tool in a session of its own. A tool error gives the status 0, and each text a line of the body.
func callTool(ctx context.Context, client *http.Client, wallet *x402.X402Client, endpoint, tool string) (answer, error) {
	var transport sdk.Transport = &sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: client}
	if strings.HasSuffix(endpoint, "-session") {
		transport = &sdk.SSEClientTransport{Endpoint: endpoint, HTTPClient: client}
	}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "buyer"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return answer{}, err
	}
	defer session.Close()
	result, err := mcp.NewX402MCPClient(session, wallet, mcp.Options{}).CallTool(ctx, tool, map[string]any{})
	if err != nil {
		return answer{}, err
	}
	got := answer{Headers: map[string]string{}}
	if !result.IsError {
		got.Status = http.StatusOK
	}
	if result.PaymentResponse != nil {
		got.Headers["Payment-Response"] = result.PaymentResponse.Transaction
	}
	for _, item := range result.Content {
		got.Body += item.Text + "\n"
	}
	return got, nil
}
