package report

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/config"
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
		s.require(int(agentField), func(name []byte) bool { return config.IsStranger(string(name)) == f.Strangers })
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
