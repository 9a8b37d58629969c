package report

import (
	"cmp"
	"slices"
)

// Page says which part of a list is wanted.
type Page struct {
	// After and Before are sequence numbers. Zero is no bound.
	After, Before uint64
	Limit         int
	NewestFirst   bool
}

// Found is one page of entries, by their sequence numbers.
type Found struct {
	Sequences []uint64
	// Total counts all that fit the filter, and More is set if some lie past this page.
	Total int
	More  bool
}

// pager picks a page out of matches that come newest block first.
type pager struct {
	Page
	found Found
}

func (p *pager) add(b *block, rows []int) {
	p.found.Total += len(rows)
	from, _ := slices.BinarySearchFunc(rows, p.After+1, b.compare)
	if rows = rows[from:]; p.Before != 0 {
		to, _ := slices.BinarySearchFunc(rows, p.Before, b.compare)
		rows = rows[:to]
	}
	kept := p.found.Sequences
	p.found.More = p.found.More || len(kept)+len(rows) > p.Limit
	if p.NewestFirst {
		for i := len(rows) - 1; i >= 0 && len(kept) < p.Limit; i-- {
			kept = append(kept, b.sequence(rows[i]))
		}
	} else {
		// Older rows push out the newest so far.
		rows = rows[:min(len(rows), p.Limit)]
		kept = append(kept[:0], kept[max(len(kept)+len(rows)-p.Limit, 0):]...)
		for _, row := range slices.Backward(rows) {
			kept = append(kept, b.sequence(row))
		}
	}
	p.found.Sequences = kept
}

func (p *pager) result() Found {
	if !p.NewestFirst {
		slices.Reverse(p.found.Sequences)
	}
	return p.found
}

func (b *block) compare(row int, sequence uint64) int { return cmp.Compare(b.sequence(row), sequence) }

// Find lists the entries that fit a filter.
func (r *Reader) Find(filter Filter, page Page) (Found, error) {
	p := pager{Page: page}
	err := r.matches(filter, func(b *block, rows []int, _ []refund) { p.add(b, rows) })
	return p.result(), err
}
