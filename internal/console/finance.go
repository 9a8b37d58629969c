package console

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"math"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/safe4-proxy/safe4/internal/report"
)

// Spend is the answer of GET /v1/spend.
type Spend struct {
	By report.Grouping `json:"by"`
	// Data holds the largest totals, or the latest days. Total counts them all.
	Data  []report.Total `json:"data"`
	Total int            `json:"total"`
	Sum   report.Total   `json:"sum"`
	// Next, if there are more, is the value of `after` that reaches them.
	Next uint64 `json:"next,omitzero"`
}

// Payments is the answer of GET /v1/payments.
type Payments = List[*report.Payment]

func (c *Console) getSpend(r *http.Request) (spend Spend, err error) {
	q := queryOf(r)
	filter, by := q.spending(c.Firewall.Time()), q.grouping()
	// Totals are small, and finance wants them all from one moment, so a page may be any size.
	skip, limit := int(min(q.number("after", 0), math.MaxInt32/2)), int(min(q.number("limit", defaultPage), math.MaxInt32/2))
	if err := q.done(); err != nil {
		return spend, err
	}
	err = c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		spend, err = spendBy(chain, filter, by, skip+limit)
		return err
	})
	if spend.Data = spend.Data[min(skip, len(spend.Data)):]; skip+limit < spend.Total {
		spend.Next = uint64(skip + limit)
	}
	return spend, err
}

func spendBy(chain *report.Reader, filter report.Filter, by report.Grouping, limit int) (spend Spend, err error) {
	spend.By = by
	spend.Data, spend.Total, spend.Sum, err = chain.Spend(filter, by, limit)
	return spend, err
}

func (c *Console) listBudgets(r *http.Request) (List[report.Budget], error) {
	budgets, err := report.Budgets(r.Context(), c.Firewall)
	return List[report.Budget]{Data: budgets, Total: len(budgets)}, err
}

func (c *Console) listPayments(r *http.Request) (list Payments, err error) {
	q := queryOf(r)
	filter, page := q.spending(c.Firewall.Time()), q.page(true)
	if err := q.done(); err != nil {
		return list, err
	}
	err = c.Index.Read(r.Context(), func(chain *report.Reader) (err error) {
		list, err = payments(chain, filter, page)
		return err
	})
	return list, err
}

func payments(chain *report.Reader, filter report.Filter, page report.Page) (Payments, error) {
	found, err := chain.Find(filter, page)
	if err != nil {
		return Payments{}, err
	}
	return listOf(found, func(sequence uint64) (*report.Payment, error) { return report.ReadPayment(chain, sequence) })
}

// exportPayments streams every payment that fits, oldest first.
func (c *Console) exportPayments(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	filter, format := q.spending(c.Firewall.Time()), cmp.Or(choose(q, "format", "csv", "jsonl"), "csv")
	if err := q.done(); err != nil {
		return err
	}
	return download(w, "payments."+format, func(out *bufio.Writer) error {
		return c.Index.Read(r.Context(), func(chain *report.Reader) error {
			if format == "jsonl" {
				lines := jsontext.NewEncoder(out)
				return chain.Payments(filter, func(payment *report.Payment) error { return json.MarshalEncode(lines, payment) })
			}
			table := csv.NewWriter(out)
			_ = table.Write(report.PaymentColumns) // the writer keeps its error
			if err := chain.Payments(filter, func(payment *report.Payment) error { return table.Write(payment.Cells()) }); err != nil {
				return err // with nothing flushed, the answer can still be the error
			}
			table.Flush()
			return table.Error()
		})
	})
}
