package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// forwardPaid has a payment judged and, if it is allowed, sends it once.
func (x *exchange) forwardPaid(signed *x402.Payment) (*http.Response, error) {
	x.content.describe(&x.request)
	if seen := x.challengeOfTask(); seen.challenge != nil {
		// What is bought is what the task's first message asked for.
		x.request.BodySHA256, x.request.BodyStart = seen.bodySHA256, seen.bodyStart
	}
	made, payment, err := x.firewall.Pay(x.ctx, &x.request, signed, x)
	if free, ok := errors.AsType[noChallenge](err); ok {
		return free.response, nil
	} else if err != nil {
		return nil, err
	} else if payment == nil {
		return x.refusal(made), nil
	}

	x.sent = true
	outcome := newOutcome(payment, x.content)
	inSession := x.listenInSession(outcome.read)
	response, err := x.sendAsItCame()
	if err != nil {
		outcome.record()
		response = errorResponse(x.out, reply.Errorf(http.StatusBadGateway, "OUTCOME_UNKNOWN",
			"The seller gave no answer (%v). The payment may have reached it, and stays counted. Sending the same payment again costs nothing more.", err))
	} else {
		dropRails(response)
		outcome.follow(response, inSession)
	}
	stamp(response.Header, made)
	return response, nil
}

// forbidReplay stops Go's transport from sending a request again when a reused
// connection dies. It does so for a request with no body that looks idempotent.
func forbidReplay(out *http.Request) {
	out.GetBody = nil
	if out.Body != nil && out.Body != http.NoBody {
		return
	}
	switch out.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		// These must keep their Content-Length: 0. Only an idempotency key makes
		// them look safe to repeat, and the transport knows it by this spelling.
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			if values, found := out.Header[name]; found {
				delete(out.Header, name)
				out.Header[strings.ToLower(name)] = values
			}
		}
	default:
		out.Body, out.TransferEncoding = io.NopCloser(strings.NewReader("")), []string{"identity"}
	}
}
