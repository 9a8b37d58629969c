package bench_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// stage is a seller, and one safe4 process that has both sides.
type stage struct {
	row
	t       testing.TB
	server  *s4.Server
	seller  *httptest.Server
	listing x402test.Listing
	wallet  *x402test.Wallet
}

func newStage(t testing.TB, row row) *stage {
	s := &stage{row: row, t: t, wallet: x402test.NewWallet()}
	s.listing = x402test.Listing{Description: s4.OnTask, PayTo: x402test.NewWallet().Address(), Amount: "1000", TimeoutSeconds: 3600}
	s.seller = httptest.NewUnstartedServer(s.sell())
	t.Cleanup(s.seller.Close)
	if row.tls {
		s.seller.StartTLS()
	} else {
		s.seller.Start()
	}
	host := s.seller.Listener.Addr().String()
	// The baseline keeps as many connections to the seller as safe4 does.
	proxy := s4.Block("reverse_proxy "+s.seller.URL, s4.Block("transport http", "keepalive_idle_conns_per_host 256"))
	config := s4.Config{
		Model: *model,
		Caddy: "auto_https off\nadmin unix/admin.sock\n" + s4.Block("servers", "protocols h1 h2"),
		Safe4: *global + "\n" + s4.Block("limits", "daily 1000000") + s4.Block("service "+host, "category market-data"),
		Sites: s4.Site("firewall", "safe4_firewall", proxy),
	}
	for i := range agents {
		config.Safe4 += s4.AgentBlock(fmt.Sprint("agent", i), s4.Block("limits", "daily 1000000", "rate 10000000/1m"),
			"budget 1000000\ncategories market-data\ncounterparties "+host)
	}
	s.server = s4.New(t, "")
	if row.tls {
		proxy += s.tlsDirective()
		config.Caddy += "\ndefault_sni 127.0.0.1"
	}
	config.Sites += s4.Site("plain", proxy)
	s.server.Configure(config.String())
	s.server.Restart()
	return s
}

// sell keeps nothing and signs nothing, so that the seller costs little.
func (s *stage) sell() http.HandlerFunc {
	settled := httptest.NewRecorder()
	x402test.WriteSettlement(settled, 2)
	return func(w http.ResponseWriter, r *http.Request) {
		if s.paid && r.Header["Payment-Signature"] == nil {
			x402test.WriteChallenge(w, r, s.listing)
			return
		} else if s.paid {
			w.Header()["Payment-Response"] = settled.Header()["Payment-Response"]
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if !s.events {
			_, _ = io.WriteString(w, `{"delivered":true}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for range 20 {
			_, _ = io.WriteString(w, "data: {\"delta\":\"a few more words\"}\n\n")
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func (s *stage) sides(connections int) (plain, guarded *side) {
	plain, guarded = &side{base: s.server.URL("plain")}, &side{base: s.seller.URL}
	if s.tls {
		plain.base = "https://" + s.server.Addr("plain")
	}
	if s.paid {
		guarded.decision = "ALLOW"
	}
	for i := range connections {
		direct := s.seller.Client().Transport.(*http.Transport).Clone()
		direct.DisableCompression = true
		plain.clients = append(plain.clients, &http.Client{Transport: direct})
		client := s.server.Client(s.way, s4.TokenOf(fmt.Sprint("agent", i%agents)))
		client.Timeout = 0 // as the baseline's
		guarded.clients = append(guarded.clients, client)
	}
	return plain, guarded
}

// chat is 100 KB of what agents post most: a conversation, with escapes in it.
var chat = `{"model":"m","messages":[` +
	strings.Repeat(`{"role":"user","content":"Compare the \"Pro\" plan's price with last year's.\nKeep it short, and cite a source."},`, 880) + `{}]}`

// calls makes requests, each with a payment of its own if the row is paid.
func (s *stage) calls(count int) []call {
	calls := make([]call, count)
	for i := range calls {
		calls[i].method, calls[i].url = http.MethodGet, fmt.Sprintf("/competitor-pricing/%d", i%urls)
		if s.upload {
			calls[i].method, calls[i].body, calls[i].headers = http.MethodPost, chat, []string{"Content-Type", "application/json"}
		}
		if s.paid {
			name, value := s.wallet.Pay(s.listing)
			calls[i].headers = []string{name, value}
		}
	}
	return calls
}

// tlsDirective gives the baseline the seller's certificate to serve.
func (s *stage) tlsDirective() string {
	certificate := s.seller.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	s4.Must(s.t, err)
	write := func(name, kind string, content []byte) string {
		return s.server.WriteFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})))
	}
	return "tls " + write("plain.crt", "CERTIFICATE", certificate.Certificate[0]) + " " + write("plain.key", "PRIVATE KEY", key)
}

// profile sends safe4 its requests once more, with Caddy's profiler running, so
// that profiling is no part of the figures.
func (s *stage) profile(guarded *side, requests int) {
	calls := s.calls(requests)
	admin := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(s.server.Dir, "admin.sock"))
	}}}
	recorded := make(chan s4.Answer, 1)
	go func() {
		url := fmt.Sprintf("http://127.0.0.1/debug/pprof/profile?seconds=%d", int(guarded.wall.Seconds())+1)
		recorded <- s4.Do(s.t, admin, s4.NewRequest(http.MethodGet, url, ""))
	}()
	guarded.send(s.t, calls)
	name := strings.NewReplacer("/", "-", "=", "").Replace(s.t.Name()) + ".pprof"
	s4.Must(s.t, os.MkdirAll(*profiles, 0o750))
	s4.Must(s.t, os.WriteFile(filepath.Join(*profiles, name), []byte((<-recorded).Expect(http.StatusOK, "").Body), 0o600))
}
