package console

import (
	"net/http"

	"github.com/safe4-proxy/safe4/internal/report"
)

type spendView struct {
	Spend     Spend
	Groupings []report.Grouping
	Payments  Payments
	// Download is the address of the same payments as CSV.
	Download string
}

func (c *Console) spendPage(r *http.Request) (any, error) {
	const totals = 12
	q, view, same := queryOf(r), &spendView{Groupings: report.Groupings}, r.URL.Query()
	filter, by, page := q.spending(c.Firewall.Time()), q.grouping(), q.pageOfPage()
	if err := q.done(); err != nil {
		return nil, err
	}
	same.Del("by")
	same.Del("before")
	view.Download = "/download/payments?" + same.Encode()
	return view, c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		if view.Spend, err = spendBy(chain, filter, by, totals); err == nil {
			view.Payments, err = payments(chain, filter, page)
		}
		return err
	})
}
