package safe4test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// Way is a way into safe4.
type Way struct {
	// Port names the door's port. Proxy is set for a safe4_egress.
	Port         string
	Proxy, HTTP2 bool
}

// The ways into the standard configuration. HTTP/2 through the egress needs a TLS seller.
var (
	Egress     = Way{Port: "egress", Proxy: true}
	EgressH2   = Way{Port: "egress", Proxy: true, HTTP2: true}
	Firewall   = Way{Port: "firewall"}
	FirewallH2 = Way{Port: "firewall", HTTP2: true}
	Ways       = []Way{Egress, EgressH2, Firewall, FirewallH2}
)

func (w Way) String() string {
	if w.HTTP2 {
		return w.Port + "-h2"
	}
	return w.Port
}

// Client goes in by a way, with an agent's or a task's token. Either way it
// takes the seller's own URLs. It follows no redirect and asks for no compression.
func (s *Server) Client(way Way, token string) *http.Client {
	const idleConns = 256
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: idleConns, Protocols: new(http.Protocols)}
	s.t.Cleanup(transport.CloseIdleConnections)
	client := &http.Client{Transport: transport, Timeout: Patience, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse
	}}
	transport.Protocols.SetHTTP1(way.Proxy || !way.HTTP2)
	if way.Proxy {
		transport.Protocols.SetHTTP2(way.HTTP2)
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: s.Addr(way.Port), User: url.UserPassword("", token)})
		transport.TLSClientConfig = &tls.Config{RootCAs: s.Roots(), MinVersion: tls.VersionTLS12}
	} else {
		transport.Protocols.SetUnencryptedHTTP2(way.HTTP2)
		client.Transport = &baseURL{transport, s.Addr(way.Port), token}
	}
	return client
}

// Roots trusts safe4's CA alone.
func (s *Server) Roots() *x509.CertPool {
	roots := x509.NewCertPool()
	root, err := os.ReadFile(filepath.Join(s.Data, datadir.CAFile))
	Must(s.t, err)
	roots.AppendCertsFromPEM(root)
	return roots
}

// baseURL sends every request to a safe4_firewall.
type baseURL struct {
	*http.Transport
	host, token string
}

func (b *baseURL) RoundTrip(request *http.Request) (*http.Response, error) {
	out := request.Clone(request.Context())
	if out.Host == out.URL.Host {
		out.Host = ""
	}
	out.URL.Scheme, out.URL.Host, out.Trailer = "http", b.host, request.Trailer
	if b.token != "" {
		out.Header.Set("Safe4-Token", b.token)
	}
	return b.Transport.RoundTrip(out)
}

// Agent is a client with a wallet. A request that gets no answer fails the test
// and gives an Answer with status zero, so any goroutine may use it.
type Agent struct {
	Client *http.Client
	Wallet *x402test.Wallet
	t      testing.TB
}

// Agent makes an agent for a test, which may be a subtest of the server's.
func (s *Server) Agent(t testing.TB, way Way, token string) *Agent {
	return &Agent{s.Client(way, token), x402test.NewWallet(), t}
}

// Buy asks, and answers a 402 by paying its first offer.
func (a *Agent) Buy(url string) Answer {
	a.t.Helper()
	response, err := a.Wallet.Buy(context.Background(), a.Client, url)
	return Read(a.t, response, err)
}

// Pay sends a new payment without asking first.
func (a *Agent) Pay(url string, listing x402test.Listing) Answer {
	a.t.Helper()
	name, value := a.Wallet.Pay(listing)
	return a.Get(url, name, value)
}

// Get sends a GET. Headers are names and values in turn.
func (a *Agent) Get(url string, headers ...string) Answer {
	a.t.Helper()
	return a.Do(NewRequest(http.MethodGet, url, "", headers...))
}

// Do sends a request.
func (a *Agent) Do(request *http.Request) Answer {
	a.t.Helper()
	return Do(a.t, a.Client, request)
}

// NewRequest makes a request, or panics. Headers are names and values in turn.
func NewRequest(method, url, body string, headers ...string) *http.Request {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}
