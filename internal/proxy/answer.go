package proxy

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// stamp tells the agent what was decided, and where that is recorded.
func stamp(header http.Header, made *firewall.Decision) {
	values := []string{made.Decision, string(made.ReasonCode), strconv.FormatUint(made.Audit.Sequence, 10)}
	header["Safe4-Decision"], header["Safe4-Reason"], header["Safe4-Audit"] = values[0:1:1], values[1:2:2], values[2:]
}

// refusal answers in the protocol that the agent speaks. An MCP client takes any
// HTTP error for a broken connection, and its model would never learn the reason.
func (x *exchange) refusal(made *firewall.Decision) *http.Response {
	c := x.content
	if c == nil || !slices.ContainsFunc(c.allCalls(), x402.Call.IsToolCall) && c.found.Call == nil {
		return x.forbidden(made)
	}
	var denials []jsontext.Value
	for _, call := range c.allCalls() {
		if call.ID != "" {
			denials = append(denials, denial(call, made))
		}
	}
	// In a session, the client reads nothing of this answer unless it is an error.
	if denials == nil || x.session() != nil {
		return x.forbidden(made)
	}
	var answer any = denials
	if !c.isBatch() {
		answer = denials[0]
	}
	response := jsonResponse(x.out, http.StatusOK, answer)
	stamp(response.Header, made)
	return response
}

// denial is the JSON-RPC answer that holds a decision.
func denial(call x402.Call, made *firewall.Decision) []byte {
	return call.Denial("Refused by safe4, the payment firewall ("+string(made.ReasonCode)+"): "+made.Reason, encode(made))
}

func encode(value any) []byte {
	return bytes.TrimSpace(reply.Encode(http.Header{}, http.StatusOK, value))
}

// forbidden is a 403, which x402 clients return to their caller with its body.
func (x *exchange) forbidden(made *firewall.Decision) *http.Response {
	response := jsonResponse(x.out, http.StatusForbidden, made)
	stamp(response.Header, made)
	return response
}

func errorResponse(to *http.Request, answer *reply.Error) *http.Response {
	return jsonResponse(to, answer.Status, answer)
}

func jsonResponse(to *http.Request, status int, value any) *http.Response {
	header := http.Header{}
	text := reply.Encode(header, status, value)
	return &http.Response{
		StatusCode: status, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: to,
		Header: header, ContentLength: int64(len(text)), Body: io.NopCloser(bytes.NewReader(text)),
	}
}
