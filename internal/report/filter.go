package report

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/ledger"
)

// Authorized is the state of an amount that was counted when an agent asked.
const Authorized ledger.State = "authorized"

// States lists a payment's states by their codes in a block. The chain's word,
// from chainsWord on, outranks the seller's.
var States = []ledger.State{ledger.Unconfirmed, ledger.Settled, ledger.Confirmed, ledger.Released, ledger.Closed}

const chainsWord = 2

// Filter chooses entries. A field that is empty chooses all.
type Filter struct {
	Kind, Stage string
	Agent, Task string
	// Payee is a canonical address, and Service is as ServiceOf gives it.
	Payee, Service string
	Result         Result
	// Reason also finds the decisions that would have had it, if enforced.
	Reason decision.Code
	// Since is the first second, and Until the one after the last.
	Since, Until time.Time

	// Spending keeps only what is counted against budgets: that of the
	// deployment's own agents or, with Strangers, that of paying wallets.
	Spending, Strangers bool
	// State needs Spending.
	State ledger.State
}

type condition struct {
	field field
	fits  func(name []byte) bool
}

// selection is a filter that is ready to run.
type selection struct {
	conditions   []condition
	since, until int64
}

func (f *Filter) compile() *selection {
	s := &selection{since: math.MinInt64, until: math.MaxInt64}
	if !f.Since.IsZero() {
		s.since = f.Since.Unix()
	}
	if !f.Until.IsZero() {
		s.until = f.Until.Unix()
	}
	for field, want := range [fieldCount]string{kindField: f.Kind, stageField: f.Stage, resultField: string(f.Result), agentField: f.Agent, taskField: f.Task, serviceField: f.Service} {
		if want = want[:min(len(want), maxNameBytes)]; want != "" {
			s.require(field, func(name []byte) bool { return string(name) == want })
		}
	}
	for field, want := range [fieldCount]string{payeeField: f.Payee, reasonField: string(f.Reason)} {
		if want != "" {
			s.require(field, func(name []byte) bool { return hasWord(name, want) })
		}
	}
	if f.Spending {
		s.require(int(countedField), func(name []byte) bool {
			return len(name) > 0 && (f.State == "" || (f.State == Authorized) == (string(name) == countedAuthorization))
		})
		s.require(int(agentField), func(name []byte) bool { return bytes.HasPrefix(name, []byte(strangerPrefix)) == f.Strangers })
	}
	return s
}

func (s *selection) require(f int, fits func([]byte) bool) {
	s.conditions = append(s.conditions, condition{field(f), fits})
}

func hasWord(words []byte, want string) bool {
	if len(words) <= len(want) {
		return string(words) == want
	}
	for word := range bytes.SplitSeq(words, []byte(" ")) {
		if string(word) == want {
			return true
		}
	}
	return false
}

var everyRow = func() (rows [blockEntries]int) {
	for row := range rows {
		rows[row] = row
	}
	return rows
}()

// rows lists a block's rows that fit, in order. The list is valid until the next call.
func (s *selection) rows(b *block) []int {
	earliest, latest := b.span()
	if latest < s.since || earliest >= s.until {
		return nil
	}
	rows := b.selected[:copy(b.selected[:], everyRow[:b.rows()])]
	for _, c := range s.conditions {
		names, fitting := b.names(c.field), 0
		for code, name := range names {
			if b.wanted[code] = c.fits(name); b.wanted[code] {
				fitting++
			}
		}
		if fitting == 0 {
			return nil
		} else if fitting < len(names) {
			rows = b.keepWanted(c.field, rows)
		}
	}
	if earliest < s.since || latest >= s.until {
		rows = slices.DeleteFunc(rows, func(row int) bool { return b.time(row) < s.since || b.time(row) >= s.until })
	}
	return rows
}

func (b *block) keepWanted(f field, rows []int) []int {
	codes, kept := b.sections[codesSection+int(f)], 0
	for _, row := range rows {
		if rows[kept] = row; b.wanted[order.Uint16(codes[2*row:])] {
			kept++
		}
	}
	return rows[:kept]
}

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
