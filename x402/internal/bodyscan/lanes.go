package bodyscan

import "encoding/binary"

// Eight bytes of text are tested at once, as the lanes of one number.
const (
	lanes    = 8
	eachLane = 0x0101010101010101
	topBits  = 0x80 * eachLane
)

func lanesAt(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }

// lanesBelow sets the top bit of the first lane that is below a limit of at most 128, and of none before it.
func lanesBelow(word, limit uint64) uint64 {
	return (word - limit*eachLane) &^ word & topBits
}
