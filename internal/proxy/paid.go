package proxy

import (
	"net/http"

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
	switch answer := x.unpaidAnswer; {
	case err != nil && answer != nil:
		_ = answer.Body.Close()
		return nil, err
	case err != nil:
		return nil, err
	case answer != nil:
		if answer.Header["Safe4-Decision"] == nil {
			stamp(answer.Header, made)
		}
		return answer, nil
	case payment == nil:
		return x.refusePaid(made), nil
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
