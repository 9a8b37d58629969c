package caddymodule_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestBudgetForFiftyLetsOutFiftyOfTwoHundred(t *testing.T) {
	r := oneWay(t, s4.Config{Task: "budget 12.50", Limits: "daily 1000"}, s4.Egress)
	var payers sync.WaitGroup
	var paid, refused atomic.Int32
	start := make(chan struct{})
	for _, way := range s4.Ways {
		agent := r.server.Agent(t, way, s4.AgentToken)
		for range 200 / len(s4.Ways) {
			payment := r.sign()
			payers.Go(func() {
				<-start
				switch agent.Get(r.url, paymentHeader, payment).Code() {
				case matched:
					paid.Add(1)
				case "TASK_BUDGET_EXCEEDED":
					refused.Add(1)
				}
			})
		}
	}
	close(start)
	payers.Wait()
	expectEqual(t, "paid and refused", fmt.Sprint(paid.Load(), refused.Load()), "50 150")
	r.expectPayments(50)
	r.expectSpent("12.50")
}

// load is agents that pay a dollar at a time through every way, until it is stopped.
type load struct {
	*rig
	stopped atomic.Bool
	payers  sync.WaitGroup

	mu sync.Mutex
	// statuses counts the answers by status. Zero stands for none.
	statuses map[int]int
}

const bottomless = "daily 10000000"

func startLoad(r *rig, ways ...s4.Way) *load {
	const payersPerWay, mostEach = 4, 20_000
	l := &load{rig: r, statuses: map[int]int{}}
	r.listing = r.seller.Listing(s4.OnTask, "1")
	r.seller.List(r.path, r.listing)
	r.Cleanup(l.stop)
	for _, way := range ways {
		client := r.server.Client(way, s4.AgentToken)
		for range payersPerWay {
			l.payers.Go(func() {
				for i := 0; i < mostEach && !l.stopped.Load(); i++ {
					l.payOnce(client)
				}
			})
		}
	}
	return l
}

func (l *load) payOnce(client *http.Client) {
	status := 0
	if response, err := client.Do(s4.NewRequest("GET", l.url, "", paymentHeader, l.sign())); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		status, _ = response.StatusCode, response.Body.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.statuses[status]++
}

func (l *load) awaitMore(payments int) {
	enough := len(l.seller.Received()) + payments
	s4.Eventually(l, "more payments", func() bool { return len(l.seller.Received()) >= enough })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.payers.Wait()
}

// expectAllCounted checks that each payment the seller has is in the chain, and
// that the ledger holds what the chain allowed.
func (r *rig) expectAllCounted() {
	r.Helper()
	allowed := map[string]bool{}
	for _, entry := range r.server.Entries(r) {
		if identity := entry.Facts.Payment.Identity; entry.Decision == "ALLOW" {
			allowed[identity[len(identity)-64:]] = true
		}
	}
	for _, header := range r.seller.Received() {
		var payment struct {
			Payload struct{ Authorization struct{ Nonce string } }
		}
		s4.Must(r, json.Unmarshal([]byte(decoded(r, header)), &payment))
		if nonce := payment.Payload.Authorization.Nonce; !allowed[strings.TrimPrefix(nonce, "0x")] {
			r.Fatalf("the seller has the payment with nonce %s, and the chain does not", nonce)
		}
	}
	r.expectSpent(fmt.Sprint(len(allowed)))
}

func TestKillUnderLoadLosesNoPayment(t *testing.T) {
	r := oneWay(t, s4.Config{Limits: bottomless + "\nrepeats 1000"}, s4.Egress)
	for range 3 {
		load := startLoad(r, s4.Ways...)
		load.awaitMore(100)
		r.server.Kill()
		load.stop()
		r.server.Restart()
		r.expectAllCounted()
	}
}

func TestPaymentCutOffByACrashMakesTheNextARepeat(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	arrived, ended := make(chan struct{}), make(chan struct{})
	r.onPayment(func(_ http.ResponseWriter, request *http.Request) { close(arrived); <-request.Context().Done() })
	go func() {
		defer close(ended)
		if response, err := r.Wallet.Buy(t.Context(), r.Client, r.url); err == nil {
			_ = response.Body.Close()
		}
	}()
	s4.Receive(t, "the payment", arrived)
	r.server.Kill()
	s4.Receive(t, "the client", ended)
	r.server.Restart()
	r.Buy(r.url).Expect(403, "REPEAT_PURCHASE")
}

func TestReloadUnderLoadLosesNoPayment(t *testing.T) {
	config := s4.Config{Seller: s4.NewTLSSeller(t), Limits: bottomless + "\nrepeats 1000"}
	r := oneWay(t, config, s4.Egress)
	tunnels, connections := startLoad(r, s4.Egress, s4.EgressH2), startLoad(newRig(t, r.server, r.seller, s4.Firewall, s4.AgentName), s4.Firewall, s4.FirewallH2)
	for i := range 3 {
		tunnels.awaitMore(100)
		config.Task = fmt.Sprint("budget 1000000", i)
		r.server.Reload(config.String())
	}
	tunnels.awaitMore(100)
	tunnels.stop()
	connections.stop()
	// Caddy closes its own connections at a reload, and a request on its way to one gets no answer.
	delete(connections.statuses, 0)
	for _, statuses := range []map[int]int{tunnels.statuses, connections.statuses} {
		if len(statuses) != 1 || statuses[200] == 0 {
			t.Errorf("answers by status: %v", statuses)
		}
	}
	r.expectAllCounted()
}

