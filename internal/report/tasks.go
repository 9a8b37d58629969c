package report

import (
	"slices"
	"time"
)

// The statuses of a task.
const (
	TaskActive  = "active"
	TaskExpired = "expired"
	TaskRevoked = "revoked"
)

// Tasks lists the entries that issued tasks. The agent and the status may be empty, for all.
func (r *Reader) Tasks(agent, status string, now time.Time, page Page) (Found, error) {
	issues := (&Filter{Kind: "task_issued", Agent: agent}).compile()
	revocations := (&Filter{Kind: "task_revoked", Agent: agent}).compile()
	p, revoked := pager{Page: page}, map[string]bool{}
	err := r.newestFirst(func(b *block) {
		if status == "" {
			p.add(b, issues.rows(b))
			return
		}
		rows := revocations.rows(b)
		ids := b.names(taskField)
		for _, row := range rows {
			revoked[string(ids[b.code(taskField, row)])] = true
		}
		rows = issues.rows(b)
		ids, expiries := b.names(taskField), b.sections[issuesSection]
		p.add(b, slices.DeleteFunc(rows, func(row int) bool {
			if id := ids[b.code(taskField, row)]; revoked[string(id)] {
				delete(revoked, string(id))
				return status != TaskRevoked
			}
			for len(expiries) > 0 && int(order.Uint16(expiries)) < row {
				expiries = expiries[issueBytes:]
			}
			if len(expiries) > 0 && int(order.Uint16(expiries)) == row && order.Uint64(expiries[2:]) <= uint64(now.UnixMilli()) {
				return status != TaskExpired
			}
			return status != TaskActive
		}))
	})
	return p.result(), err
}
