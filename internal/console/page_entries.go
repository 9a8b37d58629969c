package console

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/report"
	"github.com/safe4-proxy/safe4/internal/store"
)

// pageOfPage reads how far back a page's list starts.
func (q *query) pageOfPage() report.Page {
	return report.Page{Before: q.number("before", 0), Limit: rowsOnPage, NewestFirst: true}
}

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
		if view.Decision, err = report.DecodeDecision(line); err != nil {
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

type chainView struct {
	Head audit.Link
	// Kept is the checkpoint that the server last wrote beside its store.
	Kept audit.Checkpoint
	Key  string
	// Verified is set when every entry was read and hashed for this page.
	Verified bool
	Broken   *audit.BrokenError
	Entries  List[report.Summary]
}

// chainPage holds the store to its last checkpoint and, for a POST, verifies it all.
func (c *Console) chainPage(r *http.Request) (any, error) {
	q := queryOf(r)
	filter, page := report.Filter{Kind: q.text("kind")}, q.pageOfPage()
	kept, err := c.Books.LastCheckpoint()
	if err := errors.Join(q.done(), err); err != nil {
		return nil, err
	}
	view := &chainView{Kept: kept, Key: c.Books.Signer.Key(), Verified: r.Method == http.MethodPost}
	return view, c.Index.Read(r.Context(), func(chain *report.Reader) error {
		view.Head = chain.Head
		err := kept.Holds(chain)
		if err == nil && view.Verified {
			entries := func(visit func([]byte) error) error { return audit.Entries(chain, 0, visit) }
			_, err = audit.Verify(entries, kept, audit.Checkpoint{Sequence: chain.Head.Sequence, Hash: chain.Head.Hash})
		}
		if view.Broken, _ = errors.AsType[*audit.BrokenError](err); view.Broken != nil {
			return nil
		} else if err == nil {
			view.Entries, err = summaries(chain, filter, page)
		}
		return err
	})
}
