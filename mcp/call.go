package mcp

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/selling"
)

// The status of a result that is not the operation's own.
const (
	statusOK              = "ok"
	statusError           = "error"
	statusPaymentRequired = "payment_required"
)

// Where x402 puts a payment, and what became of it, in _meta.
const (
	metaPayment = "x402/payment"
	metaReceipt = "x402/payment-response"
)

var failureSchema = &jsonschema.Schema{
	Type: "object", Required: []string{"status", "error"},
	Properties: map[string]*jsonschema.Schema{
		"status": {Type: "string", Enum: []any{statusError, statusPaymentRequired}}, "error": {Type: "string"}, "message": {Type: "string"},
	},
}

// toolCall is a tools/call, however it came.
type toolCall struct {
	header             http.Header
	arguments, payment []byte
	confirm            func(question string) error
}

func callThroughSDK(request *sdk.CallToolRequest) toolCall {
	call := toolCall{header: request.Extra.Header, arguments: request.Params.Arguments, confirm: confirmer(request)}
	if payment := request.Params.Meta[metaPayment]; payment != nil {
		call.payment, _ = json.Marshal(payment) // it was JSON a moment ago
	}
	return call
}

func (c toolCall) run(ctx context.Context, door *api.Server, op *api.Operation) *sdk.CallToolResult {
	arguments, err := api.ParseArguments(c.arguments)
	if err != nil {
		return failure(err)
	}
	call := &api.Call{Door: api.DoorMCP, Header: c.header, Arguments: arguments, Payment: c.payment, Confirm: c.confirm}
	value, err := door.Run(ctx, op, call)
	if open, ok := errors.AsType[openQuestion](err); ok {
		return open.ask()
	} else if challenge, ok := errors.AsType[*selling.Challenge](err); ok {
		return paymentRequired(challenge)
	} else if err != nil {
		return failure(err)
	}
	if op.Envelope != "" {
		value = map[string]any{"status": statusOK, op.Envelope: value}
	}
	answer := result(value)
	if call.Receipt != nil {
		answer.Meta = sdk.Meta{metaReceipt: call.Receipt}
	}
	return answer
}

// paymentRequired gives the challenge where x402's clients read it, and again
// where those of the hosted Safe4 service do.
func paymentRequired(challenge *selling.Challenge) *sdk.CallToolResult {
	unpaid := result(struct {
		Status string `json:"status"`
		*selling.Challenge
		Nested *selling.Challenge `json:"x402_challenge"`
	}{statusPaymentRequired, challenge, challenge})
	unpaid.IsError = true
	return unpaid
}

// result gives a value twice, since older clients read only text.
func result(value any) *sdk.CallToolResult {
	text, err := reply.Marshal(value)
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
