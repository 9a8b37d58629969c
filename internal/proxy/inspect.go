// Package proxy watches HTTP exchanges between agents and sellers, and is the
// forward proxy that brings them past the watch.
package proxy

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// The headers by which an agent talks to safe4. None of them goes upstream.
const (
	HeaderPrefix  = "Safe4-"
	TokenHeader   = "Safe4-Token"
	purposeHeader = "Safe4-Purpose"
)

// Inspector stands between a request and the transport that sends it.
type Inspector struct {
	firewall   *firewall.Firewall
	challenges *challengeMemory
	// sessions holds a *session for each MCP server's open event stream.
	sessions sync.Map
}

// NewInspector makes an inspector with an empty memory of challenges.
func NewInspector(f *firewall.Firewall) *Inspector {
	return &Inspector{firewall: f, challenges: newChallengeMemory()}
}

// Route says who sends a request, where it really goes, and how. A door that
// tries a request again passes the same Route, so that a payment leaves once.
type Route struct {
	Agent *config.Principal
	Door  string
	// Host is a normalised host:port. It is never the agent's Host header.
	Scheme, Host string
	Transport    http.RoundTripper
	// Approved means that a human has agreed to this very request already.
	Approved bool
	// NoCredentials keeps the service's header off the request.
	NoCredentials bool

	// content is the request's body, once it has been examined.
	content *content
	// sent is set once a payment, or a request that a human approved, has left.
	sent bool
}

// exchange is one request on its way.
type exchange struct {
	*Inspector
	*Route
	ctx     context.Context
	out     *http.Request
	request firewall.Request
	access  config.Access
	// unpaidQuery is the URL's query without any payment.
	unpaidQuery string
	// paysOutsideBody is set for a payment in a header or the query.
	paysOutsideBody bool
	// rails lists the other ways to pay that the request uses.
	rails []string
	// unpaidAnswer is the answer to the request without its payment, if that asked for none.
	unpaidAnswer *http.Response
}

// RoundTrip sends a request that it may change, and returns the seller's answer
// or safe4's own. An error means that the seller was not reached, and no payment left.
func (i *Inspector) RoundTrip(route *Route, out *http.Request) (response *http.Response, err error) {
	if route.sent {
		return errorResponse(out, reply.Errorf(http.StatusBadGateway, "OUTCOME_UNKNOWN",
			"The request was sent, and a payment in it stays counted. The proxy wanted to try again, and safe4 never sends it twice.")), nil
	}
	x := &exchange{Inspector: i, Route: route, ctx: out.Context(), out: out, request: firewall.Request{
		Agent: route.Agent, Door: route.Door, Method: out.Method, Scheme: route.Scheme, Host: route.Host,
		Target: out.URL.RequestURI(), Path: out.URL.Path, Purpose: strings.Join(out.Header[purposeHeader], " "),
	}}
	x.access = Access(i.firewall.Policy, route, out)
	dropOwnHeaders(out.Header)
	dropHTTPUpgrade(out.Header)

	if response, err = x.run(); err != nil {
		return x.answerError(err)
	}
	return response, nil
}

