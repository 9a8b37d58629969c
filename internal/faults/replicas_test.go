package faults_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/console"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func startReplicas(t *testing.T, count int, database string, config s4.Config) (replicas []*s4.Server) {
	config.Safe4 += "\nstore postgres {env.DATABASE_URL}"
	var starting sync.WaitGroup
	for range count {
		replica := s4.New(t, config.String(), s4.WithEnv("DATABASE_URL="+database))
		replicas = append(replicas, replica)
		starting.Go(func() {
			if err := replica.TryStart(); err != nil {
				t.Error(err)
			}
		})
	}
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	return replicas
}

// stampede sends 1,000 payments of a cent at once, and counts those delivered.
func stampede(t *testing.T, replicas []*s4.Server, seller *s4.Seller, midway func()) int64 {
	url, listing, wallet := seller.Sell("/prices", s4.OnTask, "0.01"), seller.Listing(s4.OnTask, "0.01"), x402test.NewWallet()
	var delivered atomic.Int64
	var agents sync.WaitGroup
	for i := range 1000 {
		client := replicas[i%len(replicas)].Client(s4.Egress, s4.AgentToken)
		agents.Go(func() {
			defer client.CloseIdleConnections()
			if pay(t.Context(), client, wallet, url, listing) == http.StatusOK && delivered.Add(1) == 10 {
				midway()
			}
		})
	}
	agents.Wait()
	return delivered.Load()
}

func TestReplicasShareOneBudget(t *testing.T) {
	database, seller := postgrestest.Database(t), s4.NewSeller(t)
	replicas := startReplicas(t, 3, database, s4.Config{Task: "budget 1"})
	if delivered := stampede(t, replicas, seller, func() {}); delivered != 100 || len(seller.Received()) != 100 {
		t.Errorf("%d were delivered, and the seller has %d payments", delivered, len(seller.Received()))
	}
	for _, replica := range replicas {
		if counted := audit(t, replica, seller); counted != 100 {
			t.Errorf("%d payments are counted", counted)
		}
	}
	var payments, refusals int
	var spent, payee string
	postgrestest.Exec(t, database, `SELECT count(*), sum(amount)::text, max(payee) FROM safe4_payments WHERE state = 'settled'`, &payments, &spent, &payee)
	postgrestest.Exec(t, database, `SELECT count(*) FROM safe4_audit WHERE reason_code = 'TASK_BUDGET_EXCEEDED'`, &refusals)
	if payments != 100 || spent != "1.00" || payee != seller.PayTo || refusals != 900 {
		t.Errorf("SQL shows %d payments of $%s to %s, and %d refusals", payments, spent, payee, refusals)
	}
}

func TestAKilledReplicaOverspendsNothing(t *testing.T) {
	seller := s4.NewSeller(t)
	replicas := startReplicas(t, 3, postgrestest.Database(t), s4.Config{Task: "budget 1"})
	stampede(t, replicas, seller, replicas[0].Kill)
	if counted := audit(t, replicas[1], seller); counted > 100 || counted < 10 {
		t.Errorf("%d payments are counted", counted)
	}
}

func TestReplicasShareTasksFreezesApprovalsAndActions(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	replicas := startReplicas(t, 2, postgrestest.Database(t), s4.Config{API: true, Limits: "approve_above 0.10"})
	here, there := replicas[0], replicas[1]
	var task console.Task
	here.Console(t, http.MethodPost, "/v1/tasks", `{"text":"`+s4.TaskText+`","budget":"1"}`).JSON(&task)
	agent, url := there.Agent(t, s4.Egress, task.Token), seller.Sell("/prices", s4.OnTask, "0.25")

	held := agent.Buy(url).Expect(http.StatusForbidden, "APPROVAL_REQUIRED").Decision()
	here.Console(t, http.MethodPost, "/v1/approvals/"+held.ApprovalID+"/approve", "").Expect(http.StatusOK, "")
	agent.Buy(url).Expect(http.StatusOK, "APPROVED")
	here.Console(t, http.MethodPost, "/v1/freeze", "{}").Expect(http.StatusOK, "")
	agent.Buy(url).Expect(http.StatusForbidden, "FROZEN")
	there.Console(t, http.MethodPost, "/v1/unfreeze", "{}").Expect(http.StatusOK, "")
	here.Console(t, http.MethodDelete, "/v1/tasks/"+task.ID, "").Expect(http.StatusOK, "")
	if answer := agent.Pay(url, seller.Listing(s4.OnTask, "0.25")); answer.Code() != "TASK_EXPIRED" && answer.Status != http.StatusProxyAuthRequired {
		t.Errorf("a revoked task's payment got %d %s", answer.Status, answer.Body)
	}

	const actions = 60
	target := seller.Handle("/refunds", func(http.ResponseWriter, *http.Request) {})
	for i := range actions {
		replicas[i%2].Call(t, "api", s4.AgentToken, http.MethodPost, "/v1/actions", fmt.Sprintf(`{"url":%q,"dedupe":"refund-%d"}`, target, i/2))
	}
	s4.Eventually(t, "every action to complete", func() bool {
		var page action.Page
		here.Call(t, "api", s4.AgentToken, http.MethodGet, "/v1/actions?status=completed", "").JSON(&page)
		return page.Total == actions/2
	})
	if sent := len(seller.Requests("/refunds")); sent != actions/2 {
		t.Errorf("%d actions were sent %d times", actions/2, sent)
	}
}

func TestWhileTheDatabaseHangsOnlyPaymentsStop(t *testing.T) {
	t.Parallel()
	seller, relay := s4.NewSeller(t), postgrestest.NewRelay(t, postgrestest.Database(t), "")
	server := startReplicas(t, 1, relay.URL, s4.Config{})[0]
	agent, url, listing := server.Agent(t, s4.Egress, s4.AgentToken), seller.Sell("/prices", s4.OnTask, "0.25"), seller.Listing(s4.OnTask, "0.25")
	free := seller.Handle("/free", func(http.ResponseWriter, *http.Request) {})
	relay.Set(postgrestest.Hang)
	agent.Pay(url, listing).Expect(http.StatusServiceUnavailable, "UNAVAILABLE")
	agent.Get(free).Expect(http.StatusOK, "")
	relay.Set(postgrestest.None)
	s4.Eventually(t, "payments to resume", func() bool { return agent.Pay(url, listing).Status == http.StatusOK })
	if counted := audit(t, server, seller); counted != 1 {
		t.Errorf("%d payments are counted", counted)
	}
}

func TestSQLReadsAnySellersText(t *testing.T) {
	t.Parallel()
	database, seller := postgrestest.Database(t), s4.NewSeller(t)
	server := startReplicas(t, 1, database, s4.Config{})[0]
	server.Agent(t, s4.Egress, s4.AgentToken).Buy(seller.Sell("/card", "Gift card\x00'); --", "0.25"))
	var description string
	postgrestest.Exec(t, database, `SELECT entry->'facts'->'seller'->>'description' FROM safe4_audit`, &description)
	if !strings.HasPrefix(description, "Gift card") {
		t.Errorf("got %q", description)
	}
}
