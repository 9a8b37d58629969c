package proxy

import (
	"maps"
	"net/http"
	"strings"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
)

// MaxHeldBodyBytes bounds a request that needs a human, who must be shown all of it.
const MaxHeldBodyBytes = 64 << 10

// maxMethodBytes bounds the methods that a human is shown.
const maxMethodBytes = 256

// methodOverrides are the headers by which servers let one method stand for another.
var methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// Access applies the operator's service rules to a request.
func Access(policy *config.Policy, route *Route, out *http.Request) config.Access {
	return policy.Services.Access(config.Visit{
		Agent: route.Agent.Name, Methods: methodsOf(out), Scheme: route.Scheme, Host: route.Host, Path: out.URL.Path, NoCredentials: route.NoCredentials,
	})
}

// methodsOf lists a request's method, and any that it asks to be taken for.
func methodsOf(out *http.Request) []string {
	methods := []string{out.Method}
	for _, name := range methodOverrides {
		methods = append(methods, out.Header[name]...)
	}
	if strings.Contains(out.URL.RawQuery, "method") {
		methods = append(methods, out.URL.Query()["_method"]...)
	}
	return methods
}

// gated reports whether the request must wait for a human.
func (x *exchange) gated() bool { return x.access.NeedsApproval && !x.Approved }

// admit judges the request as such, and adds the operator's credentials to it.
// It comes before all else, since even the unpaid re-ask would carry the request
// out. The decision is nil for a request that no rule concerns.
func (x *exchange) admit() (*firewall.Decision, error) {
	gated := x.gated()
	if !gated && x.access.Header == nil && !x.Agent.Rules.Task.Expired(x.firewall.Time()) {
		return nil, nil
	}
	request := x.request
	if gated {
		if !x.content.whole || len(x.content.text) > MaxHeldBodyBytes {
			return nil, reply.Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE",
				"This request needs a human's approval, and so its body may have at most %d KiB.", MaxHeldBodyBytes>>10)
		}
		// A yes for a POST must not let out the same POST as a DELETE.
		if request.Method = strings.Join(methodsOf(x.out), " as "); len(request.Method) > maxMethodBytes {
			return nil, reply.Errorf(http.StatusBadRequest, "INVALID_ARGUMENT", "The request's method and its overrides may have at most %d bytes.", maxMethodBytes)
		}
		request.BodySHA256, request.BodyStart = x.content.digest(), string(x.content.text)
		if x.content.found.Rails != nil {
			request.BodyStart = redact.Text(request.BodyStart) // it holds a signed transaction
		}
	}
	made, err := x.firewall.Admit(x.ctx, &request, gated)
	if err != nil || made != nil && !made.Allows() {
		return made, err
	}
	if x.access.Header != nil {
		// The door may log the request that it passed in.
		withSecrets := *x.out
		withSecrets.Header = x.out.Header.Clone()
		maps.Copy(withSecrets.Header, x.access.Header)
		x.out = &withSecrets
	}
	return made, nil
}
