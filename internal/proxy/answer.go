package proxy

import (
	"bytes"
	"io"
	"net/http"
	"strconv"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// stamp tells the agent what was decided, and where that is recorded.
func stamp(header http.Header, made *firewall.Decision) {
	header["Safe4-Decision"] = []string{made.Decision}
	header["Safe4-Reason"] = []string{string(made.ReasonCode)}
	header["Safe4-Audit"] = []string{strconv.FormatUint(made.Audit.Sequence, 10)}
}

// refusal is a 403, which x402 clients return to their caller with its body.
func (x *exchange) refusal(made *firewall.Decision) *http.Response {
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
