package caddymodule_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestAPIQuestionAndItsProxiedPaymentAreCountedOnce(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.Start(t, s4.Config{API: true, Task: "budget 1"}.String())
	url := seller.Sell("/prices", s4.OnTask, "0.50")

	relay := server.Command("mcp")
	relay.Env = append(relay.Env, "SAFE4_URL="+server.URL("api"), "SAFE4_TOKEN="+s4.AgentToken)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: relay, TerminateDuration: s4.Patience}, nil)
	s4.Must(t, err)
	_, err = session.CallTool(t.Context(), &sdk.CallToolParams{Name: "safe4_authorize", Arguments: apitest.Ask(apitest.Args{"counterparty": url, "purchase": s4.OnTask})})
	s4.Must(t, err)
	s4.Must(t, session.Close())

	agent := server.Agent(t, s4.Egress, s4.AgentToken)
	for range 2 { // the first payment is the one that was asked about
		if got := server.Call(t, "api", s4.AgentToken, "GET", "/v1/budget", "").Body; !strings.Contains(got, `"remaining":{"task":"0.50"`) {
			t.Fatalf("the budget is %s", got)
		}
		agent.Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
	}
	agent.Buy(url).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
}

func TestAPISaleSurvivesAKill(t *testing.T) {
	t.Parallel()
	for _, cashedFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("cashed=", cashedFirst), func(t *testing.T) {
			t.Parallel()
			var books x402test.Facilitator
			var first sync.Once
			reached, killed := make(chan struct{}), make(chan struct{})
			facilitator := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer facilitator-key" {
					t.Error("the facilitator's header is missing")
				}
				if r.URL.Path == "/x402/settle" {
					first.Do(func() {
						if cashedFirst {
							books.ServeHTTP(httptest.NewRecorder(), r)
						}
						close(reached)
						<-killed
						panic(http.ErrAbortHandler)
					})
				}
				books.ServeHTTP(w, r)
			}))
			t.Cleanup(facilitator.Close)
			price := s4.Block("price $0.01", "accept base-sepolia "+apitest.Operator,
				s4.Block("facilitator "+facilitator.URL+"/x402/", `header Authorization "Bearer {env.KEY}"`), s4.Block("limits", "daily 7"))
			server := s4.Start(t, s4.Config{Safe4: price, Sites: s4.Site("api", "log", "safe4_api")}.String(), s4.WithEnv("KEY=facilitator-key"))
			name, payment := x402test.NewWallet().Pay(apitest.Fee)
			request := func() *http.Request {
				return s4.NewRequest("POST", server.URL("api")+"/v1/authorize", apitest.Ask(nil).String(), name, payment)
			}

			var buyer sync.WaitGroup
			buyer.Go(func() {
				if response, err := s4.Direct.Do(request()); err == nil {
					t.Errorf("an answer came before the settlement: %s", response.Status)
					response.Body.Close()
				}
			})
			s4.Receive(t, "the settlement", reached)
			server.Kill()
			close(killed)
			buyer.Wait()
			server.Restart()
			bought := s4.Do(t, s4.Direct, request()).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")

			server.Kill()
			server.Restart()
			if again := s4.Do(t, s4.Direct, request()); again.Body != bought.Body || bought.Decision().Remaining.Daily.String() != "6.50" {
				t.Errorf("got %s, and then %s", bought.Body, again.Body)
			}
			if entries := server.Entries(t); books.Cashed() != 1 || len(entries) != 1 {
				t.Errorf("%d payments bought %d decisions", books.Cashed(), len(entries))
			}
			if log := server.Log(); strings.Contains(log, payment[:80]) || strings.Contains(log, "facilitator-key") {
				t.Errorf("a secret is in the log:\n%s", log)
			}
		})
	}
}
