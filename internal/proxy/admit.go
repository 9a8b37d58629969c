package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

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

// methodField does the same in a query or a body.
const methodField = "_method"

// Access applies the operator's service rules to a request.
func Access(policy *config.Policy, route *Route, out *http.Request) config.Access {
	return policy.Services.Access(config.Visit{
		Agent: route.Agent.Name, Methods: methodsOf(out), Scheme: route.Scheme, Host: route.Host, Path: out.URL.Path, NoCredentials: route.NoCredentials,
	})
}

// methodsOf lists a request's method, and any that it asks to be taken for.
func methodsOf(out *http.Request) []string {
	var overrides []string
	for name, values := range out.Header {
		// To CGI and its heirs, an underscore is a dash.
		if strings.Contains(name, "_") {
			name = http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
		}
		if slices.Contains(methodOverrides, name) {
			overrides = append(overrides, values...)
		}
	}
	slices.Sort(overrides)
	return slices.Concat([]string{out.Method}, overrides, methodsIn(out.URL.RawQuery), out.PostForm[methodField])
}

func methodsIn(form string) (methods []string) {
	for field := range strings.SplitSeq(form, "&") {
		name, value, _ := strings.Cut(field, "=")
		if name, _ = url.QueryUnescape(name); name == methodField {
			value, _ = url.QueryUnescape(value)
			methods = append(methods, value)
		}
	}
	return methods
}

// OverridesIn finds the methods that a POST's body asks for, as Rails and Laravel
// read it. Access looks for them in the request's PostForm.
func OverridesIn(method string, header http.Header, body []byte) url.Values {
	var methods []string
	switch {
	case method != http.MethodPost:
	case header.Get("Content-Type") == "" || hasMediaType(header, "application/x-www-form-urlencoded"):
		methods = methodsIn(string(body))
	case hasMediaType(header, "application/json"):
		if asked := gjson.GetBytes(body, methodField).Str; asked != "" {
			methods = []string{asked}
		}
	}
	if methods == nil {
		return nil
	}
	return url.Values{methodField: methods}
}

// gated reports whether the request must wait for a human.
func (x *exchange) gated() bool { return x.access.NeedsApproval && !x.Approved }

// admit judges the request as such, and adds the operator's credentials to it.
// It comes before all else, since even the unpaid re-ask would carry the request
// out. The decision is nil for a request that no rule concerns.
func (x *exchange) admit() (*firewall.Decision, error) {
	if x.access.Governed {
		x.out.PostForm = OverridesIn(x.out.Method, x.out.Header, x.content.text)
	}
	if x.out.PostForm != nil {
		x.access = Access(x.firewall.Policy, x.Route, x.out)
	}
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
			return nil, reply.Invalid("The request's method and its overrides may have at most %d bytes.", maxMethodBytes)
		}
		request.BodySHA256, request.BodyStart = x.content.digest(), string(x.content.text)
		if x.content.holdsSignature() {
			request.BodyStart = redact.Text(request.BodyStart)
		}
	}
	made, err := x.firewall.Admit(x.ctx, &request, gated)
	if err != nil || made != nil && !made.Allows() {
		return made, err
	}
	if x.access.Header != nil {
		x.Transport = credentialed{x.Transport, x.access.Header}
	}
	return made, nil
}
