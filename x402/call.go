package x402

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/x402/internal/rawjson"
)

const methodToolCall = "tools/call"

// Call is a JSON-RPC request, as MCP and A2A make them. It shares no memory with the body.
type Call struct {
	// ID is the id as JSON. It is empty for a notification.
	ID, Method string
	// Tool is the tool of an MCP tools/call.
	Tool string
	// Subject is what is asked for: a tool's arguments, an A2A message's parts, or else the whole call. It is
	// JSON with its keys sorted and no spaces, without id and _meta, so a paid call and the unpaid one have the same.
	Subject string
}

// IsToolCall reports whether the call is MCP's tools/call.
func (c Call) IsToolCall() bool { return c.Method == methodToolCall }

// MayGetChallenge is a quick test that is true of MCP tool calls and of A2A requests, whose
// challenges come inside an ordinary answer. Missing one only defers the decision to the payment.
func MayGetChallenge(body []byte) bool {
	// A search is quick when its first letter is rare.
	has := func(word string) bool { return bytes.Contains(body, []byte(word)) }
	return mayBeCall(body) && (has(`jsonrpc"`) && (has(`/call"`) || has(`tasks/get"`)) || has(`Id"`) && has(`messageId"`) && has(`parts"`))
}

// mayBeCall spares a large object the search. What is large in a call is its
// params or its message, so the protocol's own keys stand near one of its ends.
func mayBeCall(body []byte) bool {
	const near = 1 << 10
	if len(body) <= 2*near || rawjson.Trim(body).Kind() == '[' {
		return true
	}
	for _, end := range [...][]byte{body[:near], body[len(body)-near:]} {
		if bytes.Contains(end, []byte(`jsonrpc"`)) || bytes.Contains(end, []byte(`message"`)) {
			return true
		}
	}
	return false
}

// CountMessages counts the JSON-RPC messages in a body, readable or not.
func CountMessages(body []byte) int { return len(messages(body)) }

// WithCallID gives each call in a body that has an id another one, which is JSON.
func WithCallID(body []byte, id string) []byte {
	var edits []rawjson.Edit
	for _, message := range messages(body) {
		if old := message.Find("id"); old.Kind() != 0 {
			edits = append(edits, old.Replace([]byte(id)))
		}
	}
	return rawjson.Apply(body, edits...)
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
	if len(body) == 0 {
		return nil // and spare the parser the making of an error
	}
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
	call, err := read("call", message, describeCall)
	if err != nil {
		return nil, err
	}
	return call, nil
}

func describeCall(root object) *Call {
	params := root.open(root.get("params"))
	call := &Call{ID: string(root.get("id").Raw), Method: root.text("method")}
	var subject []byte
	switch parts := params.open(params.get("message")).get("parts"); {
	case call.IsToolCall():
		call.Tool, subject = params.text("name"), []byte("{}")
		if arguments := params.get("arguments"); arguments.Kind() != 0 {
			subject = arguments.Raw
		}
		subject = withStrays(subject, root, params.without("name", "arguments", "_meta"))
	case parts.Kind() == '[':
		subject = withStrays(parts.Raw, root, params.without("message", "configuration"))
	case root.get("params").Kind() == '{':
		subject = rawjson.Array(slices.Concat(root.without("jsonrpc", "id", "params"), params.without("_meta")))
	default:
		subject = rawjson.Array(root.without("jsonrpc", "id"))
	}
	sorted, err := jsontext.AppendFormat(nil, subject, jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true))
	if call.Subject = string(sorted); err != nil {
		params.faultf("params", "has a duplicate key, and decoders disagree on which one counts")
	}
	return call
}

// withStrays adds the members that the protocol does not know, which a server of another kind may read.
func withStrays(subject []byte, root object, inParams [][]byte) []byte {
	if strays := append(root.without("jsonrpc", "id", "method", "params"), inParams...); strays != nil {
		return rawjson.Array(append([][]byte{subject}, strays...))
	}
	return subject
}

// without lists an object's other members, sorted, each as an object of its own.
func (o object) without(names ...string) (rest [][]byte) {
	for _, m := range o.members {
		if !slices.Contains(names, string(m.Name)) {
			rest = append(rest, slices.Concat([]byte("{"), rawjson.Quote(m.Name), []byte(":"), m.Value.Raw, []byte("}")))
		}
	}
	slices.SortFunc(rest, bytes.Compare)
	return rest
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
	if c.IsToolCall() {
		outcome = `"result":{"isError":true,"content":[{"type":"text","text":` + text +
			`},{"type":"text","text":` + string(rawjson.Quote(details)) + `}]}`
	}
	return []byte(`{"jsonrpc":"2.0","id":` + id + `,` + outcome + `}`)
}
