package report

import (
	"errors"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
)

// scanReach is the widest average gap between wanted entries at which one scan
// is cheaper than a look-up of each. On PostgreSQL each look-up is a round trip.
const scanReach = 8

// picked is some of a block's rows, a bit for each.
type picked struct {
	first uint64
	bits  [blockEntries / 8]byte
}

func (p *picked) sequences() (all []uint64) {
	for row := range uint64(blockEntries) {
		if p.bits[row/8]&(1<<(row%8)) != 0 {
			all = append(all, p.first+row)
		}
	}
	return all
}

// Payments visits all the spending that fits a filter, oldest first. It holds a
// bit for each entry of the chain, and reads only those that fit.
func (r *Reader) Payments(filter Filter, visit func(*Payment) error) error {
	var blocks []picked
	filter.Spending = true
	err := r.matches(filter, func(b *block, rows []int, _ []refund) {
		one := picked{first: b.first}
		for _, row := range rows {
			one.bits[row/8] |= 1 << (row % 8)
		}
		blocks = append(blocks, one)
	})
	for i := len(blocks) - 1; i >= 0 && err == nil; i-- {
		err = r.eachEntry(blocks[i].sequences(), func(sequence uint64, line []byte) error {
			payment, err := paymentIn(r, sequence, line)
			if err != nil {
				return err
			}
			return visit(payment)
		})
	}
	return err
}

// eachEntry visits the lines of one or more entries, whose numbers are in order.
func (r *Reader) eachEntry(wanted []uint64, visit func(sequence uint64, line []byte) error) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if at := wanted[0] - 1; wanted[len(wanted)-1]-wanted[0] < scanReach*uint64(len(wanted[1:])) {
		err := audit.Entries(r, at, func(line []byte) error {
			if at++; at != wanted[0] {
				return nil
			} else if err := visit(at, line); err != nil {
				return err
			} else if wanted = wanted[1:]; len(wanted) == 0 {
				return store.ErrStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, store.ErrStop) {
			return err
		}
	}
	for _, sequence := range wanted {
		line, err := audit.Entry(r, sequence)
		if err == nil {
			err = visit(sequence, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
