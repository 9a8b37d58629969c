package mcp

import (
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// openQuestion ends a call that needs its user's answer. The client asks, and calls again.
type openQuestion string

func (q openQuestion) Error() string { return "the user has not been asked yet" }

// id ties an answer to the very words that were shown.
func (q openQuestion) id() string { return store.HashedKey("confirm-", string(q)) }

func (q openQuestion) ask() *sdk.CallToolResult {
	nothing := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{q.id(): &sdk.ElicitParams{Mode: "form", Message: string(q), RequestedSchema: nothing}}}
}

var errDeclined = reply.Errorf(http.StatusConflict, "DECLINED", "The user was asked, and did not agree. Nothing has changed.")

// confirmer returns api.Call's Confirm, or nil if the client cannot ask its user.
func confirmer(request *sdk.CallToolRequest) func(string) error {
	client := request.ClientCapabilities()
	if client == nil || client.Elicitation == nil || client.Elicitation.Form == nil && client.Elicitation.URL != nil {
		return nil
	}
	return func(question string) error {
		answer, answered := request.Params.InputResponses[openQuestion(question).id()].(*sdk.ElicitResult)
		switch {
		case !answered:
			return openQuestion(question)
		case answer.Action != "accept":
			return errDeclined
		}
		return nil
	}
}
