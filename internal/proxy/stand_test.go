package proxy_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/badger"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

const (
	payee    = "0x70997970c51812dc3a010c7d01b50e0d17dc79c8"
	allowed  = "TASK_PURCHASE_MATCH"
	offTask  = "PURCHASE_PURPOSE_MISMATCH"
	patience = 2 * time.Minute
)

var (
	report   = x402test.Listing{Description: "Weather report", PayTo: payee, Amount: "10000"}
	giftCard = x402test.Listing{Description: "Gift card", PayTo: payee, Amount: "10000"}
	wallet   = x402test.NewWallet()
)

// stand is an Inspector with a firewall of its own, before one seller on loopback.
type stand struct {
	testing.TB
	firewall  *firewall.Firewall
	inspector *proxy.Inspector
	seller    *httptest.Server
	transport http.RoundTripper

	mu      sync.Mutex
	now     time.Time
	matched []match.Input
	arrived []arrival
}

// arrival is a request as far as the seller got it.
type arrival struct {
	target, body string
	header       http.Header
	whole        bool
}

// newStand puts a seller behind the inspector. The service entry, if any, is for that seller.
func newStand(t testing.TB, service *config.Service, seller http.HandlerFunc) *stand {
	s := &stand{TB: t, seller: httptest.NewServer(seller), now: time.Now()}
	t.Cleanup(s.seller.Close)
	s.transport = &http.Transport{DisableCompression: true, ExpectContinueTimeout: patience}
	settings := config.Config{Agents: []config.Agent{{Name: "agent", Task: &config.Task{ID: "forecast", Text: "Find tomorrow's weather"}}}}
	if service != nil {
		entry := *service
		entry.Match = s.host()
		settings.Services = []config.Service{entry}
	}
	log := slog.New(slog.DiscardHandler)
	books := must(store.Open(context.Background(), must(badger.Open(t.TempDir(), log)), log))
	t.Cleanup(func() { _ = books.Close() })
	s.firewall = &firewall.Firewall{Policy: must(settings.Compile(nil)), Store: books, Matcher: s, Now: s.time}
	s.forget()
	return s
}

// newShop is newStand with a seller that reads and keeps each request before it answers.
func newShop(t testing.TB, service *config.Service, answer func(w http.ResponseWriter, r *http.Request, body string)) (s *stand) {
	s = newStand(t, service, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		s.mu.Lock()
		s.arrived = append(s.arrived, arrival{r.RequestURI, string(body), r.Header, err == nil})
		s.mu.Unlock()
		if answer != nil {
			answer(w, r, string(body))
		}
	})
	return s
}

// forget drops the challenges, as a restart does.
func (s *stand) forget() { s.inspector = proxy.NewInspector(s.firewall) }

func (s *stand) host() string { return strings.TrimPrefix(s.seller.URL, "http://") }

func (s *stand) time() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

func (s *stand) setTime(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = now
}

// Match refuses gift cards and nothing else, and keeps what it was shown.
func (s *stand) Match(_ context.Context, in match.Input) decision.Match {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.matched = append(s.matched, in); strings.Contains(in.Purchase+in.Body, giftCard.Description) {
		return decision.Match{Outcome: decision.Deny, Explanation: "A gift card is no weather."}
	}
	return decision.Match{Outcome: decision.Pass}
}

func (*stand) Name() string { return "test" }

func (s *stand) RoundTrip(request *http.Request) (*http.Response, error) {
	route := &proxy.Route{Agent: s.firewall.Policy.Agents["agent"], Door: "test", Scheme: "http", Host: s.host(), Transport: s.transport}
	return s.inspector.RoundTrip(route, request.Clone(request.Context()))
}

