package x402

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

const methodToolCall = "tools/call"

// Call is a JSON-RPC request, as MCP and A2A make them. It shares no memory with the body.
type Call struct {
	// ID is the id as JSON. It is empty for a notification.
	ID, Method string
	// Tool and Arguments are those of an MCP tools/call. Arguments is JSON with
	// its keys sorted and no spaces, so the paid call and the unpaid one have the same.
	Tool, Arguments string
	// TaskID is the A2A task that a message continues.
	TaskID string
}

// ReadCalls lists the JSON-RPC calls in a request body: one, a batch, or none.
// It leaves out a call that decoders could read differently.
func ReadCalls(body []byte) (calls []Call) {
	for _, message := range messages(body) {
		if call, _ := readCall(message); call != nil {
			calls = append(calls, *call)
		}
	}
	return calls
}

// messages splits a JSON-RPC body into its messages.
func messages(body []byte) []rawjson.Value {
	switch v, _ := rawjson.Parse(body); v.Kind() {
	case '{':
		return []rawjson.Value{v}
	case '[':
		return slices.Collect(v.Elements())
	default:
		return nil
	}
}

func readCall(message rawjson.Value) (*Call, error) {
	if message.Find("jsonrpc").Kind() == 0 || message.Find("method").Kind() != '"' {
		return nil, nil
	}
	root := (&reading{subject: "call"}).open(message)
	params := root.open(root.get("params"))
	call := &Call{
		ID: string(root.get("id").Raw), Method: root.text("method"),
		TaskID: params.open(params.get("message")).text("taskId"),
	}
	if call.Method == methodToolCall {
		call.Tool, call.Arguments = params.text("name"), "{}"
		if arguments := params.get("arguments"); arguments.Kind() != 0 {
			sorted, err := jsontext.AppendFormat(nil, arguments.Raw, jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true))
			if call.Arguments = string(sorted); err != nil {
				params.faultf("arguments", "has a duplicate key, and decoders disagree on which one counts")
			}
		}
	}
	if root.err != nil {
		return nil, root.err
	}
	return call, nil
}

// Denial is the JSON-RPC answer that refuses a call, given a sentence and a JSON value with the details.
// A tool call gets a tool error, which the model reads; any other call gets a JSON-RPC error.
func (c Call) Denial(sentence string, details []byte) []byte {
	id, text := c.ID, string(rawjson.Quote([]byte(sentence)))
	if id == "" {
		id = "null"
	}
	if len(details) == 0 {
		details = []byte("{}")
	}
	// Not 402 or -32042, which would make a client pay; and not structuredContent, which it would check against the tool's schema.
	outcome := `"error":{"code":-32000,"message":` + text + `,"data":` + string(details) + `}`
	if c.Method == methodToolCall {
		outcome = `"result":{"isError":true,"content":[{"type":"text","text":` + text +
			`},{"type":"text","text":` + string(rawjson.Quote(details)) + `}]}`
	}
	return []byte(`{"jsonrpc":"2.0","id":` + id + `,` + outcome + `}`)
}
