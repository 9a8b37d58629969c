package report

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/ledger"
	"github.com/safe4-proxy/safe4/internal/store"
)

// maxNameBytes fits a name's length in a byte. No host, address or id is longer.
const maxNameBytes = math.MaxUint8

// builder gathers one block.
type builder struct {
	from     store.Snapshot
	first    uint64
	sections [sectionCount][]byte

	names   [fieldCount]map[string]uint16
	amounts map[decision.Money]uint16
	parsed  amounts
	// paid marks the rows that first let a payment out.
	paid             []bool
	earliest, latest uint32
}

// build makes a block from the entries that it covers, or those there are so far.
func build(from store.Snapshot, number uint64) ([]byte, error) {
	b := &builder{from: from, first: number*blockEntries + 1, amounts: map[decision.Money]uint16{}, parsed: amounts{}, earliest: math.MaxUint32}
	for f := range b.names {
		b.names[f] = map[string]uint16{}
	}
	b.moneyCode(decision.Money{})
	err := audit.Entries(from, b.first-1, func(line []byte) error {
		if err := b.add(line); err != nil {
			return fmt.Errorf("indexing audit entry %d: %w", b.first+uint64(len(b.paid)), err)
		} else if len(b.paid) == blockEntries {
			return store.ErrStop
		}
		return nil
	})
	if err != nil && !errors.Is(err, store.ErrStop) {
		return nil, err
	}
	b.sections[spanSection] = order.AppendUint32(order.AppendUint32(nil, b.earliest), b.latest)
	return encodeBlock(&b.sections), nil
}

func (b *builder) add(line []byte) error {
	row, err := readRow(line, b.parsed)
	if err != nil {
		return err
	} else if row.sequence != b.first+uint64(len(b.paid)) {
		return errors.New("it is missing: `safe4 audit verify` checks the chain")
	}
	if row.isNews() {
		if err := b.addUpdate(&row); err != nil {
			return err
		}
	} else if row.decisionEntry != 0 {
		b.appendUpdate(row.decisionEntry, row.returned, 0)
	}
	if row.expires != 0 {
		b.addCode(issuesSection, uint16(len(b.paid))) //nolint:gosec // a row of this block
		b.sections[issuesSection] = order.AppendUint64(b.sections[issuesSection], row.expires)
	}
	for f, name := range row.names {
		b.addCode(codesSection+f, b.nameCode(f, name))
	}
	b.addCode(amountsSection, b.moneyCode(row.amount))
	b.addCode(chargesSection, b.moneyCode(row.charge))
	at := uint32(min(max(row.time.Unix(), 0), math.MaxUint32))
	b.sections[timesSection] = order.AppendUint32(b.sections[timesSection], at)
	b.earliest, b.latest = min(b.earliest, at), max(b.latest, at)
	b.paid = append(b.paid, row.names[countedField] == countedPayment)
	return nil
}

// addUpdate files news of a payment under the entry that first let it out. The
// news may name a later one, which sent the same payment again.
func (b *builder) addUpdate(row *row) error {
	state := slices.Index(States, row.state)
	if state <= 0 && row.returned.IsZero() {
		return nil
	}
	about := row.decisionEntry
	if place := about - b.first; about < b.first || place >= uint64(len(b.paid)) || !b.paid[place] {
		payment, found, err := ledger.ReadPayment(b.from, row.paymentID)
		if err != nil {
			return err
		} else if found {
			about = payment.Entry
		}
	}
	b.appendUpdate(about, row.returned, max(state, 0))
	return nil
}

func (b *builder) appendUpdate(about uint64, returned decision.Money, state int) {
	updates := order.AppendUint16(order.AppendUint64(b.sections[updatesSection], about), b.moneyCode(returned))
	b.sections[updatesSection] = append(updates, byte(state)) //nolint:gosec // a place in a short list
}

func (b *builder) addCode(section int, code uint16) {
	b.sections[section] = order.AppendUint16(b.sections[section], code)
}

func (b *builder) nameCode(f int, name string) uint16 {
	name = name[:min(len(name), maxNameBytes)]
	code, known := b.names[f][name]
	if !known {
		code = uint16(len(b.names[f])) //nolint:gosec // at most one for each row
		b.names[f][strings.Clone(name)] = code
		b.sections[namesSection+f] = append(append(b.sections[namesSection+f], byte(len(name))), name...) //nolint:gosec // cut to fit
	}
	return code
}

func (b *builder) moneyCode(amount decision.Money) uint16 {
	code, known := b.amounts[amount]
	if !known {
		code = uint16(len(b.amounts)) //nolint:gosec // at most three for each row
		b.amounts[amount] = code
		written := amount.Bytes()
		b.sections[moneySection] = append(b.sections[moneySection], written[:]...)
	}
	return code
}
