package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestEachBudgetIsListedOnceOnAStoreThatFetchesAhead(t *testing.T) {
	t.Parallel()
	driver, err := postgres.Open(t.Context(), postgrestest.Database(t), "")
	if err != nil {
		t.Fatal(err)
	}
	var agents []string
	for i := range 70 {
		agents = append(agents, fmt.Sprintf(`{"name": "a%02d", "task": {"id": "t%d", "text": "Competitor pricing", "budget": "5"}}`, i, i))
	}
	w := consoletest.Over(t, `{"limits": {"daily": "100"}, "agents": [`+strings.Join(agents, ",")+`]}`, &datadir.Books{Store: storetest.Open(t, driver)})
	w.Buy(w.Agent("a69"), "https://x.test/", "Competitor pricing", 0.25)
	budgets, err := report.Budgets(t.Context(), w.Firewall)
	if w.Must(err); len(budgets) != 1+2*len(agents) {
		t.Fatalf("got %d budgets", len(budgets))
	}
	spent := slices.DeleteFunc(budgets, func(budget report.Budget) bool { return budget.Spent.IsZero() })
	if got := fmt.Sprint(spent); got != "[{deployment   0.25 100.00} {agent a69  0.25 10.00} {task a69 t69 0.25 5.00}]" {
		t.Errorf("got %s", got)
	}
}
