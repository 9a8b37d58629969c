package caddymodule_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

// rig is one way into a server, with an agent and a part of the seller of its own.
type rig struct {
	*testing.T
	*s4.Agent
	server *s4.Server
	seller *s4.Seller
	way    s4.Way
	// path and url are where this rig buys, and listing is what, for $0.25.
	path, url string
	listing   x402test.Listing
}

// eachWay runs a test through every way into one server, with a TLS seller
// unless the configuration has its own.
func eachWay(t *testing.T, config s4.Config, test func(*rig)) *s4.Server {
	t.Helper()
	t.Parallel()
	if config.Seller == nil {
		config.Seller = s4.NewTLSSeller(t)
	}
	for _, way := range s4.Ways {
		config.Safe4 += "\n" + s4.AgentBlock(way.String(), config.Agent+"\n"+s4.Block("limits", config.Limits), config.Task)
	}
	server := s4.Start(t, config.String())
	for _, way := range s4.Ways {
		t.Run(way.String(), func(t *testing.T) { test(newRig(t, server, config.Seller, way, way.String())) })
	}
	return server
}

func newRig(t *testing.T, server *s4.Server, seller *s4.Seller, way s4.Way, agent string) *rig {
	path := "/" + way.String() + "/prices"
	r := &rig{t, server.Agent(t, way, s4.TokenOf(agent)), server, seller, way, path, seller.URL + path, seller.Listing(s4.OnTask, "0.25")}
	seller.List(path, r.listing)
	return r
}

// oneWay starts a server for a test that needs no other way in.
func oneWay(t *testing.T, config s4.Config, way s4.Way) *rig {
	t.Helper()
	t.Parallel()
	if config.Seller == nil {
		config.Seller = s4.NewTLSSeller(t)
	}
	return newRig(t, s4.Start(t, config.String()), config.Seller, way, s4.AgentName)
}

// serve replaces the shop at the rig's path.
func (r *rig) serve(handler http.HandlerFunc) { r.seller.Handle(r.path, handler) }

// onPayment asks for the rig's listing, and lets a handler answer the payment.
func (r *rig) onPayment(handler http.HandlerFunc) {
	r.serve(func(w http.ResponseWriter, request *http.Request) {
		if r.seller.Take(request) {
			handler(w, request)
		} else {
			x402test.WriteChallenge(w, request, r.listing)
		}
	})
}

// lastRequest is the latest that reached the rig's path.
func (r *rig) lastRequest() *http.Request {
	r.Helper()
	requests := r.seller.Requests(r.path)
	if len(requests) == 0 {
		r.Fatal("no request reached the seller")
	}
	return requests[len(requests)-1]
}

func (r *rig) expectPayments(want int) {
	r.Helper()
	if got := len(r.seller.Payments(r.path)); got != want {
		r.Fatalf("the seller received %d payments, want %d", got, want)
	}
}

// spent asks the ledger, by way of the entry for a purchase that is always refused.
func (r *rig) spent() decision.Money {
	r.Helper()
	refused := r.Buy(r.seller.Sell("/too-dear", s4.OffTask, "1000000")).Decision()
	return r.server.Entries(r)[refused.Audit.Sequence-1].Facts.Ledger.AgentDaily
}

func (r *rig) expectSpent(dollars string) {
	r.Helper()
	if got := r.spent(); got != decision.MustMoney(dollars) {
		r.Fatalf("the ledger counts $%s, want $%s", got, dollars)
	}
}

const (
	paymentHeader = "Payment-Signature"
	matched       = "TASK_PURCHASE_MATCH"
)

// sign returns a new payment for the rig's listing.
func (r *rig) sign() string {
	_, value := r.Wallet.Pay(r.listing)
	return value
}

func (r *rig) send(payment string) s4.Answer {
	r.Helper()
	return r.Get(r.url, paymentHeader, payment)
}

func decoded(t testing.TB, header string) string {
	t.Helper()
	text, err := base64.StdEncoding.DecodeString(header)
	s4.Must(t, err)
	return string(text)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// edited replaces text inside a payment or challenge header.
func edited(t testing.TB, header, old, replacement string) string {
	t.Helper()
	text := decoded(t, header)
	expectText(t, text, old)
	return encoded(strings.Replace(text, old, replacement, 1))
}

func expectText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %.1500s", part, text)
		}
	}
}

func expectNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%.40q must not be in: %.500s", part, text[max(0, at-250):])
		}
	}
}

func expectEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// wire is a connection for what Go's client will not send.
type wire struct {
	net.Conn
	t       testing.TB
	answers *bufio.Reader
}

func dialWire(t testing.TB, address string) *wire {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	s4.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	s4.Must(t, conn.SetDeadline(time.Now().Add(s4.Patience)))
	return &wire{conn, t, bufio.NewReader(conn)}
}

// ask sends a request's first line and headers.
func (w *wire) ask(lines ...string) s4.Answer {
	w.t.Helper()
	_, err := fmt.Fprint(w, strings.Join(lines, "\r\n"), "\r\n\r\n")
	s4.Must(w.t, err)
	response, err := http.ReadResponse(w.answers, nil) //nolint:bodyclose // Read does
	if err == nil && strings.HasPrefix(lines[0], "CONNECT") && response.StatusCode == http.StatusOK {
		response.Body = http.NoBody
	}
	return s4.Read(w.t, response, err)
}

var proxyLogin = "Proxy-Authorization: Basic " + encoded(s4.AgentName+":"+s4.AgentToken)

func (w *wire) connect(host string) s4.Answer {
	w.t.Helper()
	return w.ask("CONNECT "+host+" HTTP/1.1", "Host: "+host, proxyLogin)
}
