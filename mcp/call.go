package mcp

import (
	"context"
	stdjson "encoding/json"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// The status of a result that is not the operation's own.
const (
	statusOK              = "ok"
	statusError           = "error"
	statusPaymentRequired = "payment_required"
)

var failureSchema = &jsonschema.Schema{
	Type: "object", Required: []string{"status", "error"},
	Properties: map[string]*jsonschema.Schema{
		"status": {Type: "string", Enum: []any{statusError, statusPaymentRequired}}, "error": {Type: "string"}, "message": {Type: "string"},
	},
}

func callTool(ctx context.Context, door *api.Server, op *api.Operation, request *sdk.CallToolRequest) *sdk.CallToolResult {
	arguments, err := api.ParseArguments(request.Params.Arguments)
	if err != nil {
		return failure(err)
	}
	call := &api.Call{Door: api.DoorMCP, Header: request.Extra.Header, Arguments: arguments, Confirm: confirmer(request)}
	value, err := door.Run(ctx, op, call)
	if open, ok := errors.AsType[openQuestion](err); ok {
		return open.ask()
	} else if err != nil {
		return failure(err)
	}
	if op.Envelope != "" {
		value = map[string]any{"status": statusOK, op.Envelope: value}
	}
	return result(value)
}

// result gives a value twice, since older clients read only text.
func result(value any) *sdk.CallToolResult {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err != nil {
		return failure(err)
	}
	return &sdk.CallToolResult{StructuredContent: stdjson.RawMessage(text), Content: []sdk.Content{&sdk.TextContent{Text: string(text)}}}
}

// failure is a tool's error, which the model reads, where it would not see the protocol's.
func failure(err error) *sdk.CallToolResult {
	failed := result(struct {
		Status string `json:"status"`
		*reply.Error
	}{statusError, reply.AsError(err)})
	failed.IsError = true
	return failed
}
