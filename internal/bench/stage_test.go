package bench_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var (
	profiles = flag.String("profiles", "", "a folder for CPU and heap profiles of the server in each row")
	model    = flag.String("model", "off", "the matcher's model")
	global   = flag.String("safe4", "", "more lines for the safe4 block, such as a store")
)

func TestMain(m *testing.M) { s4.Main(m) }

// stage is one safe4 process, with a guarded and a plain site for each seller of a market.
type stage struct {
	*market
	t      testing.TB
	server *s4.Server
}

func newStage(t testing.TB, m *market, morePolicy string) *stage {
	s := &stage{market: m, t: t, server: s4.New(t, "")}
	config := s4.Config{
		API: true, Model: *model, Safe4: m.policy() + morePolicy,
		Caddy: "auto_https off\ndefault_sni 127.0.0.1\nadmin unix/admin.sock\n" + s4.Block("servers", "protocols h1 h2"),
	}
	for i, seller := range m.sellers {
		// The baseline keeps as many connections to the seller as safe4 does.
		proxy := s4.Block("reverse_proxy "+seller.URL, s4.Block("transport http", "keepalive_idle_conns_per_host 256"))
		config.Sites += s4.Site(fmt.Sprint("firewall", i), "safe4_firewall", proxy, s.tlsDirective(seller)) + s4.Site(fmt.Sprint("plain", i), proxy, s.tlsDirective(seller))
	}
	s.server.Configure(config.String())
	s.server.Restart()
	return s
}

// tlsDirective gives a site the seller's certificate to serve, if it has one.
func (s *stage) tlsDirective(seller *seller) string {
	if seller.TLS == nil {
		return ""
	}
	certificate := seller.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	s4.Must(s.t, err)
	write := func(name, kind string, content []byte) string {
		return s.server.WriteFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	return "tls " + write("plain.crt", "CERTIFICATE", certificate.Certificate[0]) + " " + write("plain.key", "PRIVATE KEY", key)
}

// sites connects each agent to its seller's site of one kind.
func (s *stage) sites(kind string, connections int) *side {
	direct := &side{server: s.server, accepts: decided("")}
	if !s.egress {
		direct.tokenHeader = "Safe4-Token"
	}
	for agent := range connections {
		seller := s.sellerOf(agent)
		transport := seller.Client().Transport.(*http.Transport).Clone()
		transport.DisableCompression = true
		s.t.Cleanup(transport.CloseIdleConnections)
		scheme, _, _ := strings.Cut(seller.URL, "://")
		direct.connections = append(direct.connections, connection{transport, scheme + "://" + s.server.Addr(fmt.Sprint(kind, agent%len(s.sellers)))})
	}
	return direct
}

func (s *stage) guarded(connections int) *side {
	guarded := s.sites("firewall", connections)
	if s.paid {
		guarded.accepts = decided("ALLOW")
	}
	for agent := 0; s.egress && agent < connections; agent++ {
		client := s.server.Client(s4.Egress, s4.TokenOf(agentName(agent)))
		guarded.connections[agent] = connection{client.Transport.(*http.Transport), s.sellerOf(agent).URL}
	}
	return guarded
}

func decided(decision string) func(http.Header, []byte) bool {
	return func(header http.Header, _ []byte) bool { return header.Get("Safe4-Decision") == decision }
}

// profile sends more calls with Caddy's profiler running, so that profiling is no part of the figures.
func profile(t testing.TB, measured *side, calls func() script) {
	if *profiles == "" || len(measured.timings) == 1 {
		return
	}
	admin := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(measured.server.Dir, "admin.sock"))
	}}}
	more, recorded := calls(), make(chan s4.Answer, 1)
	fetch := func(name string) s4.Answer {
		return s4.Do(t, admin, s4.NewRequest(http.MethodGet, "http://127.0.0.1/debug/pprof/"+name, ""))
	}
	go func() { recorded <- fetch(fmt.Sprintf("profile?seconds=%d", measured.wall*5/4/time.Second+1)) }()
	measured.send(t, more)
	s4.Must(t, os.MkdirAll(*profiles, 0o750))
	for suffix, answer := range map[string]s4.Answer{".pprof": <-recorded, ".heap.pprof": fetch("heap?gc=1")} {
		name := strings.NewReplacer("/", "-", "=", "").Replace(t.Name()) + suffix
		s4.Must(t, os.WriteFile(filepath.Join(*profiles, name), []byte(answer.Expect(http.StatusOK, "").Body), 0o600))
	}
}
