package report

import (
	"slices"

	"github.com/safe4-proxy/safe4/decision"
)

// news is what later entries say of the payments in one block.
type news struct {
	states   [blockEntries]byte
	returned []refund
}

// refund is what reconciliation gave back of a payment, or what a payment took over of an authorization.
type refund struct {
	row    int
	amount decision.Money
}

// matches visits each block's rows that fit a filter, newest block first. For a
// filter on spending, it also gives what has been returned of those payments.
func (r *Reader) matches(filter Filter, visit func(b *block, rows []int, returned []refund)) error {
	chosen, state := filter.compile(), slices.Index(States, filter.State)
	// News comes after its payment, so going backwards meets it first.
	pending, none := map[uint64]*news{}, &news{}
	return r.newestFirst(func(b *block) {
		if filter.Spending {
			b.readUpdates(pending)
		}
		known := pending[b.first]
		if delete(pending, b.first); known == nil {
			known = none
		}
		rows := chosen.rows(b)
		if state >= 0 {
			rows = slices.DeleteFunc(rows, func(row int) bool { return int(known.states[row]) != state })
		}
		if len(rows) > 0 {
			visit(b, rows, slices.DeleteFunc(known.returned, func(one refund) bool {
				_, found := slices.BinarySearch(rows, one.row)
				return !found
			}))
		}
	})
}

// readUpdates files a block's news, newest first, by the first entry of the block that it is about.
func (b *block) readUpdates(pending map[uint64]*news) {
	var about *news
	var first uint64
	for updates := b.sections[updatesSection]; len(updates) > 0; updates = updates[:len(updates)-updateBytes] {
		update := updates[len(updates)-updateBytes:]
		entry := order.Uint64(update)
		row := (entry - 1) % blockEntries
		if about == nil || entry-row != first {
			if first = entry - row; pending[first] == nil {
				pending[first] = &news{}
			}
			about = pending[first]
		}
		state := update[updateBytes-1]
		if about.states[row] < min(state, chainsWord) {
			about.states[row] = state
		}
		// With no amount and no state, it is a payment of nothing that took over an authorization.
		if amount := update[8:]; order.Uint16(amount) != 0 || state == 0 {
			about.returned = append(about.returned, refund{int(row), b.money(amount)})
		}
	}
}
