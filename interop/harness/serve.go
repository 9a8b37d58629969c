package harness

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Serve runs one more seller, with the others' certificate, until the test ends. It returns its origin.
func (p *Peers) Serve(t *testing.T, seller http.Handler) string {
	t.Helper()
	certificate, err := tls.LoadX509KeyPair(p.leafFile, p.leafKeyFile)
	check(t, err)
	server := httptest.NewUnstartedServer(seller)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	server.StartTLS()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}
