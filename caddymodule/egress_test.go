package caddymodule_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestOnlyAnAgentsTokenGetsIn(t *testing.T) {
	r := oneWay(t, s4.Config{Seller: s4.NewSeller(t)}, s4.Egress)
	for _, login := range []string{"", "Basic %%%", "Basic " + encoded("researcher:wrong"), "Basic " + encoded("other:"+s4.AgentToken), "Bearer " + s4.OperatorToken} {
		for _, first := range []string{"CONNECT " + r.seller.Host, "GET " + r.url} {
			refused := dialWire(t, r.server.Addr("egress")).ask(first+" HTTP/1.1", "Host: "+r.seller.Host, "Proxy-Authorization: "+login)
			expectText(t, refused.Expect(407, "PROXY_AUTHENTICATION_REQUIRED").Header.Get("Proxy-Authenticate"), "Basic")
		}
	}
	for _, token := range []string{"", "wrong", s4.OperatorToken} {
		r.server.Agent(t, s4.Firewall, token).Get(r.url).Expect(401, "UNAUTHORIZED")
	}
	expectEqual(t, "requests at the seller", len(r.seller.Requests(r.path)), 0)
	r.server.Call(t, "console", s4.AgentToken, "GET", "/v1/audit", "").Expect(401, "UNAUTHORIZED")
	r.server.Call(t, "egress", s4.AgentToken, "GET", "/", "").Expect(400, "NOT_A_PROXY_REQUEST")
}

func TestPlainHTTPIsCheckedInAndOutOfTunnels(t *testing.T) {
	r := oneWay(t, s4.Config{Seller: s4.NewSeller(t)}, s4.Egress)
	r.Buy(r.url).Expect(200, matched)
	r.Buy(r.seller.Sell("/card", s4.OffTask, "0.25")).Expect(403, "PURCHASE_PURPOSE_MISMATCH")

	tunnel, host := dialWire(t, r.server.Addr("egress")), "Host: "+r.seller.Host
	tunnel.connect(r.seller.Host).Expect(200, "")
	tunnel.ask("GET "+r.path+" HTTP/1.1", host, paymentHeader+": "+r.sign()).Expect(200, matched)
	tunnel.ask("GET /card HTTP/1.1", host, paymentHeader+": "+r.sign()).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
	tunnel.connect(r.seller.Host).Expect(403, "DESTINATION_NOT_ALLOWED")

	// A client may send its request without waiting for the tunnel's 200.
	eager := dialWire(t, r.server.Addr("egress"))
	eager.ask("CONNECT "+r.seller.Host+" HTTP/1.1", host, proxyLogin, "", "GET /card HTTP/1.1", host).Expect(200, "")
	response, err := http.ReadResponse(eager.answers, nil) //nolint:bodyclose // Read does
	s4.Read(t, response, err).Expect(403, "PURCHASE_PURPOSE_MISMATCH")
}

func TestRequestCannotNameAnotherHostThanItsDoor(t *testing.T) {
	for name, lines := range map[string]string{"default": "", "the agent's host": "header_up Host {host}"} {
		t.Run(name, func(t *testing.T) {
			seller := s4.NewTLSSeller(t)
			eachWay(t, s4.Config{Seller: seller, ReverseProxy: lines}, func(r *rig) {
				request := s4.NewRequest("GET", r.url, "", paymentHeader, r.sign())
				request.Host = "other.invalid:1"
				if r.way.Proxy {
					r.Do(request).Expect(421, "MISDIRECTED_REQUEST")
					r.expectPayments(0)
					return
				}
				r.Do(request).Expect(200, matched)
				expectEqual(r, "the Host that the seller saw", r.lastRequest().Host, seller.Host)
			})
		})
	}
}

func TestTargetThatIsNoPathIsRefused(t *testing.T) {
	r := oneWay(t, s4.Config{Seller: s4.NewSeller(t)}, s4.Egress)
	for _, door := range []string{"egress", "firewall"} {
		answer := dialWire(t, r.server.Addr(door)).ask("GET http:http://other.invalid"+r.path+" HTTP/1.1", "Host: "+r.seller.Host, proxyLogin, "Safe4-Token: "+s4.AgentToken)
		expectEqual(t, door, answer.Status, 400)
	}
	expectEqual(t, "requests at the seller", len(r.seller.Requests(r.path)), 0)
}

func TestPrivateAddressesAreClosedByDefault(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.Start(t, strings.Replace(s4.Config{}.String(), "allow_private 127.0.0.1", "", 1))
	agent := server.Agent(t, s4.Egress, s4.AgentToken)
	_, port, _ := net.SplitHostPort(seller.Host)
	for _, host := range []string{seller.Host, "localhost:" + port, "[::ffff:127.0.0.1]:" + port} {
		expectText(t, agent.Get("http://"+host+"/x").Expect(403, "DESTINATION_NOT_ALLOWED").Body, "allow_private")
	}
	dialWire(t, server.Addr("egress")).connect(seller.Host).Expect(403, "DESTINATION_NOT_ALLOWED")
	expectEqual(t, "requests at the seller", len(seller.Requests("/x")), 0)
	expectEqual(t, "entries", len(server.Entries(t)), 4)
}

