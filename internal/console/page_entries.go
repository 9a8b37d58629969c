package console

import (
	"net/http"
	"strconv"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

func entryLine(from store.Snapshot, sequence uint64) ([]byte, error) {
	line, err := audit.Entry(from, sequence)
	if line == nil && err == nil {
		err = notFound("audit entry", strconv.FormatUint(sequence, 10))
	}
	return line, err
}

func summaryOf(from store.Snapshot, sequence uint64) (report.Summary, error) {
	line, err := entryLine(from, sequence)
	if err != nil {
		return report.Summary{}, err
	}
	return report.Summarize(line)
}

func summaries(chain *report.Reader, filter report.Filter, page report.Page) (List[report.Summary], error) {
	found, err := chain.Find(filter, page)
	if err != nil {
		return List[report.Summary]{}, err
	}
	return listOf(found, func(sequence uint64) (report.Summary, error) { return summaryOf(chain, sequence) })
}

func (c *Console) decisionsPage(r *http.Request) (any, error) {
	q := queryOf(r)
	filter, page := q.filter(c.Firewall.Time()), q.pageOfPage()
	if err := q.done(); err != nil {
		return nil, err
	}
	filter.Kind = report.KindDecision
	var list List[report.Summary]
	return &list, c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		list, err = summaries(chain, filter, page)
		return err
	})
}

type entryView struct {
	report.Summary
	Line string
	// These are set for a decision, where they apply.
	Decision  *firewall.DecisionEntry
	WouldStop *decision.Check
	Payment   *report.Payment
}

func (c *Console) entryPage(r *http.Request) (any, error) {
	sequence, err := strconv.ParseUint(r.PathValue("number"), 10, 64)
	if err != nil {
		return nil, notFound("audit entry", r.PathValue("number"))
	}
	view := &entryView{}
	return view, c.Books.Store.View(r.Context(), func(snapshot store.Snapshot) error {
		line, err := entryLine(snapshot, sequence)
		if err != nil {
			return err
		}
		view.Line = string(line)
		if view.Summary, err = report.Summarize(line); err != nil || view.Kind != report.KindDecision {
			return err
		}
		if view.Decision, _, err = firewall.ReadDecision(line); err != nil {
			return err
		}
		if view.Result == report.Observed {
			view.WouldStop = report.WouldStop(&view.Decision.Ruling)
		}
		if report.Spends(view.Decision) {
			view.Payment, err = report.ReadPayment(snapshot, sequence)
		}
		return err
	})
}
