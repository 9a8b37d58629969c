package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/ledger"
)

// Grouping says what totals are taken by.
type Grouping string

// The groupings. A day is a calendar day in UTC.
const (
	ByAgent   Grouping = "agent"
	ByTask    Grouping = "task"
	ByPayee   Grouping = "payee"
	ByService Grouping = "service"
	ByDay     Grouping = "day"
)

// Groupings lists them all.
var Groupings = []Grouping{ByAgent, ByTask, ByPayee, ByService, ByDay}

var groupedField = map[Grouping]field{ByAgent: agentField, ByTask: taskField, ByPayee: payeeField, ByService: serviceField}

// Total is a sum of spending.
type Total struct {
	// Key is the agent, task, payee, service or day.
	Key string `json:"key"`
	// Count is the number of payments, and of authorizations that none has taken over.
	Count int `json:"count"`
	// Charged is what was counted against budgets, Returned what reconciliation
	// gave back of that, whenever it did, and Spent the rest.
	Charged  decision.Money `json:"charged"`
	Returned decision.Money `json:"returned"`
	Spent    decision.Money `json:"spent"`
}

func (t *Total) net() { t.Spent = t.Charged.Sub(t.Returned) }

// slot returns the total that a row belongs to, or nil.
type slot func(row int) *Total

func (r *Reader) sum(filter Filter, slots func(*block) slot) error {
	filter.Spending = true
	return r.matches(filter, func(b *block, rows []int, returned []refund) {
		asked := slices.IndexFunc(b.names(countedField), func(name []byte) bool { return string(name) == countedAuthorization })
		totalOf := slots(b)
		for _, row := range rows {
			if total := totalOf(row); total != nil {
				total.Count++
				total.Charged = total.Charged.Add(b.charge(row))
			}
		}
		for _, one := range returned {
			if total := totalOf(one.row); total != nil && int(b.code(countedField, one.row)) == asked {
				// Its payment stands for the purchase now.
				total.Count, total.Charged = total.Count-1, total.Charged.Sub(one.amount)
			} else if total != nil {
				total.Returned = total.Returned.Add(one.amount)
			}
		}
	})
}

// Spend returns the first totals by a grouping (the largest, or the latest
// days), how many there are, and the sum of them all.
func (r *Reader) Spend(filter Filter, by Grouping, limit int) (first []Total, groups int, sum Total, err error) {
	var totals []*Total
	byKey := map[string]*Total{}
	find := func(key []byte) *Total {
		total := byKey[string(key)]
		if total == nil {
			total = &Total{Key: string(key)}
			byKey[total.Key], totals = total, append(totals, total)
		}
		return total
	}
	slots, compare := slotsByName(groupedField[by], find), largestFirst
	if by == ByDay {
		slots, compare = slotsByDay(find), func(a, b *Total) int { return strings.Compare(b.Key, a.Key) }
	}
	if err := r.sum(filter, slots); err != nil {
		return nil, 0, sum, err
	}
	// All of a group's authorizations may have passed to payments in other groups.
	totals = slices.DeleteFunc(totals, func(total *Total) bool { return total.Count == 0 && total.Charged.IsZero() })
	for _, total := range totals {
		total.net()
		sum.Count, sum.Charged, sum.Returned = sum.Count+total.Count, sum.Charged.Add(total.Charged), sum.Returned.Add(total.Returned)
	}
	sum.net()
	for _, total := range firstOf(totals, limit, compare) {
		first = append(first, *total)
	}
	return first, len(totals), sum, nil
}

func largestFirst(a, b *Total) int {
	switch {
	case a.Spent.Exceeds(b.Spent):
		return -1
	case b.Spent.Exceeds(a.Spent):
		return 1
	}
	return cmp.Compare(a.Key, b.Key)
}

// firstOf sorts only the totals that can still be among the first.
func firstOf(totals []*Total, limit int, compare func(a, b *Total) int) (first []*Total) {
	var cutoff *Total
	for _, total := range totals {
		if cutoff != nil && compare(total, cutoff) > 0 {
			continue
		}
		if first = append(first, total); len(first)/2 > limit {
			slices.SortFunc(first, compare)
			first, cutoff = first[:limit], first[limit]
		}
	}
	slices.SortFunc(first, compare)
	return first[:min(limit, len(first))]
}

func slotsByName(f field, find func(name []byte) *Total) func(*block) slot {
	var byCode [blockEntries]*Total
	return func(b *block) slot {
		names := b.names(f)
		clear(byCode[:len(names)])
		return func(row int) *Total {
			code := b.code(f, row)
			if byCode[code] == nil {
				byCode[code] = find(names[code])
			}
			return byCode[code]
		}
	}
}

func slotsByDay(find func(name []byte) *Total) func(*block) slot {
	const daySeconds = int64(ledger.Day / time.Second)
	var last *Total
	var lastDay int64
	return func(b *block) slot {
		return func(row int) *Total {
			if day := b.time(row) / daySeconds; last == nil || day != lastDay {
				last, lastDay = find(time.Unix(day*daySeconds, 0).UTC().AppendFormat(nil, time.DateOnly)), day
			}
			return last
		}
	}
}

// Tally counts the decisions that fit a filter, by their results.
func (r *Reader) Tally(filter Filter) (map[Result]int, error) {
	counts := map[Result]int{}
	filter.Kind = KindDecision
	err := r.matches(filter, func(b *block, rows []int, _ []refund) {
		names := b.names(resultField)
		byCode := make([]int, len(names))
		for _, row := range rows {
			byCode[b.code(resultField, row)]++
		}
		for code, count := range byCode {
			if count > 0 {
				counts[Result(names[code])] += count
			}
		}
	})
	return counts, err
}

// Unconfirmed sums the payments that have left, and of which neither the seller
// nor the chain has said that they were made.
func (r *Reader) Unconfirmed() (count int, amount decision.Money, err error) {
	err = r.matches(Filter{Spending: true, State: ledger.Unconfirmed}, func(b *block, rows []int, _ []refund) {
		count += len(rows)
		for _, row := range rows {
			amount = amount.Add(b.amount(row))
		}
	})
	return count, amount, err
}
