package proxy

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// forwardPaid has a payment judged and, if it is allowed, sends it once.
func (x *exchange) forwardPaid(signed *x402.Payment) (*http.Response, error) {
	if err := x.holdBody(); err != nil {
		return nil, err
	}
	x.body.describe(&x.request)
	made, payment, err := x.firewall.Pay(x.out.Context(), &x.request, signed, x)
	if free, ok := errors.AsType[noChallenge](err); ok {
		return free.response, nil
	} else if err != nil {
		return nil, err
	} else if payment == nil {
		return x.refusal(made), nil
	}

	x.body.attach(x.out)
	forbidReplay(x.out)
	x.sent = true
	response, err := x.send(x.out)
	if err != nil {
		payment.Answered(firewall.Answer{})
		response = errorResponse(x.out, reply.Errorf(http.StatusBadGateway, "OUTCOME_UNKNOWN",
			"The seller gave no answer (%v). The payment may have reached it, and stays counted. Sending the same payment again costs nothing more.", err))
	} else {
		settlement, _ := x402.ReadSettlement(response.Header)
		payment.Answered(firewall.Answer{Status: response.StatusCode, Delivered: delivered(response.StatusCode), Settlement: settlement})
	}
	stamp(response.Header, made)
	return response, nil
}

func delivered(status int) bool {
	return status < http.StatusMultipleChoices || status == http.StatusNotModified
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

// noChallenge carries the seller's answer to an unpaid request, when that asks
// for no payment. It goes back to the agent, and the payment never leaves.
type noChallenge struct{ response *http.Response }

func (noChallenge) Error() string { return "the seller asks for no payment" }

// Remembered implements firewall.Challenges.
func (x *exchange) Remembered() *x402.Challenge { return x.challenges.find(x.request.Key()) }

// Ask implements firewall.Challenges.
func (x *exchange) Ask() (*x402.Challenge, error) {
	unpaid := x.out.Clone(x.out.Context())
	for name := range unpaid.Header {
		if x402.IsPaymentHeader(name) {
			delete(unpaid.Header, name)
		}
	}
	x.body.attach(unpaid)
	response, err := x.send(unpaid)
	if err != nil {
		return nil, err
	}
	challenge, _, err := readChallenge(response)
	if err == nil && challenge == nil {
		return nil, noChallenge{response}
	}
	_ = response.Body.Close()
	if err == nil {
		x.challenges.remember(x.request.Key(), challenge)
	}
	return challenge, err
}
