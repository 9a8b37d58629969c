package faults_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestKillsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.Start(t, s4.Config{Limits: roomy}.String())
	for round := range int64(killRounds) {
		load := startLoad(t, server, seller)
		awaitMore(t, "payments before the kill", &load.delivered, 1+round%7)
		server.Kill()
		load.stop()
		server.Restart()
	}
	if counted := audit(t, server, seller); counted < killRounds {
		t.Errorf("only %d payments were made", counted)
	}
}

func TestHangingPeersHoldUpNoOneElse(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.Start(t, s4.Config{Limits: roomy}.String())
	const hanging = 50
	listing, arrived, release := seller.Listing(s4.OnTask, "0.01"), make(chan struct{}, 2*hanging), make(chan struct{})
	// One path hangs on the payment, and the other in the middle of its challenge.
	afterPayment := seller.Handle("/after-payment", func(w http.ResponseWriter, r *http.Request) {
		if !seller.Take(r) {
			x402test.WriteChallenge(w, r, listing)
			return
		}
		arrived <- struct{}{}
		<-release
	})
	inChallenge := seller.Handle("/in-challenge", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusPaymentRequired)
		_ = http.NewResponseController(w).Flush()
		arrived <- struct{}{}
		<-release
	})
	var stuck sync.WaitGroup
	defer stuck.Wait()
	defer close(release)
	for range hanging {
		for _, url := range []string{afterPayment, inChallenge} {
			stuck.Go(func() { pay(t.Context(), server.Client(s4.Egress, s4.AgentToken), x402test.NewWallet(), url, listing) })
		}
	}
	for range 2 * hanging {
		s4.Receive(t, "a request that will hang", arrived)
	}
	server.Agent(t, s4.Egress, s4.AgentToken).Buy(seller.Sell("/prices", s4.OnTask, "0.01")).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	if counted := audit(t, server, seller); counted != hanging+1 {
		t.Errorf("%d payments are counted, and %d left", counted, hanging+1)
	}
}

func TestShutdownDrains(t *testing.T) {
	t.Parallel()
	for _, way := range []s4.Way{s4.Egress, s4.Firewall} {
		seller := s4.NewTLSSeller(t)
		server := s4.Start(t, s4.Config{Seller: seller}.String())
		listing, arrived, answered := seller.Listing(s4.OnTask, "0.01"), make(chan struct{}), make(chan s4.Answer, 1)
		url := seller.Handle("/slow", func(w http.ResponseWriter, r *http.Request) {
			if !seller.Take(r) {
				x402test.WriteChallenge(w, r, listing)
				return
			}
			close(arrived)
			s4.Eventually(t, "the shutdown to begin", func() bool { return strings.Contains(server.Log(), "shutting down") })
			x402test.WriteSettlement(w, 2)
		})
		agent := server.Agent(t, way, s4.AgentToken)
		go func() { answered <- agent.Pay(url, listing) }()
		s4.Receive(t, "the payment", arrived)
		server.Restart()
		s4.Receive(t, "the answer", answered).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
		if entries := server.Entries(t); len(entries) != 2 || entries[1].State != "settled" {
			t.Errorf("%s: the outcome is not in the chain: %+v", way, entries)
		}
		audit(t, server, seller)
	}
}
