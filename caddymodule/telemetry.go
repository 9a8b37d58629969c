package caddymodule

import (
	"context"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/metrics"
	"github.com/safe4-proxy/safe4/internal/report"
)

// Telemetry runs the metrics, the log of decisions and the index behind reports.
// It has no settings: Caddy's own `log` and `metrics` route what it makes.
type Telemetry struct {
	decisionLog *zap.Logger
	index       *report.Index
	metrics     http.Handler
}

// counters is one for the process, as Caddy's own are, so a reload resets nothing.
var counters = metrics.NewCounters()

func (*Telemetry) options(*caddyfile.Dispenser) options { return nil }

func (t *Telemetry) provision(a *App) error {
	t.decisionLog = a.ctx.Logger(a).Named("decisions")
	return nil
}

func (t *Telemetry) start(a *App) error {
	t.index = report.NewIndex(a.books.Store)
	a.workers = append(a.workers, func(ctx context.Context) { t.index.Follow(ctx, a.log) })

	registry := a.ctx.GetMetricsRegistry()
	for _, collector := range append(counters.Collectors(), &metrics.Gauges{Firewall: a.firewall, Index: t.index}) {
		if err := registry.Register(collector); err != nil {
			return err
		}
	}
	t.metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	for name := range a.policy.Agents {
		counters.Expect(name)
	}
	a.books.Store.OnCommit(counters.Committed)
	a.firewall.Hooks.Decided = func(entry *firewall.DecisionEntry, link audit.Link, took time.Duration) {
		counters.Decided(entry, took)
		metrics.LogDecision(t.decisionLog, entry, link, took)
	}
	return nil
}
