package report

import (
	"bytes"
	"sync/atomic"
)

// The newest blocks stay in memory once they are read, since one page asks several
// questions, and asks again every few seconds. A usual block has 30 KB.
const cachedBlocks, maxCachedBytes = 1536, 64 << 10

// cache needs no care for staleness, because a stored block never changes.
type cache [cachedBlocks]atomic.Pointer[cachedBlock]

type cachedBlock struct {
	number uint64
	data   []byte
}

func (c *cache) find(number uint64) []byte {
	if held := c[number%cachedBlocks].Load(); held != nil && held.number == number {
		return held.data
	}
	return nil
}

// offer keeps a copy of a block, unless a newer one has its place.
func (c *cache) offer(number uint64, data []byte) {
	place := &c[number%cachedBlocks]
	if held := place.Load(); len(data) <= maxCachedBytes && (held == nil || held.number < number) {
		place.Store(&cachedBlock{number, bytes.Clone(data)})
	}
}

func (c *cache) clear() {
	for i := range c {
		c[i].Store(nil)
	}
}
