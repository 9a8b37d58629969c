package decision

import "github.com/holiman/uint256"

// Share returns m times part over whole, rounded up, and never more than m.
func (m Money) Share(part, whole *uint256.Int) (share Money) {
	if !part.Lt(whole) {
		return m
	}
	share.attodollars.MulDivOverflow(&m.attodollars, part, whole)
	if !new(uint256.Int).MulMod(&m.attodollars, part, whole).IsZero() {
		share.attodollars.AddUint64(&share.attodollars, 1)
	}
	return share
}
