package console

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/report"
)

// Charts are SVG in a square of 100, stretched to fit, with their labels in HTML.
const (
	chartSize = 100.0
	// colours is how many agents have one of their own.
	colours = 5
)

// period is a choice of how far back the overview looks.
type period struct {
	Name, Label string
	step        time.Duration
	count       int
	layout      string
}

var periods = []period{
	{"1h", "last hour", time.Minute, 60, "15:04"},
	{"24h", "last 24 hours", 30 * time.Minute, 48, "15:04"},
	{"7d", "last 7 days", 3 * time.Hour, 56, "Mon 15:04"},
	{"30d", "last 30 days", ledger.Day, 30, "Jan 2"},
}

// timeline is spending over a period. Each line starts a day early, since a
// daily cap counts the 24 hours before each moment.
type timeline struct {
	period
	report.Steps
	lead  int
	lines map[report.Spender][]float64
}

func (p period) timeline(now time.Time) *timeline {
	lead, end := int(ledger.Day/p.step), now.Truncate(p.step).Add(p.step)
	count := lead + p.count
	return &timeline{period: p, lead: lead, Steps: report.Steps{Start: end.Add(-time.Duration(count) * p.step), Step: p.step, Count: count}}
}

// total adds up the lines of some spenders.
func (t *timeline) total(include func(report.Spender) bool) []float64 {
	sum := make([]float64, t.Count)
	for who, line := range t.lines {
		if include(who) {
			for step, amount := range line {
				sum[step] += amount
			}
		}
	}
	return sum
}

func (t *timeline) ticks(count int) (labels []string) {
	for i := range count - 1 {
		labels = append(labels, t.At(t.lead).Add(time.Duration(t.count*i)*t.step/time.Duration(count-1)).Format(t.layout))
	}
	return append(labels, "now")
}

type barChart struct {
	// Scale labels the grid, from the top down.
	Scale, Ticks, Legend []string
	Width                float64
	Bars                 []bar
}

type bar struct {
	X     float64
	Title string
	Parts []barPart
}

type barPart struct {
	Colour    int
	Y, Height float64
}

// bars stacks each step's spending by agent.
func (t *timeline) bars() *barChart {
	spent := map[string]float64{}
	for who, line := range t.lines {
		if sum := sumOf(line[t.lead:]); sum > 0 {
			spent[who.Agent] += sum
		}
	}
	largest := slices.SortedFunc(maps.Keys(spent), func(a, b string) int { return cmp.Or(cmp.Compare(spent[b], spent[a]), cmp.Compare(a, b)) })
	named := slices.Sorted(slices.Values(largest[:min(colours, len(largest))]))
	const fill = 0.72
	slot := chartSize / float64(t.count)
	chart := &barChart{Ticks: t.ticks(5), Legend: named, Width: rounded(slot * fill)}
	var stacks [][]float64
	for _, agent := range named {
		stacks = append(stacks, t.total(func(who report.Spender) bool { return who.Agent == agent })[t.lead:])
	}
	if len(largest) > len(named) {
		stacks = append(stacks, t.total(func(who report.Spender) bool { return !slices.Contains(named, who.Agent) })[t.lead:])
		chart.Legend = append(slices.Clip(named), "all others")
	}
	totals := t.total(func(report.Spender) bool { return true })[t.lead:]
	top := roundUp(slices.Max(totals))
	chart.Scale = []string{roughDollars(top), roughDollars(top / 2), "$0"}
	for step, total := range totals {
		one, y := bar{X: rounded(slot * (float64(step) + (1-fill)/2)), Title: t.At(t.lead+step).Format("Jan 2 15:04 UTC: ") + roughDollars(total)}, chartSize
		for colour, stack := range stacks {
			if height := stack[step] / top * chartSize; height > 0 {
				y -= height
				one.Parts = append(one.Parts, barPart{colour, rounded(y), rounded(height)})
			}
		}
		if one.Parts != nil {
			chart.Bars = append(chart.Bars, one)
		}
	}
	return chart
}

func sumOf(amounts []float64) (sum float64) {
	for _, amount := range amounts {
		sum += amount
	}
	return sum
}

func rounded(place float64) float64 { return math.Round(place*100) / 100 }

// roundUp returns a round number for the top of an axis.
func roundUp(most float64) float64 {
	if most <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(most)))
	for _, multiple := range []float64{1, 1.5, 2, 3, 4, 5, 6, 8} {
		if multiple*unit >= most {
			return multiple * unit
		}
	}
	return 10 * unit
}

// budgetChart is what was counted against one budget, through the period.
type budgetChart struct {
	report.Budget
	Ticks []string
	// Points is the line, and LimitY the height of the limit.
	Points string
	LimitY float64
}

// against works back from what the ledger counts now.
func (t *timeline) against(budget report.Budget) budgetChart {
	line := t.total(func(who report.Spender) bool {
		return (budget.Agent == "" || who.Agent == budget.Agent) && (budget.TaskID == "" || who.Task == budget.TaskID)
	})
	counted := make([]float64, t.count+1)
	counted[t.count] = budget.Spent.Float()
	for i := t.count - 1; i >= 0; i-- {
		if budget.Kind == report.TaskBudget {
			counted[i] = counted[i+1] - line[t.lead+i]
		} else {
			counted[i] = sumOf(line[i : t.lead+i])
		}
	}
	const headroom = 1.08
	top := cmp.Or(max(slices.Max(counted), budget.Limit.Float()), 1) * headroom
	height := func(amount float64) float64 { return rounded(chartSize * (1 - max(amount, 0)/top)) }
	var points strings.Builder
	for i, amount := range counted {
		fmt.Fprintf(&points, "%v,%v ", rounded(chartSize*float64(i)/float64(t.count)), height(amount))
	}
	return budgetChart{budget, t.ticks(2), points.String(), height(budget.Limit.Float())}
}
