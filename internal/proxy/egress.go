package proxy

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/netguard"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const egressDoor = "egress"

// ForwardingHeaders tell a seller about the network behind a proxy. They pass
// as the agent sent them, and safe4 adds none.
var ForwardingHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// Egress is the forward proxy under one configuration.
type Egress struct {
	Inspector *Inspector
	Upstream  *Upstream
	// TunnelHosts pass without inspection. If AllowHosts has any, all hosts on
	// neither list are refused.
	TunnelHosts, AllowHosts netguard.Hosts
	Certificates            *Certificates
	// Tunnels outlives the configuration. Entry is where it sends the requests
	// that arrive in tunnels, and leads back to ServeHTTP.
	Tunnels *Tunnels
	Entry   http.Handler
}

// credentials name an agent to the proxy.
type credentials struct {
	agent string
	token config.TokenHash
}

func readCredentials(header string) credentials {
	scheme, encoded, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return credentials{token: config.HashToken(reply.Bearer(header))}
	}
	// Text that is not base64 names nobody.
	pair, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	agent, token, _ := strings.Cut(string(pair), ":")
	return credentials{agent, config.HashToken(token)}
}

func (e *Egress) authenticate(given credentials) *config.Principal {
	agent := e.Inspector.firewall.Authenticate(given.token)
	if agent == nil || given.agent != "" && given.agent != agent.Name {
		return nil
	}
	return agent
}

// ServeHTTP takes a CONNECT, a request with an absolute URI, or a request from
// inside a tunnel. Each is authenticated afresh.
func (e *Egress) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	to, err := destinationOf(r)
	if err != nil {
		reply.Fail(w, err)
		return
	}
	agent := e.authenticate(to.credentials)
	if agent == nil {
		w.Header().Set("Proxy-Authenticate", `Basic realm="safe4"`)
		reply.Fail(w, reply.Errorf(http.StatusProxyAuthRequired, "PROXY_AUTHENTICATION_REQUIRED",
			"Use the proxy as http://AGENT:TOKEN@host:port. `safe4 env AGENT` prints the settings."))
		return
	}
	route := &Route{Agent: agent, Door: egressDoor, Scheme: to.scheme, Host: to.host, Transport: e.Upstream}
	switch {
	case !e.allows(to.host):
		err = decision.Refuse(decision.DestinationNotAllowed, "%s is not among the proxy's allow_hosts.", to.host)
	case to.opens:
		err = e.connect(w, r, to)
	default:
		e.forward(w, r, route, to)
		route.Done()
	}
	if err != nil {
		e.fail(w, r, route, err)
	}
}

func (e *Egress) allows(host string) bool {
	return len(e.AllowHosts) == 0 || e.AllowHosts.Has(host) || e.TunnelHosts.Has(host)
}

// destination is where an agent asked the proxy to go.
type destination struct {
	credentials  credentials
	scheme, host string
	// opens is set for the CONNECT that opens a tunnel, which has no scheme.
	opens bool
}

func destinationOf(r *http.Request) (destination, error) {
	if inside, ok := r.Context().Value(tunnelKey{}).(*destination); ok {
		// The certificate was made, and the connection is dialled, for the
		// CONNECT's host. Another Host could reach another site behind it.
		if host, _ := netguard.Authority(r.Host, inside.scheme); host != inside.host && !sameNameNoPort(r.Host, inside.host) {
			return destination{}, reply.Errorf(http.StatusMisdirectedRequest, "MISDIRECTED_REQUEST",
				"This tunnel leads to %s, and the request's Host names another place.", inside.host)
		}
		return *inside, nil
	}
	to := destination{credentials: readCredentials(r.Header.Get("Proxy-Authorization")), scheme: r.URL.Scheme, opens: r.Method == http.MethodConnect}
	if !to.opens && to.scheme != "http" && to.scheme != "https" {
		return to, reply.Errorf(http.StatusBadRequest, "NOT_A_PROXY_REQUEST",
			"This is a forward proxy for http and https. Name it in HTTPS_PROXY, and call the seller's own URL.")
	}
	var err error
	if to.host, err = netguard.Authority(r.Host, to.scheme); err != nil {
		return to, reply.Errorf(http.StatusBadRequest, "BAD_DESTINATION", "%v", err)
	}
	return to, nil
}

