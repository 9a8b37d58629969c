package report

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/safe4-proxy/safe4/decision"
)

// A field is a column of text. A block holds its different values once each, as
// names, and for each entry a code: the place of its value among the names.
type field int

const (
	kindField field = iota
	stageField
	resultField
	reasonField
	agentField
	taskField
	// payeeField and reasonField may hold several words.
	payeeField
	serviceField
	// countedField says whether, and as what, an entry is spending.
	countedField
	fieldCount
)

// A block is the lengths of these sections, the sections, and a checksum.
const (
	// namesSection and codesSection are each the first of one for every field.
	namesSection = 0
	codesSection = namesSection + int(fieldCount)

	// moneySection holds amounts once each, zero first. The next two hold codes for them: what
	// each entry is for, and what it adds to spending.
	moneySection = codesSection + int(fieldCount) + iota - 2
	amountsSection
	chargesSection
	// timesSection holds each entry's time, and spanSection the earliest and the
	// latest, in Unix seconds.
	timesSection
	spanSection
	// updatesSection holds news of earlier payments, and issuesSection the tasks issued.
	updatesSection
	issuesSection
	sectionCount
)

// The sizes of an update (the payment's entry, the code of the amount returned,
// the state) and of an issue (the row, the expiry in Unix milliseconds).
const updateBytes, issueBytes = 8 + 2 + 1, 2 + 8

var (
	order      = binary.LittleEndian
	checksums  = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the index of the audit chain is damaged: `safe4 audit reindex` builds it again")
)

// block reads a stored block in place.
type block struct {
	// first is the sequence number of row zero.
	first    uint64
	sections [sectionCount][]byte

	// These are scratch space, kept from one block to the next.
	selected [blockEntries]int
	wanted   [blockEntries]bool
	split    [][]byte
}

func encodeBlock(sections *[sectionCount][]byte) (data []byte) {
	for _, section := range sections {
		data = order.AppendUint32(data, uint32(len(section))) //nolint:gosec // a few hundred KB at most
	}
	data = append(data, slices.Concat(sections[:]...)...)
	return order.AppendUint32(data, crc32.Checksum(data, checksums))
}

func isWhole(data []byte) bool {
	end := len(data) - crc32.Size
	return end >= 0 && crc32.Checksum(data[:end], checksums) == order.Uint32(data[end:])
}

// open needs data that is whole.
func (b *block) open(number uint64, data []byte) {
	b.first = number*blockEntries + 1
	rest := data[4*sectionCount:]
	for i := range b.sections {
		size := order.Uint32(data[4*i:])
		b.sections[i], rest = rest[:size], rest[size:]
	}
}

func (b *block) rows() int { return len(b.sections[timesSection]) / 4 }

func (b *block) sequence(row int) uint64 { return b.first + uint64(row) } //nolint:gosec // a row is not negative

// names lists a field's values. The list is valid until the next call.
func (b *block) names(f field) [][]byte {
	b.split = b.split[:0]
	for data := b.sections[namesSection+int(f)]; len(data) > 0; {
		end := 1 + int(data[0])
		b.split, data = append(b.split, data[1:end]), data[end:]
	}
	return b.split
}

func (b *block) code(f field, row int) uint16 {
	return order.Uint16(b.sections[codesSection+int(f)][2*row:])
}

func (b *block) time(row int) int64 { return int64(order.Uint32(b.sections[timesSection][4*row:])) }

func (b *block) span() (earliest, latest int64) {
	span := b.sections[spanSection]
	return int64(order.Uint32(span)), int64(order.Uint32(span[4:]))
}

// money reads the amount whose code starts a slice.
func (b *block) money(code []byte) decision.Money {
	return decision.MoneyFromBytes(b.sections[moneySection][int(order.Uint16(code))*decision.MoneyBytes:])
}

func (b *block) amount(row int) decision.Money { return b.money(b.sections[amountsSection][2*row:]) }
func (b *block) charge(row int) decision.Money { return b.money(b.sections[chargesSection][2*row:]) }
