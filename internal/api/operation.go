// Package api is the agents' door. Each operation is written once, in one table,
// from which come its REST route, its OpenAPI entry, its part of /docs and its
// MCP tool. It translates, and holds no rule.
package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/selling"
)

// The ways in, as the audit chain names them.
const (
	DoorREST = "rest"
	DoorMCP  = "mcp"
)

// Server answers agents, and strangers who pay.
type Server struct {
	Firewall *firewall.Firewall
	// Seller is nil when decisions are not for sale.
	Seller  *selling.Seller
	Actions *action.Queue
}

// Operations is the table of all that can be asked.
func (s *Server) Operations() []*Operation {
	return slices.Concat(s.decisionOperations(), s.priceOperations(), s.actionOperations(), s.healthOperations())
}

// Operation is one thing that can be asked. Make one with [Define].
type Operation struct {
	// Route is a method and a path. A {name} in the path is an argument, and so
	// is each query parameter of a GET and each member of a POST's body.
	Route string
	// Tool is its name over MCP. Without one it is only a route.
	Tool  string
	Title string
	// Description tells a model when to call it, and what to do with the answer.
	Description string
	// Status is that of a success over REST. Default: 200.
	Status int
	// Public lets a caller with no token in. Call.Agent may then be nil.
	Public bool
	// Sold lets a caller with no token in if there is a Seller. It must then pay.
	Sold bool
	// Tolerant lets by the unknown arguments that cannot be meant as a check.
	Tolerant bool
	// Keyed marks one that honours Idempotency-Key.
	Keyed bool
	// Envelope names the member of {"status": "ok"} that holds the result over
	// MCP. Without one, the result stands alone.
	Envelope string
	// These are MCP's hints to a client.
	ReadOnly, Destructive, Idempotent, OpenWorld bool

	// Input and Output are set by Define.
	Input, Output *jsonschema.Schema
	run           func(context.Context, *Call) (any, error)
}

// Define joins an operation to its code. The fields of In are its arguments: a
// json tag names each, omitzero makes it optional, and a jsonschema tag
// describes it. An error that is a *reply.Error is answered as it is.
func Define[In, Out any](op Operation, run func(context.Context, *Call, *In) (Out, error)) *Operation {
	op.Status, op.Input, op.Output = cmp.Or(op.Status, http.StatusOK), inputSchema[In](), outputSchema[Out]()
	parameters := parametersOf(reflect.TypeFor[In](), op.Input.Required)
	if op.Tolerant {
		op.Input.AdditionalProperties = nil
	}
	op.run = func(ctx context.Context, call *Call) (_ any, err error) {
		if call.Ignored, err = parameters.extras(call.Arguments, op.Tolerant); err != nil {
			return nil, err
		}
		var in In
		if err := parameters.fill(reflect.ValueOf(&in).Elem(), call.Arguments); err != nil {
			return nil, err
		}
		return run(ctx, call, &in)
	}
	return &op
}

// Call is one use of an operation, by either door.
type Call struct {
	Door string
	// Header is the HTTP request's, and Origin the scheme and host that it named.
	Header    http.Header
	Origin    string
	Arguments Arguments
	// Ignored names the arguments that a tolerant operation has let by.
	Ignored []string
	// Payment is one that came beside the arguments and the headers, as JSON.
	Payment jsontext.Value
	// Receipt is set by an operation that was paid for.
	Receipt *Receipt
	// Agent is whom the token stands for. [Server.Run] sets it.
	Agent *config.Principal
	// Confirm puts a question to the user of the caller's MCP client, and returns
	// nil for a yes. Return its error as it is, before changing anything: the
	// operation is run again with the answer. It is nil if nobody can be asked.
	Confirm func(question string) error
}

// IdempotencyKey is the caller's name for this request, or "".
func (c *Call) IdempotencyKey() string { return c.Header.Get("Idempotency-Key") }

var errNoToken = reply.Errorf(http.StatusUnauthorized, "UNAUTHORIZED", "Send an agent's token as Authorization: Bearer TOKEN. `safe4 env AGENT` shows it.")

// Run finds out who calls, and runs the operation.
func (s *Server) Run(ctx context.Context, op *Operation, call *Call) (any, error) {
	token := reply.Bearer(call.Header.Get("Authorization"))
	if token != "" {
		call.Agent = s.Firewall.Authenticate(config.HashToken(token))
	}
	// A wrong token makes no stranger: that would free an agent of its task.
	buys := op.Sold && s.Seller != nil && token == ""
	if call.Agent == nil && !op.Public && !buys {
		return nil, errNoToken
	}
	return op.run(ctx, call)
}