// sameNameNoPort forgives a client that leaves an unusual port out of its Host.
func sameNameNoPort(hostHeader, tunnelHost string) bool {
	host, _ := netguard.Authority(hostHeader+tunnelHost[strings.LastIndexByte(tunnelHost, ':'):], "")
	return host == tunnelHost
}

func (e *Egress) forward(w http.ResponseWriter, r *http.Request, route *Route, to destination) {
	if r.Header["Upgrade"] != nil {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer e.Tunnels.watch(&stream{to: to, end: cancel})()
		r = r.WithContext(ctx)
	}
	// The answer keeps the seller's headers, and gains none of the server's.
	delete(w.Header(), "Server")
	w.Header()["Content-Type"] = nil

	forwarder := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.User, p.Out.URL.RawQuery = to.scheme, to.host, nil, p.In.URL.RawQuery
			p.Out.Trailer = p.In.Trailer // filled once the body is read
			RestoreHeaders(p.Out.Header, p.In.Header, ForwardingHeaders)
		},
		Transport: transportFunc(func(out *http.Request) (*http.Response, error) {
			if r.ProtoMajor == 1 && out.Body != nil {
				sending := &upload{ReadCloser: out.Body}
				out.Body = sending
				defer sending.allowEarlyAnswer(w)
			}
			return WithTrailers(e.Inspector.RoundTrip(route, out))
		}),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) { e.fail(w, r, route, err) },
		ErrorLog:     silent,
		BufferPool:   &copyBuffers,
	}
	forwarder.ServeHTTP(w, r)
}

// upload is the body of a request on HTTP/1.
type upload struct {
	io.ReadCloser
	ended atomic.Bool
}

func (u *upload) Read(into []byte) (int, error) {
	n, err := u.ReadCloser.Read(into)
	if err != nil {
		u.ended.Store(true)
	}
	return n, err
}

// allowEarlyAnswer lets a request be answered while it is still being sent. Go's
// server panics if it reuses such a connection with some of the body unread.
func (u *upload) allowEarlyAnswer(w http.ResponseWriter) {
	if !u.ended.Load() {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Connection", "close")
	}
}

// fail answers a request that did not reach its destination.
func (e *Egress) fail(w http.ResponseWriter, r *http.Request, route *Route, cause error) {
	refusal, refused := errors.AsType[*decision.Refusal](cause)
	if !refused {
		reply.Fail(w, reply.Errorf(http.StatusBadGateway, "UPSTREAM_UNREACHABLE", "%s gave no answer: %v", route.Host, cause))
		return
	}
	request := &firewall.Request{Agent: route.Agent, Door: route.Door, Method: r.Method, Scheme: route.Scheme, Host: route.Host}
	if route.Scheme != "" {
		request.Target = r.URL.RequestURI()
	}
	made, err := e.Inspector.firewall.Refuse(r.Context(), request, refusal)
	if err != nil {
		reply.Fail(w, err)
		return
	}
	stamp(w.Header(), made)
	reply.JSON(w, http.StatusForbidden, made)
}

// RestoreHeaders gives the named headers of an outgoing request the values that
// the agent sent. It also keeps a Connection header that names a payment
// header, which proxies drop, so that the inspector can refuse it.
func RestoreHeaders(out, sent http.Header, names []string) {
	for _, name := range names {
		if values, found := sent[name]; found {
			out[name] = values
		} else {
			delete(out, name)
		}
	}
	if connection := sent["Connection"]; namesPayment(connection) {
		out["Connection"] = connection
	}
}

// WithTrailers drops the length of an answer that has trailers. HTTP/2 can have
// both, and an agent on HTTP/1.1 would lose the trailers.
func WithTrailers(response *http.Response, err error) (*http.Response, error) {
	if err == nil && len(response.Trailer) > 0 {
		delete(response.Header, "Content-Length")
	}
	return response, err
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// silent drops the standard library's notes on clients that hang up.
var silent = log.New(io.Discard, "", 0)

const copyBufferBytes = 32 << 10

var copyBuffers bufferPool

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[copyBufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferBytes)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[copyBufferBytes]byte)(buffer)) }