func TestOperatorsSideIsNeverADestination(t *testing.T) {
	config := s4.Config{Caddy: "admin 127.0.0.1:{{admin}}", Safe4: "allow_tcp_admin\nallow_private ::1", Egress: "tunnel localhost"}
	r := oneWay(t, config, s4.Egress)
	for _, name := range []string{"console", "admin", "egress"} {
		for _, host := range []string{r.server.Addr(name), fmt.Sprint("localhost:", r.server.Port(name))} {
			r.Get("http://"+host+"/", "Authorization", "Bearer "+s4.OperatorToken).Expect(403, "DESTINATION_NOT_ALLOWED")
			dialWire(t, r.server.Addr("egress")).connect(host).Expect(403, "DESTINATION_NOT_ALLOWED")
		}
	}
}

// trustingSellers is a client of the egress that trusts sellers' own certificates, and not safe4's.
func trustingSellers(r *rig) *s4.Agent {
	agent := r.server.Agent(r, s4.Egress, s4.AgentToken)
	agent.Client.Transport.(*http.Transport).TLSClientConfig.RootCAs = s4.SellerRoots()
	return agent
}

func TestTunnelAndAllowHosts(t *testing.T) {
	seller, pinned, stranger := s4.NewTLSSeller(t), s4.NewTLSSeller(t), s4.NewSeller(t)
	r := oneWay(t, s4.Config{Seller: seller, Caddy: "log", Egress: "allow_hosts " + seller.Host + "\ntunnel " + pinned.Host}, s4.Egress)
	trustingSellers(r).Buy(pinned.Sell("/card", s4.OffTask, "0.25")).Expect(200, "")
	r.Buy(r.url).Expect(200, matched)
	expectText(t, r.Get(stranger.URL).Expect(403, "DESTINATION_NOT_ALLOWED").Body, "allow_hosts")
	dialWire(t, r.server.Addr("egress")).connect(stranger.Host).Expect(403, "DESTINATION_NOT_ALLOWED")
}

// companyProxy is a forward proxy that reports each request's method, host and login.
func companyProxy(t *testing.T, asked chan<- string) *httptest.Server {
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: s4.Direct.Transport}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			forward.ServeHTTP(w, r)
		} else if far, err := net.Dial("tcp", r.Host); err == nil {
			near, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			_, _ = io.Copy(near, far)
			_ = near.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestUpstreamProxyCarriesEverything(t *testing.T) {
	asked, plain, pinned := make(chan string, 16), s4.NewSeller(t), s4.NewTLSSeller(t)
	via := strings.Replace(companyProxy(t, asked).URL, "//", "//corp:hunter2@", 1)
	r := oneWay(t, s4.Config{Egress: "upstream_proxy " + via + "\ntunnel " + pinned.Host}, s4.Egress)
	login := " Basic " + encoded("corp:hunter2")

	r.Buy(r.url).Expect(200, matched)
	expectEqual(t, "HTTPS", s4.Receive(t, "the proxy", asked), "CONNECT "+r.seller.Host+login)
	r.Get(plain.URL).Expect(404, "")
	expectEqual(t, "HTTP", s4.Receive(t, "the proxy", asked), "GET "+plain.Host+login)
	trustingSellers(r).Get(pinned.URL).Expect(404, "")
	expectEqual(t, "a tunnel", s4.Receive(t, "the proxy", asked), "CONNECT "+pinned.Host+login)

	r.Get(r.server.URL("console")).Expect(403, "DESTINATION_NOT_ALLOWED")
	expectEqual(t, "further requests", len(asked), 0)
	expectNoText(t, r.server.Log(), "hunter2")
}

func TestSellersCertificateIsChecked(t *testing.T) {
	t.Parallel()
	seller := s4.NewTLSSeller(t)
	server := s4.Start(t, s4.Config{}.String(), s4.WithEnv("SSL_CERT_FILE="+os.DevNull))
	r := newRig(t, server, seller, s4.Egress, s4.AgentName)
	expectText(t, r.send(r.sign()).Expect(502, "UPSTREAM_UNREACHABLE").Body, "certificate")
	r.expectPayments(0)
	expectEqual(t, "entries", len(server.Entries(t)), 0)
}

func TestAuthorityIsPrivateAndLasts(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	roots := r.server.Roots()
	r.server.Restart()
	tunnel := dialWire(t, r.server.Addr("egress"))
	tunnel.connect(r.seller.Host).Expect(200, "")
	secure := tls.Client(tunnel.Conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
	s4.Must(t, secure.Handshake())
	for _, certificate := range secure.ConnectionState().PeerCertificates {
		expectEqual(t, "an Authority Key Identifier, which Python needs", len(certificate.AuthorityKeyId) > 0, true)
	}
	expectNoText(t, r.server.Log(), "installing root certificate")

	s4.Must(t, filepath.Walk(r.server.Data, func(path string, info os.FileInfo, err error) error {
		if err == nil && (info.IsDir() || strings.HasSuffix(path, ".key") || strings.HasSuffix(path, ".sock")) && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}
