package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestReplay(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	observed := s4.Config{API: true, Agent: "mode observe", Task: "budget 0.60"}
	server := s4.Start(t, observed.String())
	agent := server.Agent(t, s4.Egress, s4.AgentToken)
	prices, card := seller.Sell("/prices", s4.OnTask, "0.25"), seller.Sell("/card", s4.OffTask, "0.25")
	for _, url := range []string{card, prices, prices, prices} {
		if answer := agent.Buy(url); answer.Status != http.StatusOK {
			t.Fatalf("%+v", answer)
		}
	}
	agent.Get(prices, "Payment-Signature", "broken").Expect(http.StatusForbidden, "PAYMENT_MALFORMED")
	replay := func(config string, flags ...string) string {
		return server.MustRun(append([]string{"replay", "--config", server.WriteFile("New", strings.NewReplacer("{{egress}}", "1", "{{console}}", "2", "{{api}}", "3").Replace(config))}, flags...)...)
	}
	expectAll(t, replay(observed.String()), "0 of 5 decisions would change")

	// The gift card stays in, so there is room for two lists and not for one.
	enforced := s4.Config{Task: "budget 0.60"}.String()
	expectAll(t, replay(enforced), "2 of 5", "#1 researcher", "→ DENY PURCHASE_PURPOSE_MISMATCH", "#7 researcher", "→ DENY TASK_BUDGET_EXCEEDED")
	expectAll(t, replay(strings.Replace(enforced, s4.TaskText, "Buy a gift card", 1)), "3 of 5", "#3 researcher")
	expectAll(t, replay(s4.Config{Safe4: fmt.Sprintf("networks base\nservice %s {\nheader X-Key {env.NOT_SET}\n}", seller.Host)}.String()), "4 of 5", "NETWORK_NOT_ALLOWED")

	before := len(server.Entries(t))
	server.Stop()
	if lines := replay("\ufeff"+strings.ReplaceAll(enforced, "\n", "\r\n"), "--data", server.Data, "--json"); strings.Count(lines, `"now":{"decision":"DENY"`) != 2 {
		t.Errorf("from the stopped store:\n%s", lines)
	}
	if server.Restart(); len(server.Entries(t)) != before {
		t.Error("the replay wrote to the chain")
	}
}
