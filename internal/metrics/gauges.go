package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/safe4-proxy/safe4/internal/action"
	"github.com/safe4-proxy/safe4/internal/approval"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

// scrapeTime is within Prometheus's default timeout, so that the counters still arrive.
const scrapeTime = 5 * time.Second

var (
	described []*prometheus.Desc

	storeUp             = describe("safe4_store_up", "1 if this scrape could read the store.")
	writeQueue          = describe("safe4_store_queue_depth", "Transactions that wait for the store.")
	auditEntries        = describe("safe4_audit_entries", "Entries in the audit chain.")
	freezes             = describe("safe4_freezes", "Freezes in force.")
	bypasses            = describe("safe4_bypass_transfers", "Transfers out of known wallets that safe4 never allowed, since the chain began.")
	unconfirmedDollars  = describe("safe4_unconfirmed_dollars", "Dollars that have left, with no word of settlement from seller or chain.")
	unconfirmedPayments = describe("safe4_unconfirmed_payments", "The number of those payments.")
	approvalsPending    = describe("safe4_approvals_pending", "Approvals that wait for a human.")
	approvalAge         = describe("safe4_approval_oldest_age_seconds", "How long the oldest pending approval has waited, or 0.")
	actions             = describe("safe4_actions", "Actions that are kept, by status. The queue's depth is those pending and active.", "status")
	budgetSpent         = describe("safe4_budget_spent_dollars", "Dollars counted against a budget of the configuration.", "budget", "agent")
	budgetLimit         = describe("safe4_budget_limit_dollars", "That budget's limit.", "budget", "agent")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	described = append(described, prometheus.NewDesc(name, help, labels, nil))
	return described[len(described)-1]
}

// Gauges reads the store at each scrape, so all replicas give the same figures.
type Gauges struct {
	Firewall *firewall.Firewall
	Index    *report.Index
}

type setGauge func(gauge *prometheus.Desc, value float64, labels ...string)

// Describe implements prometheus.Collector.
func (*Gauges) Describe(to chan<- *prometheus.Desc) {
	for _, gauge := range described {
		to <- gauge
	}
}

// Collect implements prometheus.Collector. What it cannot read it leaves out.
func (g *Gauges) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTime)
	defer cancel()
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	set(writeQueue, float64(g.Firewall.Store.Waiting()))
	budgets, err := report.Budgets(ctx, g.Firewall)
	for _, budget := range budgets {
		set(budgetSpent, budget.Spent.Float(), budget.Kind, budget.Agent)
		set(budgetLimit, budget.Limit.Float(), budget.Kind, budget.Agent)
	}
	err = errors.Join(err, g.Index.Read(ctx, func(r *report.Reader) error {
		return errors.Join(collectChain(r, set), collectActions(r, set), g.collectApprovals(r, set))
	}))
	if err != nil {
		set(storeUp, 0)
	} else {
		set(storeUp, 1)
	}
}

func collectChain(r *report.Reader, set setGauge) error {
	set(auditEntries, float64(r.Head.Sequence))
	frozen, err := firewall.Freezes(r)
	if err != nil {
		return err
	}
	set(freezes, float64(len(frozen)))
	found, err := r.Find(report.Filter{Kind: report.KindBypass}, report.Page{})
	if err != nil {
		return err
	}
	set(bypasses, float64(found.Total))
	count, amount, err := r.Unconfirmed()
	if err == nil {
		set(unconfirmedPayments, float64(count))
		set(unconfirmedDollars, amount.Float())
	}
	return err
}

func collectActions(from store.Snapshot, set setGauge) error {
	depth, err := action.Depth(from)
	if err != nil {
		return err
	}
	for status, count := range depth {
		set(actions, float64(count), string(status))
	}
	return nil
}

func (g *Gauges) collectApprovals(from store.Snapshot, set setGauge) error {
	now := g.Firewall.Time()
	ids, err := approval.List(from, approval.Filter{Status: approval.Pending}, now)
	if err != nil {
		return err
	}
	var age time.Duration
	if len(ids) > 0 {
		oldest, err := approval.Read(from, ids[0])
		if err != nil {
			return err
		}
		age = now.Sub(oldest.CreatedAt)
	}
	set(approvalsPending, float64(len(ids)))
	set(approvalAge, age.Seconds())
	return nil
}
