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
		t.logDecision(entry, link, took)
	}
	return nil
}

// logDecision writes no text of an agent's or a seller's but the host. The audit
// entry that the line names has the rest.
func (t *Telemetry) logDecision(entry *firewall.DecisionEntry, link audit.Link, took time.Duration) {
	line := t.decisionLog.Check(zap.InfoLevel, "decision")
	if line == nil {
		return
	}
	result, code := report.ResultOf(&entry.Ruling)
	wouldBe, approval := zap.Skip(), zap.Skip()
	if result == report.Observed {
		wouldBe = zap.String("would_be", string(code))
	}
	if entry.ApprovalID != "" {
		approval = zap.String("approval_id", entry.ApprovalID)
	}
	line.Write(
		zap.Uint64("entry", link.Sequence), zap.String("result", string(result)), zap.String("reason_code", string(entry.ReasonCode)), wouldBe, approval,
		zap.String("agent", entry.Agent), zap.String("task_id", report.BoundTask(&entry.Ruling)), zap.String("stage", entry.Stage),
		zap.String("host", entry.Facts.Request.Host), zap.String("amount", entry.Facts.Payment.Amount.String()), zap.Duration("duration", took),
	)
}
