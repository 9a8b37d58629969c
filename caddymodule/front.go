package caddymodule

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/redact"
	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// caddyMaxHeaderBytes is Caddy's default, which a large payment exceeds.
const caddyMaxHeaderBytes = 16 << 10

// front stands before a Caddy server. Caddy copies each request for its logs,
// and drops headers with _ or . in their names, before any handler runs. So the
// front takes those headers and the secret ones out, and safe4's handlers put
// them back where no logger sees them.
type front struct {
	server      *caddyhttp.Server
	connections connections
	// forwardProxy is set when all traffic is agents' own, to places of their choice.
	forwardProxy bool
	// hidesCredentials is set when nothing of Caddy's needs such headers before
	// a handler of safe4's has put them back.
	hidesCredentials bool
}

type hiddenKey struct{}

// guard puts a front before the site's server, once.
func (s *site) guard() {
	if s.front != nil {
		return
	}
	s.front = &front{server: s.server, connections: countConnections(s.server)}
	if s.server.MaxHeaderBytes == caddyMaxHeaderBytes {
		s.server.MaxHeaderBytes = proxy.MaxHeaderBytes
	}
	// HTTP/3 has a server of its own, which no module can get in front of.
	s.dropProtocol("h3")
	var install sync.Once
	s.server.RegisterConnContext(func(ctx context.Context, _ net.Conn) context.Context {
		// This is the first that a module sees of the http.Server, and it comes
		// before any connection is served.
		install.Do(func() { ctx.Value(http.ServerContextKey).(*http.Server).Handler = s.front })
		return ctx
	})
}

func (s *site) dropProtocol(name string) {
	without := func(protocols []string) []string {
		return slices.DeleteFunc(slices.Clone(protocols), func(protocol string) bool { return protocol == name })
	}
	s.server.Protocols = without(s.server.Protocols)
	for i, protocols := range s.server.ListenProtocols {
		s.server.ListenProtocols[i] = without(protocols)
	}
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var hidden http.Header
	for name, values := range r.Header {
		if !f.hides(name) {
			continue
		} else if hidden == nil {
			hidden = http.Header{}
		}
		hidden[name] = values
		delete(r.Header, name)
	}
	if hidden != nil {
		r = r.WithContext(context.WithValue(r.Context(), hiddenKey{}, hidden))
	}
	if r.URL.Opaque != "" {
		// Go would send such a target on as it stands, and it can name another host.
		reply.Fail(w, reply.Errorf(http.StatusBadRequest, "BAD_DESTINATION", "The request's target must be a path or a whole URL."))
		return
	}
	// Only the logs read this. Requests are forwarded from r.URL.
	r.RequestURI = redact.URL(r.RequestURI)
	f.connections.serve(w, r, f.server)
}

func (f *front) hides(name string) bool {
	switch {
	case proxy.IsOwnHeader(name) || carriesSignature(name):
		return true
	case isAlias(name):
		// One that the operator has told Caddy to expect is left for its matchers.
		expected := func(entry string) bool { return strings.EqualFold(entry, name) }
		return f.forwardProxy || !slices.ContainsFunc(f.server.ExpectedUnderscoreHeaders, expected) && !slices.ContainsFunc(f.server.ExpectedDotHeaders, expected)
	}
	return f.hidesCredentials && redact.IsSecretName(name)
}

func carriesSignature(name string) bool {
	return x402.IsPaymentHeader(name) || name == "Payment-Authorization" || name == "Sign-In-With-X"
}

// isAlias reports whether some servers would take this name for one with dashes.
func isAlias(name string) bool { return strings.ContainsAny(name, "_.") }

// restoreCredentials puts back the headers that were hidden only from the
// server's own logs, for the matchers and handlers that follow.
func restoreCredentials(r *http.Request) {
	hidden := hiddenHeaders(r)
	for name, values := range hidden {
		if !proxy.IsOwnHeader(name) && !carriesSignature(name) && !isAlias(name) {
			r.Header[name] = values
			delete(hidden, name)
		}
	}
}

// hiddenHeaders returns what the front took out of a request.
func hiddenHeaders(r *http.Request) http.Header {
	hidden, _ := r.Context().Value(hiddenKey{}).(http.Header)
	return hidden
}