// request has a known length if the body is a *strings.Reader. Headers are names and values in turn.
func (s *stand) request(method, target string, body io.Reader, headers ...string) *http.Request {
	request := must(http.NewRequestWithContext(s.Context(), method, s.seller.URL+target, body))
	if _, known := body.(*strings.Reader); body != nil && !known {
		request.ContentLength = -1
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

type result struct {
	testing.TB
	status int
	header http.Header
	body   string
}

// open returns an answer's body as it arrives.
func (s *stand) open(request *http.Request) *bufio.Reader {
	s.Helper()
	response, err := s.RoundTrip(request)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func (s *stand) do(request *http.Request) result {
	s.Helper()
	response, err := s.RoundTrip(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	return result{s.TB, response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func (s *stand) post(body string, headers ...string) result {
	s.Helper()
	return s.do(s.request("POST", "/", strings.NewReader(body), headers...))
}

// expect checks the status and the reason that safe4 stamped, if any.
func (r result) expect(status int, reason string) result {
	r.Helper()
	if r.status != status || r.header.Get("Safe4-Reason") != reason {
		r.Fatalf("got %d %q, want %d %q: %.600s", r.status, r.header.Get("Safe4-Reason"), status, reason, r.body)
	}
	return r
}

// arrivals returns, and forgets, what the seller got.
func (s *stand) arrivals() (all []arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, s.arrived = s.arrived, nil
	return all
}

func (s *stand) expectSpent(dollars string) {
	s.Helper()
	if got := must(s.firewall.Budget(s.Context(), s.firewall.Policy.Agents["agent"])).Spent.AgentDaily; got != decision.MustMoney(dollars) {
		s.Fatalf("the ledger counts $%s, want $%s", got, dollars)
	}
}

type entry struct {
	Kind, Stage, State, Rail, Transaction string
	Reason                                string `json:"reason_code"`
	Delivered                             bool
	Facts                                 struct {
		Payment decision.Payment
		Request decision.Request
	}
	line string
}

// entries returns the audit entries of one kind, or of all.
func (s *stand) entries(kind string) (all []entry) {
	// Outcomes are written later, but in order.
	check(s.firewall.Store.Update(s.Context(), func(*store.Tx) error { return nil }))
	check(s.firewall.Store.View(s.Context(), func(from store.Snapshot) error {
		return audit.Entries(from, 0, func(line []byte) error {
			e := entry{line: string(line)}
			if check(json.Unmarshal(line, &e)); e.Kind == cmp.Or(kind, e.Kind) {
				all = append(all, e)
			}
			return nil
		})
	}))
	return all
}

func (s *stand) lastEntry(kind string) entry {
	s.Helper()
	all := s.entries(kind)
	if all == nil {
		s.Fatalf("there is no %s entry", kind)
	}
	return all[len(all)-1]
}

// expectUnrecorded checks that neither the chain nor the matcher got any of these.
func (s *stand) expectUnrecorded(secrets ...string) {
	s.Helper()
	seen := string(must(json.Marshal(s.matched)))
	for _, e := range s.entries("") {
		seen += e.line
	}
	for _, secret := range secrets {
		if strings.Contains(seen, secret) {
			s.Errorf("%.30s… was recorded", secret)
		}
	}
}

// payment is a new signed payment, in the forms in which it travels.
type payment struct{ header, json, signature string }

func sign(listing x402test.Listing) payment {
	_, header := wallet.Pay(listing)
	text := must(base64.StdEncoding.DecodeString(header))
	var parsed struct{ Payload struct{ Signature string } }
	check(json.Unmarshal(text, &parsed))
	return payment{header, string(text), parsed.Payload.Signature[2:]}
}

// isIn reports whether any form of the payment reached the seller.
func (p payment) isIn(a arrival) bool {
	all := a.target + a.body + string(must(json.Marshal(a.header)))
	return strings.Contains(all, p.signature) || strings.Contains(all, p.header[:40])
}

// challengeFor is the JSON of a v2 challenge.
func challengeFor(offers ...x402test.Listing) string {
	recorder := httptest.NewRecorder()
	x402test.WriteChallenge(recorder, httptest.NewRequest("GET", "/", nil), offers...)
	return string(must(base64.StdEncoding.DecodeString(recorder.Header().Get("Payment-Required"))))
}

func quote(text string) string { return string(must(json.Marshal(text))) }

// chunked hides a body's length.
func chunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
