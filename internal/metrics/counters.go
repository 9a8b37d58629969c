// Package metrics measures safe4 for Prometheus. Every label comes from the
// configuration or from a fixed list, so no agent or seller can add a series.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
)

// strangers is the agent label of all the wallets that buy decisions. No agent
// can have this name.
const strangers = "wallet:*"

var latencyBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// Counters counts what happens in one process. It outlives a reload.
type Counters struct {
	decisions      *prometheus.CounterVec
	spend          *prometheus.CounterVec
	latency        *prometheus.HistogramVec
	commits        prometheus.Histogram
	commitFailures prometheus.Counter
}

// NewCounters starts at zero.
func NewCounters() *Counters {
	return &Counters{
		decisions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "safe4_decisions_total", Help: "Decisions. For the result observed, reason_code is what enforcing would give.",
		}, []string{"agent", "stage", "result", "reason_code"}),
		spend: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "safe4_spend_dollars_total", Help: "Dollars counted against budgets, before any that reconciliation returns.",
		}, []string{"agent"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "safe4_decision_duration_seconds", Help: "Time that a decision adds to a request, until it is on disk.", Buckets: latencyBuckets,
		}, []string{"stage"}),
		commits: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "safe4_commit_duration_seconds", Help: "Time to write one batch of transactions to disk.", Buckets: latencyBuckets,
		}),
		commitFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "safe4_commit_failures_total", Help: "Batches that could not be committed. Their payments stayed in.",
		}),
	}
}

// Collectors lists what to register.
func (c *Counters) Collectors() []prometheus.Collector {
	return []prometheus.Collector{c.decisions, c.spend, c.latency, c.commits, c.commitFailures}
}

// Expect starts an agent's spending at zero, so that increase() sees its first payment.
func (c *Counters) Expect(agent string) { c.spend.WithLabelValues(agent) }

// Decided counts a decision.
func (c *Counters) Decided(entry *firewall.DecisionEntry, took time.Duration) {
	agent := entry.Agent
	if config.IsStranger(agent) {
		agent = strangers
	}
	result, code := report.ResultOf(&entry.Ruling)
	c.decisions.WithLabelValues(agent, entry.Stage, string(result), string(code)).Inc()
	c.latency.WithLabelValues(entry.Stage).Observe(took.Seconds())
	if agent != strangers && report.Spends(entry) {
		c.spend.WithLabelValues(agent).Add(entry.Facts.Charge().Float())
	}
}

// Committed counts a commit of the store.
func (c *Counters) Committed(took time.Duration, err error) {
	if err != nil {
		c.commitFailures.Inc()
	} else {
		c.commits.Observe(took.Seconds())
	}
}
