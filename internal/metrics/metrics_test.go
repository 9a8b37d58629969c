package metrics_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/console/consoletest"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/metrics"
)

const settings = `{"limits": {"daily": "50"}, "agents": [
	{"name": "a", "limits": {"approve_above": "0.5"}, "task": {"id": "t", "text": "Competitor pricing", "budget": "5"}}]}`

// measured returns a world, and what scrapes it into a value for each series.
func measured(t *testing.T) (*consoletest.World, func() map[string]float64) {
	w, counters, registry := consoletest.New(t, settings), metrics.NewCounters(), prometheus.NewPedanticRegistry()
	registry.MustRegister(append(counters.Collectors(), &metrics.Gauges{Firewall: w.Firewall, Index: w.Index})...)
	w.Books.Store.OnCommit(counters.Committed)
	w.Firewall.Hooks.Decided = func(entry *firewall.DecisionEntry, _ audit.Link, took time.Duration) { counters.Decided(entry, took) }
	return w, func() map[string]float64 {
		families, err := registry.Gather()
		w.Must(err)
		values := map[string]float64{}
		for _, family := range families {
			for _, m := range family.GetMetric() {
				name := family.GetName()
				for _, label := range m.GetLabel() {
					name += " " + label.GetValue()
				}
				values[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
		return values
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	w, scrape := measured(t)
	unsettled := w.Sign(w.Agent("a"), "https://x.test/", "Competitor pricing", 0.25)
	unsettled.Send(false)
	unsettled.Send(false)
	w.Buy(w.Agent("a"), "https://y.test/", "Competitor pricing", 0.5)
	w.Buy(w.Agent("a"), "https://y.test/", "Competitor pricing", 0.75)
	for i := range 3 {
		wallet := config.Stranger(fmt.Sprint("0x", i), decision.MustMoney("9"), decision.MustMoney("9"))
		_, err := w.Firewall.Authorize(context.Background(), wallet, &firewall.Question{
			Task: "Competitor pricing", Purchase: "Competitor pricing", Purpose: "Competitor pricing",
			Amount: decision.MustMoney("2"), Currency: "USD", Counterparty: "x.test", Category: "data",
		})
		w.Must(err)
	}
	w.Pass(time.Minute)
	got := scrape()
	for series, want := range map[string]float64{
		"safe4_decisions_total a TASK_PURCHASE_MATCH allowed payment": 3, "safe4_decisions_total a APPROVAL_REQUIRED held payment": 1,
		"safe4_decisions_total wallet:* TASK_PURCHASE_MATCH allowed authorize": 3, "safe4_spend_dollars_total wallet:*": 0,
		"safe4_spend_dollars_total a": 0.75, "safe4_decision_duration_seconds payment": 4,
		"safe4_budget_spent_dollars  deployment": 0.75, "safe4_budget_limit_dollars a task": 5,
		"safe4_unconfirmed_dollars": 0.25, "safe4_unconfirmed_payments": 1,
		"safe4_approvals_pending": 1, "safe4_approval_oldest_age_seconds": 60, "safe4_audit_entries": 10, "safe4_store_up": 1,
	} {
		if got[series] != want {
			t.Errorf("%s is %v, want %v", series, got[series], want)
		}
	}
	if commits := got["safe4_commit_duration_seconds"]; commits < 7 {
		t.Errorf("%v commits were timed", commits)
	}
	w.Must(w.Books.Store.Close())
	if got := scrape(); got["safe4_store_up"] != 0 || got["safe4_spend_dollars_total a"] != 0.75 {
		t.Errorf("with the store away: %v", got)
	}
}

func TestDashboardRulesAndManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	w, scrape := measured(t)
	w.Buy(w.Agent("a"), "https://x.test/", "Competitor pricing", 0.25)
	served := map[string]bool{}
	for series := range scrape() {
		served[strings.Fields(series)[0]] = true
	}
	for _, file := range []string{"deploy/grafana/safe4.json", "deploy/prometheus/alerts.yml", "docs/metrics.md"} {
		text, err := os.ReadFile(filepath.Join("../..", file))
		w.Must(err)
		unnamed := maps.Clone(served)
		for _, name := range regexp.MustCompile(`safe4_[a-z_]+`).FindAllString(string(text), -1) {
			if name = strings.TrimSuffix(name, "_bucket"); !served[name] && name != "safe4_console" {
				t.Errorf("%s names %s", file, name)
			}
			delete(unnamed, name)
		}
		if strings.HasPrefix(file, "docs") && len(unnamed) > 0 {
			t.Errorf("%s leaves out %v", file, unnamed)
		}
	}
}

// BenchmarkDecided is what one decision costs to count, and to log to a file.
func BenchmarkDecided(b *testing.B) {
	w, counters, toFile := consoletest.New(b, settings), metrics.NewCounters(), zap.NewProductionConfig()
	toFile.Sampling, toFile.DisableCaller, toFile.OutputPaths = nil, true, []string{filepath.Join(b.TempDir(), "log")}
	log, err := toFile.Build()
	w.Must(err)
	w.Firewall.Hooks.Decided = func(entry *firewall.DecisionEntry, link audit.Link, took time.Duration) {
		for b.Loop() {
			counters.Decided(entry, took)
			metrics.LogDecision(log, entry, link, took)
		}
	}
	w.Buy(w.Agent("a"), "https://x.test/", "Competitor pricing", 0.25)
}
