package console

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/report"
)

const (
	// budgetsAtFirst are those nearest their limits. mostBudgets bounds "all".
	budgetsAtFirst, mostBudgets = 6, 200
	latestDecisions             = 8
)

type overview struct {
	Period  period
	Periods []period
	Spend   Spend
	// Results counts the period's decisions, by report.Result.
	Results map[string]int
	Chart   *barChart
	Budgets []budgetChart
	// MoreBudgets counts those that are not shown.
	MoreBudgets int
	Latest      List[report.Summary]
	Bypasses    int

	Unconfirmed       int
	UnconfirmedAmount decision.Money
}

func (c *Console) overviewPage(r *http.Request) (any, error) {
	budgets, err := report.Budgets(r.Context(), c.Firewall)
	if err != nil {
		return nil, err
	}
	view, shown := &overview{Periods: periods, Results: map[string]int{}}, budgetsAtFirst
	if r.URL.Query().Has("budgets") {
		shown = mostBudgets
	}
	return view, c.Index.Read(r.Context(), func(chain *report.Reader) error {
		chain.KeepBlocks()
		now := c.Firewall.Time()
		view.Period = choosePeriod(chain, r.URL.Query().Get("period"), now)
		t := view.Period.timeline(now)
		issued, err := c.issuedBudgets(chain)
		return errors.Join(err, view.addTotals(chain, t.At(t.lead)), view.addCharts(chain, t, append(budgets, issued...), shown))
	})
}

// choosePeriod shows the last hour of a chain that is younger than that.
func choosePeriod(chain *report.Reader, name string, now time.Time) period {
	if at := slices.IndexFunc(periods, func(p period) bool { return p.Name == name }); at >= 0 {
		return periods[at]
	} else if first, err := summaryOf(chain, 1); err != nil || now.Sub(first.Time) < time.Hour {
		return periods[0]
	}
	return periods[1]
}

func (c *Console) issuedBudgets(chain *report.Reader) (budgets []report.Budget, err error) {
	tasks, err := c.issuedTasks(chain, "", report.TaskActive, report.Page{Limit: rowsOnPage, NewestFirst: true})
	for _, task := range tasks.Data {
		if task.Budget != nil {
			budgets = append(budgets, report.Budget{Kind: report.TaskBudget, Agent: task.Agent, TaskID: task.ID, Spent: task.Spent, Limit: *task.Budget})
		}
	}
	return budgets, err
}

func (v *overview) addTotals(chain *report.Reader, since time.Time) error {
	const services = 5
	var problems [5]error
	var results map[report.Result]int
	var bypasses report.Found
	v.Spend, problems[0] = spendBy(chain, report.Filter{Since: since}, report.ByService, services)
	v.Latest, problems[1] = summaries(chain, report.Filter{Kind: report.KindDecision}, report.Page{Limit: latestDecisions, NewestFirst: true})
	v.Unconfirmed, v.UnconfirmedAmount, problems[2] = chain.Unconfirmed()
	results, problems[3] = chain.Tally(report.Filter{Since: since})
	bypasses, problems[4] = chain.Find(report.Filter{Kind: report.KindBypass, Since: since}, report.Page{})
	for result, count := range results {
		v.Results[string(result)] = count
	}
	v.Bypasses = bypasses.Total
	return cmp.Or(problems[:]...)
}

func (v *overview) addCharts(chain *report.Reader, t *timeline, budgets []report.Budget, shown int) (err error) {
	if v.MoreBudgets = max(len(budgets)-shown, 0); v.MoreBudgets > 0 {
		slices.SortStableFunc(budgets, func(a, b report.Budget) int { return cmp.Compare(percent(b.Spent, b.Limit), percent(a.Spent, a.Limit)) })
		budgets = budgets[:shown]
	}
	var tasks []string
	for _, budget := range budgets {
		if budget.TaskID != "" {
			tasks = append(tasks, budget.TaskID)
		}
	}
	if t.lines, err = chain.Series(tasks, t.Steps); err != nil {
		return err
	}
	v.Chart = t.bars()
	for _, budget := range budgets {
		v.Budgets = append(v.Budgets, t.against(budget))
	}
	return nil
}
