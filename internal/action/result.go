package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// MaxResponseBytes is how much of an answer is kept.
const MaxResponseBytes = 64 << 10

// result is what one attempt came to.
type result struct {
	// failure is nil for a 2xx. If it is final, another attempt would fail too.
	failure *Failure
	final   bool
	// sent says that the request may have reached the target, and unanswered
	// that nobody knows what the target made of it.
	sent, unanswered bool
	// cutOff says that safe4 itself stopped, and frozen that a freeze came before the sending.
	cutOff, frozen bool
	retryAfter     time.Duration

	status    int
	body      []byte
	truncated bool
	tookMS    *int64
	// spent, if set, takes the place of a completed action's request.
	spent store.Raw
}

// read sorts out an answer, which may be the target's or safe4's own.
func (w *wire) read(response *http.Response, err error, secrets redact.Secrets) *result {
	r := &result{sent: w.sent.Load()}
	if err == nil {
		defer response.Body.Close()
		if !w.isOwn(response) {
			r.readTargets(response, secrets)
			return r
		} else if _, refusal := errors.AsType[*decision.Refusal](w.err); w.err == nil || refusal {
			r.readOwn(response)
			// The target's own answer is withheld, and only a 402 says that nothing was done.
			r.unanswered = w.response != nil && w.response.StatusCode != http.StatusPaymentRequired
			return r
		}
	}
	cause := redact.Text(secrets.Text(cmp.Or(w.err, err).Error()))
	if errors.Is(cmp.Or(w.err, err), context.DeadlineExceeded) {
		cause = "the time ran out"
	}
	r.unanswered, r.failure = r.sent, &Failure{Source: FromNetwork, Message: "The target could not be reached: " + cause + "."}
	if r.sent {
		r.failure.Message = "The target gave no answer: " + cause + "."
	}
	return r
}

// isOwn tells safe4's answers from the target's. A refused MCP call has the status 200.
func (w *wire) isOwn(response *http.Response) bool {
	if response.Header.Get("Safe4-Reason") == string(decision.PaymentNotRequested) {
		return false // the payment stayed in, and the target did the work without it
	}
	return response.Header.Get("Safe4-Decision") == firewall.Denied || response != w.response && response.StatusCode >= http.StatusBadRequest
}

func (r *result) readTargets(response *http.Response, secrets redact.Secrets) {
	body, err := io.ReadAll(io.LimitReader(secrets.Reader(response.Body), MaxResponseBytes+1))
	r.status, r.truncated = response.StatusCode, err != nil || len(body) > MaxResponseBytes
	r.body = body[:min(len(body), MaxResponseBytes)]
	if r.status/100 == 2 {
		return
	}
	r.failure = &Failure{Source: FromResponse, Message: strings.TrimSpace(fmt.Sprintf("The target answered %d %s", r.status, http.StatusText(r.status))) + "."}
	r.final = r.status/100 != 5 && r.status != http.StatusRequestTimeout && r.status != http.StatusTooEarly && r.status != http.StatusTooManyRequests
	r.unanswered = r.status == http.StatusGatewayTimeout
	r.retryAfter = retryAfter(response.Header.Get("Retry-After"))
}

// readOwn reads safe4's own answer: a decision, or an error.
func (r *result) readOwn(response *http.Response) {
	var own struct {
		firewall.Ruling `json:",inline"`
		reply.Error     `json:",inline"`
	}
	r.body, _ = io.ReadAll(response.Body) // it is in memory
	_ = json.Unmarshal(r.body, &own)      // whatever it says, the attempt has failed
	r.failure = &Failure{Source: FromFirewall, Code: cmp.Or(own.Code, response.Header.Get("Safe4-Reason")), Message: cmp.Or(own.Reason, own.Message, "safe4 refused it."), ApprovalID: own.ApprovalID}
	r.frozen = r.failure.Code == string(decision.Frozen) && !r.sent
	r.final = r.sent || response.StatusCode != http.StatusServiceUnavailable
}

func retryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}

// secretsIn lists those of the agent's headers that look like a credential.
func secretsIn(header http.Header) redact.Secrets {
	credentials := http.Header{}
	for name, values := range header {
		if name != KeyHeader && (redact.IsSecretName(name) || name == "Cookie") {
			credentials[name] = values
		}
	}
	return redact.SecretsIn(credentials)
}
