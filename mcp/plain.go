package mcp

import (
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// sessionVersions are those in which a tool call with no session can only be answered, never ask back.
var sessionVersions = []string{"", "2025-03-26", "2025-06-18", "2025-11-25"}

// plainCalls answers the commonest request itself, because the session that the
// SDK makes for each request costs more than a decision. All else is the SDK's.
type plainCalls struct {
	door  *api.Server
	tools map[string]*api.Operation
}

type plainRequest struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  struct {
		Name      string                    `json:"name"`
		Arguments jsontext.Value            `json:"arguments"`
		Meta      map[string]jsontext.Value `json:"_meta"`
	} `json:"params"`
}

type plainAnswer struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  struct {
		Meta       sdk.Meta     `json:"_meta,omitempty"`
		Content    [1]plainText `json:"content"`
		Structured any          `json:"structuredContent"`
		IsError    bool         `json:"isError,omitzero"`
		Type       string       `json:"resultType,omitzero"`
	} `json:"result"`
}

type plainText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// find returns the operation that a request plainly calls, or nil.
func (p plainCalls) find(header http.Header, request *plainRequest) *api.Operation {
	op, id, meta := p.tools[request.Params.Name], request.ID.Kind(), request.Params.Meta
	switch version := header.Get("Mcp-Protocol-Version"); {
	case request.Version != "2.0" || request.Method != "tools/call" || op == nil || id != '0' && id != '"':
	case slices.Contains(sessionVersions, version) && meta[sdk.MetaKeyProtocolVersion] == nil:
		return op
	// In this version a tool may ask back, but a decision never does.
	case version == sessionlessVersion && op.Sold && string(meta[sdk.MetaKeyProtocolVersion]) == `"`+version+`"` &&
		meta[sdk.MetaKeyClientCapabilities].Kind() == '{' && header.Get("Mcp-Method") == request.Method && header.Get("Mcp-Name") == op.Tool:
		return op
	}
	return nil
}

// answer reports whether the request was a plain tools/call, which is then answered.
func (p plainCalls) answer(w http.ResponseWriter, r *http.Request, body []byte) bool {
	var request plainRequest
	if r.Method != http.MethodPost || json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) != nil {
		return false
	}
	op := p.find(r.Header, &request)
	if op == nil {
		return false
	}
	call := toolCall{header: r.Header, arguments: request.Params.Arguments}
	if payment := request.Params.Meta[metaPayment]; payment.Kind() != 'n' {
		call.payment = payment
	}
	result := call.run(r.Context(), p.door, op)
	text := result.Content[0].(*sdk.TextContent).Text
	answer := plainAnswer{Version: request.Version, ID: request.ID}
	answer.Result.Meta, answer.Result.IsError = result.Meta, result.IsError
	answer.Result.Content[0], answer.Result.Structured = plainText{"text", text}, jsontext.Value(text)
	if request.Params.Meta[sdk.MetaKeyProtocolVersion] != nil {
		answer.Result.Type, answer.Result.Meta = "complete", sdk.Meta{sdk.MetaKeyServerInfo: implementation}
		maps.Copy(answer.Result.Meta, result.Meta)
	}
	reply.JSON(w, http.StatusOK, &answer)
	return true
}