func TestReloadAppliesToOpenTunnels(t *testing.T) {
	config := s4.Config{Seller: s4.NewTLSSeller(t)}
	first := oneWay(t, config, s4.Egress)
	rigs := []*rig{first, newRig(t, first.server, first.seller, s4.EgressH2, s4.AgentName)}
	expectInOpenTunnels := func(status int, code string) {
		t.Helper()
		for _, r := range rigs {
			trace := &httptrace.ClientTrace{ConnectStart: func(_, _ string) { t.Error("the tunnel did not stay open") }}
			r.Do(s4.NewRequest("GET", r.url, "", paymentHeader, r.sign()).WithContext(httptrace.WithClientTrace(t.Context(), trace))).Expect(status, code)
		}
	}
	for _, r := range rigs {
		r.Buy(r.url).Expect(200, matched)
	}
	config.Task = "budget 0.50"
	first.server.Reload(config.String())
	expectInOpenTunnels(403, "TASK_BUDGET_EXCEEDED")

	first.server.Configure(s4.Config{Safe4: "operator twin " + s4.AgentToken}.String())
	expectEqual(t, "a bad reload's exit code", first.server.Run("reload", "--config", first.server.ConfigFile).Code, 1)
	expectInOpenTunnels(403, "TASK_BUDGET_EXCEEDED")

	first.server.Reload(strings.Replace(config.String(), s4.AgentToken, "a-new-token", 1))
	expectInOpenTunnels(407, "PROXY_AUTHENTICATION_REQUIRED")
}

func TestReloadEndsOnlyTheStreamsThatItForbids(t *testing.T) {
	pinned := s4.NewSeller(t)
	config := s4.Config{Seller: s4.NewTLSSeller(t), Egress: "tunnel " + pinned.Host}
	r := oneWay(t, config, s4.Egress)
	socket, tunnel := openSocket(r), dialWire(t, r.server.Addr("egress"))
	tunnel.connect(pinned.Host).Expect(200, "")
	r.server.Reload(config.String())
	tunnel.ask("GET / HTTP/1.1", "Host: "+pinned.Host).Expect(404, "")

	config.Egress = ""
	r.server.Reload(config.String())
	if _, err := tunnel.answers.ReadByte(); os.IsTimeout(err) || err == nil {
		t.Errorf("the tunnel is still open: %v", err)
	}
	expectEqual(t, "echo", socket.echoes(), true)

	r.server.Reload(strings.Replace(config.String(), s4.AgentToken, "a-new-token", 1))
	s4.Eventually(t, "the socket to close", func() bool { return !socket.echoes() })
}

func TestStopLetsAPaidAnswerArrive(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	arrived, release, answered := make(chan struct{}), make(chan struct{}), make(chan s4.Answer, 1)
	r.onPayment(func(http.ResponseWriter, *http.Request) { close(arrived); <-release })
	go func() { answered <- r.Buy(r.url) }()
	s4.Receive(t, "the payment", arrived)
	go func() {
		defer close(release)
		s4.Eventually(t, "the shutdown", func() bool { return strings.Contains(r.server.Log(), "shutting down") })
	}()
	r.server.Restart()
	s4.Receive(t, "the answer", answered).Expect(200, matched)
	expectEqual(t, "entries", len(r.server.Entries(t)), 2)
}

func TestPaymentStaysInWhenTheStoreCannotCommit(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		// The store checks its disk for room before each commit, and now cannot.
		store := filepath.Join(r.server.Data, "store")
		s4.Must(r, os.Rename(store, store+"-away"))
		payment := r.sign()
		refused := r.send(payment)
		s4.Must(r, os.Rename(store+"-away", store))
		expectText(r, refused.Expect(503, "UNAVAILABLE").Body, "cannot commit")
		expectEqual(r, "Retry-After", refused.Header.Get("Retry-After"), "1")
		r.expectPayments(0)

		r.send(payment).Expect(200, matched)
		r.expectSpent("0.25")
	})
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	seller, config := s4.NewSeller(t), s4.Config{}.String()
	server := s4.Start(t, config, s4.WithEnv("SAFE4TEST_MAX_CONNECTIONS=3"))
	get := func(on *wire) s4.Answer {
		return on.ask("GET "+seller.URL+" HTTP/1.1", "Host: "+seller.Host, proxyLogin)
	}
	var tunnels []*wire
	for range 3 {
		tunnel := dialWire(t, server.Addr("egress"))
		tunnel.connect(seller.Host).Expect(200, "")
		tunnels = append(tunnels, tunnel)
	}
	server.Reload(config)
	get(dialWire(t, server.Addr("egress"))).Expect(503, "TOO_MANY_CONNECTIONS")
	get(tunnels[0]).Expect(404, "")
	server.Console(t, "GET", "/v1/audit", "").Expect(200, "")

	s4.Must(t, tunnels[0].Close())
	s4.Eventually(t, "room for one more", func() bool { return get(dialWire(t, server.Addr("egress"))).Status == 404 })
	get(dialWire(t, server.Addr("egress"))).Expect(503, "TOO_MANY_CONNECTIONS")
}