func (x *exchange) run() (response *http.Response, err error) {
	payment, err := x.findPayment()
	if err != nil {
		return nil, err
	}
	admitted, err := x.admit()
	for _, rail := range x.rails {
		if err == nil && (admitted == nil || admitted.Allows()) {
			admitted, err = x.firewall.PassRail(x.ctx, &x.request, firewall.StagePayment, rail)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case admitted != nil && !admitted.Allows():
		return x.refusal(admitted), nil
	case payment != nil:
		return x.forwardPaid(payment)
	case admitted == nil:
		return x.forwardUnpaid()
	}
	// A human's yes, or a payment by another rail, is good for one sending.
	x.sent = true
	if response, err = x.forwardUnpaid(); err == nil && response.Header["Safe4-Decision"] == nil {
		stamp(response.Header, admitted)
	}
	return response, err
}

func (x *exchange) forwardUnpaid() (*http.Response, error) {
	mayGetChallenge := x402.MayGetChallenge(x.content.text)
	if mayGetChallenge {
		x.listenInSession(x.screenMessage)
	}
	response, err := x.sendAsItCame()
	if err != nil {
		return x.answerStoppage(err)
	}
	if refused, err := x.screenRails(response); err != nil || refused != nil {
		_ = response.Body.Close()
		return refused, err
	}
	switch {
	case response.StatusCode == http.StatusPaymentRequired:
		return x.screen(response)
	case mayGetChallenge:
		editAnswer(response, x402.MayConcernPayment, x.screenMessage)
	case x.out.Method == http.MethodGet:
		x.watchForSession(response)
	}
	return response, nil
}

// sendAsItCame sends the request with the agent's own bytes.
func (x *exchange) sendAsItCame() (*http.Response, error) {
	if up := x.content.upload; up == nil {
		x.content.held.attach(x.out)
	} else if x.out.Body, x.out.GetBody = up, nil; up.begun.Load() {
		return nil, upstreamError{errors.New("part of the request's body is gone, so it cannot be sent again")}
	}
	if x.sent {
		ForbidReplay(x.out)
	}
	return x.send(x.out)
}

// answerStoppage explains a failure to send that safe4 caused itself, in the middle of an upload.
func (x *exchange) answerStoppage(sendErr error) (*http.Response, error) {
	var stopped *stoppage
	if up := x.content.upload; up != nil {
		stopped = up.stopped.Load()
	}
	switch {
	case stopped == nil:
		return nil, sendErr
	case stopped.err != nil:
		return nil, stopped.err
	}
	return x.forbidden(stopped.made), nil
}

// upstreamError is a failure to reach the seller, and no fault of safe4's.
type upstreamError struct{ error }

func (e upstreamError) Unwrap() error { return e.error }

func (x *exchange) send(out *http.Request) (*http.Response, error) {
	response, err := x.Transport.RoundTrip(out)
	if err != nil {
		return nil, upstreamError{err}
	}
	dropOwnHeaders(response.Header)
	return response, nil
}

// answerError turns an error into safe4's own answer. A failure to reach the
// seller stays an error, which each door reports in its own way.
func (x *exchange) answerError(err error) (*http.Response, error) {
	if refusal, ok := errors.AsType[*decision.Refusal](err); ok {
		if x.content != nil && x.content.call() != nil {
			x.request.Tool = x.content.call().Tool
		}
		var made *firewall.Decision
		if made, err = x.firewall.Refuse(x.ctx, &x.request, refusal); err == nil {
			return x.refusal(made), nil
		}
	}
	if unreached, ok := errors.AsType[upstreamError](err); ok {
		return nil, unreached.error
	}
	return errorResponse(x.out, reply.AsError(err)), nil
}

// dropOwnHeaders keeps an agent's token from a seller, and a seller from
// speaking as safe4.
func dropOwnHeaders(header http.Header) {
	for name := range header {
		if IsOwnHeader(name) {
			delete(header, name)
		}
	}
}

// IsOwnHeader reports whether a canonical header name is one of safe4's, or a
// misspelling such as Safe4_Token.
func IsOwnHeader(name string) bool {
	return strings.HasPrefix(name, HeaderPrefix) || strings.HasPrefix(name, "Safe4_")
}

// dropHTTPUpgrade declines an upgrade to more HTTP, whose requests would pass unseen.
func dropHTTPUpgrade(header http.Header) {
	for _, offer := range header["Upgrade"] {
		offer = strings.ToLower(offer)
		if httpguts.HeaderValuesContainsToken([]string{offer}, "h2c") || strings.Contains(offer, "http/") || strings.Contains(offer, "tls/") {
			delete(header, "Upgrade")
			delete(header, "Connection")
		}
	}
}
