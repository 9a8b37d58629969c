// Package goseller is a seller on the official Go SDK, for the ways to pay that the local chains
// cannot settle: Permit2, upto, Solana and MCP. Its facilitator and its Solana node are stand-ins.
package goseller

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/gagliardetto/solana-go"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	x402 "github.com/x402-foundation/x402/go/v2"
	x402http "github.com/x402-foundation/x402/go/v2/http"
	"github.com/x402-foundation/x402/go/v2/http/nethttp"
	"github.com/x402-foundation/x402/go/v2/mcp"
	evmexact "github.com/x402-foundation/x402/go/v2/mechanisms/evm/exact/server"
	evmupto "github.com/x402-foundation/x402/go/v2/mechanisms/evm/upto/server"
	svmexact "github.com/x402-foundation/x402/go/v2/mechanisms/svm/exact/server"
	svmupto "github.com/x402-foundation/x402/go/v2/mechanisms/svm/upto/server"
)

const (
	baseSepolia  = "eip155:84532"
	solanaDevnet = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"
	price        = "$0.01"
)

// catalogue gives the description of each path's last segment, and of each tool.
var catalogue = map[string]string{"market-data": "Market data API subscription", "gift-card": "Gift card"}

// New sells the catalogue under /permit2, /upto, /solana and /solana-upto, and as tools at
// /mcp (events), /mcp-json and /mcp-session (the older HTTP with SSE).
func New(ctx context.Context, facilitator *Facilitator, evmPayee string) (http.Handler, error) {
	server := x402.Newx402ResourceServer(x402.WithFacilitatorClient(facilitator)).
		Register(baseSepolia, evmexact.NewExactEvmScheme()).
		Register(baseSepolia, evmupto.NewUptoEvmScheme()).
		Register(solanaDevnet, svmexact.NewExactSvmScheme()).
		Register(solanaDevnet, svmupto.NewUptoSvmScheme(&svmupto.Config{}))
	if err := server.Initialize(ctx); err != nil {
		return nil, err
	}
	tools, err := toolServer(ctx, server, evmPayee)
	if err != nil {
		return nil, err
	}
	serverFor := func(*http.Request) *sdk.Server { return tools }
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(serverFor, nil))
	mux.Handle("/mcp-json", sdk.NewStreamableHTTPHandler(serverFor, &sdk.StreamableHTTPOptions{JSONResponse: true}))
	mux.Handle("/mcp-session", sdk.NewSSEHandler(serverFor, nil))
	mux.Handle("/", nethttp.PaymentMiddleware(routes(evmPayee), server)(http.HandlerFunc(deliver)))
	return mux, nil
}

func routes(evmPayee string) x402http.RoutesConfig {
	solanaPayee, all := solana.NewWallet().PublicKey().String(), x402http.RoutesConfig{}
	for way, offer := range map[string]x402http.PaymentOption{
		"permit2":     {Scheme: "exact", Network: baseSepolia, PayTo: evmPayee, Extra: map[string]any{"assetTransferMethod": "permit2"}},
		"upto":        {Scheme: "upto", Network: baseSepolia, PayTo: evmPayee},
		"solana":      {Scheme: "exact", Network: solanaDevnet, PayTo: solanaPayee},
		"solana-upto": {Scheme: "upto", Network: solanaDevnet, PayTo: solanaPayee},
	} {
		offer.Price = price
		for product, description := range catalogue {
			all["GET /"+way+"/"+product] = x402http.RouteConfig{Description: description, Accepts: x402http.PaymentOptions{offer}}
		}
	}
	return all
}

func deliver(w http.ResponseWriter, r *http.Request) {
	_, _ = fmt.Fprint(w, catalogue[r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]]) // a buyer that has gone needs no answer
}

func toolServer(ctx context.Context, server *x402.X402ResourceServer, payee string) (*sdk.Server, error) {
	offers, err := server.BuildPaymentRequirementsFromConfig(ctx, x402.ResourceConfig{Scheme: "exact", Network: baseSepolia, PayTo: payee, Price: price})
	if err != nil {
		return nil, err
	}
	tools := sdk.NewServer(&sdk.Implementation{Name: "seller"}, nil)
	for name, description := range catalogue {
		paywall := mcp.NewPaymentWrapper(server, mcp.PaymentWrapperConfig{Accepts: offers, Resource: &mcp.ResourceInfo{URL: "mcp://tool/" + name, Description: description}})
		tools.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, paywall.Wrap(
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: description}}}, nil
			}))
	}
	return tools, nil
}
