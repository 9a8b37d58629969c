// Package mcp serves safe4's operations as MCP tools, over Streamable HTTP and
// over stdio. It translates, and holds no rule.
package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// sessionlessVersion is the first in which a request stands alone, and a
// question for the user comes back as a result.
const sessionlessVersion = "2026-07-28"

var implementation = &sdk.Implementation{Name: "safe4", Title: "safe4", Version: api.Version}

func newServer(instructions string) *sdk.Server {
	return sdk.NewServer(implementation, &sdk.ServerOptions{
		Instructions: instructions,
		// The tools never change, so no client needs to keep a stream open for news of them.
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
}

// Handler serves the tools over Streamable HTTP. It keeps no session, so any
// replica can answer any request.
func Handler(door *api.Server) http.Handler {
	server, plain := newServer(api.Overview), plainCalls{door, map[string]*api.Operation{}}
	for _, op := range door.Operations() {
		if op.Tool != "" {
			plain.tools[op.Tool] = op
			server.AddTool(describe(op), func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return callThroughSDK(request).run(ctx, door, op), nil
			})
		}
	}
	streamable := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		// A decision must not count as delivered to a buyer that has hung up.
		PropagateRequestCancellation: true,
		// That would refuse all that comes through a reverse proxy. The routes check Origin.
		DisableLocalhostProtection: true,
	})
	return reply.Handler(func(w http.ResponseWriter, r *http.Request) error {
		body, err := reply.ReadBody(r, api.MaxBodyBytes)
		if err != nil || plain.answer(w, r, body) {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		// Answers are always JSON, and clients written by hand seldom say all that the SDK wants.
		r.Header.Set("Accept", "application/json, text/event-stream")
		r.Header.Set("Content-Type", "application/json")
		streamable.ServeHTTP(w, r)
		return nil
	})
}

func describe(op *api.Operation) *sdk.Tool {
	success := op.Output
	if op.Envelope != "" {
		success = &jsonschema.Schema{
			Type: "object", Required: []string{"status", op.Envelope},
			Properties: map[string]*jsonschema.Schema{"status": {Type: "string"}, op.Envelope: op.Output},
		}
	}
	return &sdk.Tool{
		Name: op.Tool, Title: op.Title, Description: op.Description, InputSchema: op.Input,
		// Some clients check a failure against this schema too.
		OutputSchema: &jsonschema.Schema{Type: "object", AnyOf: []*jsonschema.Schema{success, failureSchema}},
		Annotations: &sdk.ToolAnnotations{
			Title: op.Title, ReadOnlyHint: op.ReadOnly, IdempotentHint: op.Idempotent, DestructiveHint: &op.Destructive, OpenWorldHint: &op.OpenWorld,
		},
	}
}
