package safe4test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/safe4-proxy/safe4/x402/x402test"
)

// Seller is an x402test.Shop on a loopback port, which also keeps each request.
type Seller struct {
	x402test.Shop
	// URL has the scheme, and Host is host:port. PayTo is the seller's address.
	URL, Host, PayTo string

	client   *http.Client
	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests map[string][]*http.Request
}

// NewSeller starts a seller on plain HTTP.
func NewSeller(t testing.TB) *Seller { return newSeller(t, (*httptest.Server).Start) }

// NewTLSSeller starts a seller on HTTPS, with HTTP/1.1 and HTTP/2. Every
// Server trusts it, as it does any TLS server of httptest's.
func NewTLSSeller(t testing.TB) *Seller { return newSeller(t, startTLS) }

func startTLS(server *httptest.Server) {
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
}

func newSeller(t testing.TB, start func(*httptest.Server)) *Seller {
	s := &Seller{PayTo: x402test.NewWallet().Address(), handlers: map[string]http.HandlerFunc{}, requests: map[string][]*http.Request{}}
	server := httptest.NewUnstartedServer(s)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL, s.Host = server.URL, server.Listener.Addr().String()
	s.client = server.Client()
	s.client.Transport.(*http.Transport).DisableCompression = true
	return s
}

// Client goes straight to the seller.
func (s *Seller) Client() *http.Client { return s.client }

// Listing is something of this seller's, priced in dollars.
func (s *Seller) Listing(description, dollars string) x402test.Listing {
	price, _ := new(big.Rat).SetString(dollars)
	return x402test.Listing{Description: description, PayTo: s.PayTo, Amount: price.Mul(price, big.NewRat(1e6, 1)).FloatString(0)}
}

// Sell lists something at a path, and returns its URL.
func (s *Seller) Sell(path, description, dollars string) string {
	s.List(path, s.Listing(description, dollars))
	return s.URL + path
}

// Handle serves a path in place of the shop, and returns its URL. A payment
// counts as Received only if the handler calls Take.
func (s *Seller) Handle(path string, handler http.HandlerFunc) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
	return s.URL + path
}

// Requests returns what has arrived at a path. Their bodies are gone.
func (s *Seller) Requests(path string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests[path])
}

// Payments returns the payment header values that have arrived at a path.
func (s *Seller) Payments(path string) []string {
	var till x402test.Shop
	for _, request := range s.Requests(path) {
		till.Take(request)
	}
	return till.Received()
}

func (s *Seller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests[r.URL.Path] = append(s.requests[r.URL.Path], r.Clone(r.Context()))
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = s.Shop.ServeHTTP
	}
	handler(w, r)
}

// sellerCertificate is the one that all of httptest's servers use.
var sellerCertificate = sync.OnceValue(func() *x509.Certificate {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return server.Certificate()
})

func sellerCertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sellerCertificate().Raw})
}

// SellerRoots trusts the test sellers themselves.
func SellerRoots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(sellerCertificate())
	return roots
}
