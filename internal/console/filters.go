package console

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/report"
)

// filter reads the parameters that every list of entries takes.
func (q *query) filter(now time.Time) report.Filter {
	filter := report.Filter{
		Agent: q.text("agent"), Task: q.text("task_id"), Service: q.text("service"),
		Result: choose(q, "result", report.Results...), Reason: decision.Code(strings.ToUpper(q.text("reason_code"))),
		Since: q.moment("since", now, 0), Until: q.moment("until", now, ledger.Day),
	}
	if written := q.text("payee"); written != "" {
		payee, err := config.ParseCounterparty(written)
		if err != nil {
			q.fail("payee: %v", err)
		} else if filter.Payee = payee.Address; filter.Payee == "" {
			q.fail("payee must be an address. For a host, use service.")
		}
	}
	return filter
}

// spending is filter for what was counted against budgets.
func (q *query) spending(now time.Time) report.Filter {
	filter := q.filter(now)
	filter.Spending = true
	filter.Strangers = choose(q, "wallets", "true", "false") == "true" || config.IsStranger(filter.Agent)
	filter.State = choose(q, "state", append([]ledger.State{report.Authorized}, report.States...)...)
	return filter
}

func (q *query) grouping() report.Grouping {
	return cmp.Or(choose(q, "by", report.Groupings...), report.ByAgent)
}

// moment reads a time, a length of time before now, or a date. A date stands
// for some way into that day, in UTC.
func (q *query) moment(name string, now time.Time, intoDay time.Duration) time.Time {
	text := q.text(name)
	if span, ok := parseSpan(text); ok {
		return now.Add(-span)
	} else if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay)
	}
	// A + that nobody escaped arrives as a space.
	moment, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil && text != "" {
		q.fail("%s must be a date (2027-01-31), a time (2027-01-31T12:00:00Z), or how long ago (24h, 7d).", name)
	}
	return moment
}

// parseSpan reads a length of time above zero, which may be in days.
func parseSpan(text string) (span time.Duration, ok bool) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * ledger.Day, days > 0
	}
	span, err := time.ParseDuration(text)
	return span, err == nil && span > 0
}

// page reads which part of a list is wanted. Without `order`, `after` goes
// forwards and `before` backwards.
func (q *query) page(newestFirst bool) report.Page {
	forwards := q.unread.Has("after")
	page := report.Page{After: q.number("after", 0), Before: q.number("before", 0), Limit: q.limit()}
	if order := choose(q, "order", "oldest", "newest"); order != "" {
		page.NewestFirst = order == "newest"
	} else {
		page.NewestFirst = !forwards && (newestFirst || page.Before != 0)
	}
	return page
}

// pageOfPage reads how far back a page's list starts.
func (q *query) pageOfPage() report.Page {
	return report.Page{Before: q.number("before", 0), Limit: rowsOnPage, NewestFirst: true}
}

// listOf reads the items on a page.
func listOf[T any](found report.Found, read func(sequence uint64) (T, error)) (List[T], error) {
	list := List[T]{Total: found.Total}
	for _, sequence := range found.Sequences {
		item, err := read(sequence)
		if err != nil {
			return list, err
		}
		if list.Data = append(list.Data, item); found.More {
			list.Next = strconv.FormatUint(sequence, 10)
		}
	}
	return list, nil
}
