package caddymodule

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/redact"
)

const (
	passageVar   = "safe4.passage"
	firewallDoor = "firewall"
	// caddyIdleConnsPerHost is Caddy's default.
	caddyIdleConnsPerHost = 32
)

// passage is a request that has come through safe4_firewall.
type passage struct {
	firewall *Firewall
	route    proxy.Route
	// sent is the request as the agent sent it.
	sent *http.Request
}

// sellerTransport is a reverse proxy's own transport, with the inspector in
// front of it for requests that have come through safe4_firewall.
type sellerTransport struct {
	*reverseproxy.HTTPTransport
	// upstream is the one static upstream, or "".
	upstream string
	// unwanted lists the forwarding headers that the operator does not set.
	unwanted []string
	// fixesHost is set when the operator gives a Host that no request has a say in.
	fixesHost bool
}

func watch(reverse *reverseproxy.Handler) {
	inner, ok := reverse.Transport.(*reverseproxy.HTTPTransport)
	if !ok {
		return
	}
	transport := &sellerTransport{HTTPTransport: inner, upstream: staticUpstream(reverse), unwanted: slices.Clone(proxy.ForwardingHeaders)}
	if reverse.Headers != nil && reverse.Headers.Request != nil {
		ops := reverse.Headers.Request
		host := ops.Set.Get("Host")
		transport.fixesHost = host != "" && !strings.Contains(strings.ReplaceAll(host, "{http.reverse_proxy.upstream.", ""), "{http.")
		named := slices.Concat(ops.Delete, slices.Collect(maps.Keys(ops.Set)), slices.Collect(maps.Keys(ops.Add)))
		transport.unwanted = slices.DeleteFunc(transport.unwanted, func(name string) bool {
			return slices.ContainsFunc(named, func(other string) bool { return strings.EqualFold(name, other) })
		})
	}
	reverse.Transport = transport
}

func staticUpstream(reverse *reverseproxy.Handler) string {
	if len(reverse.Upstreams) != 1 || reverse.DynamicUpstreams != nil || strings.Contains(reverse.Upstreams[0].Dial, "{") {
		return ""
	}
	address, err := caddy.ParseNetworkAddress(reverse.Upstreams[0].Dial)
	if err != nil || address.IsUnixNetwork() {
		return ""
	}
	address.Host = cmp.Or(address.Host, "localhost")
	return address.JoinHostPort(0)
}

// tune changes the defaults that do not suit a firewall.
func (t *sellerTransport) tune() {
	if t.Compression == nil {
		t.Transport.DisableCompression = true
	}
	proxy.WriteInBulk(t.Transport)
	t.Transport.ExpectContinueTimeout = cmp.Or(t.Transport.ExpectContinueTimeout, proxy.ContinueTime)
	if t.Transport.MaxIdleConnsPerHost == caddyIdleConnsPerHost {
		t.Transport.MaxIdleConnsPerHost = proxy.IdleConnsPerHost
	}
}

func (t *sellerTransport) RoundTrip(logged *http.Request) (*http.Response, error) {
	through, _ := caddyhttp.GetVar(logged.Context(), passageVar).(*passage)
	// The reverse proxy logs its request when an answer breaks off, so secrets
	// go into a copy. It has made that request for this one try.
	out := unhide(logged, through != nil)
	if through == nil {
		return t.HTTPTransport.RoundTrip(out)
	}
	logged.Header, logged.RequestURI = redact.Header(logged.Header), redact.URL(logged.RequestURI)
	t.SetScheme(out)
	seller, err := netguard.Authority(cmp.Or(through.firewall.Seller, t.upstream), out.URL.Scheme)
	if err != nil {
		return nil, errors.New("this reverse_proxy has no single static upstream, and safe4_firewall names no seller")
	}
	// A Host of the agent's choice could reach another site at the seller's address.
	if out.Host == seller || !t.fixesHost && out.Host != out.URL.Host {
		out.Host = strings.TrimSuffix(seller, ":"+netguard.DefaultPort(out.URL.Scheme))
	}
	proxy.RestoreHeaders(out.Header, through.sent.Header, t.unwanted)

	through.route.Scheme, through.route.Host, through.route.Transport = out.URL.Scheme, seller, t.HTTPTransport
	return proxy.WithTrailers(through.firewall.app.inspector.RoundTrip(&through.route, out))
}

var aliasToDashes = strings.NewReplacer("_", "-", ".", "-")

// unhide returns a copy of the request with the headers that the front took out.
// Another site on the same port gets only those that plain Caddy would have passed.
func unhide(out *http.Request, inspected bool) *http.Request {
	whole := *out
	whole.Header = maps.Clone(out.Header)
	for name, values := range hiddenHeaders(out) {
		if isAlias(name) && (!inspected || !carriesSignature(name) && out.Header.Get(aliasToDashes.Replace(name)) != "") {
			continue // it could pass for a header that the operator set
		}
		if inspected || !proxy.IsOwnHeader(name) {
			whole.Header[name] = slices.Concat(whole.Header[name], values)
		}
	}
	return &whole
}
