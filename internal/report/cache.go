package report

import (
	"bytes"
	"sync/atomic"
	"time"
)

const (
	// The cache holds the newest blocks, of a million entries. A usual block has 30 KB.
	cachedBlocks, maxCachedBytes = 1024, 64 << 10
	// cacheLife is how long they stay after the last reader that wanted them.
	cacheLife = time.Minute
)

// cache needs no care for staleness, because a stored block never changes.
type cache struct {
	blocks [cachedBlocks]atomic.Pointer[cachedBlock]
	// wanted is when a reader last asked for blocks to be kept, or nil.
	wanted atomic.Pointer[time.Time]
}

type cachedBlock struct {
	number uint64
	data   []byte
}

func (c *cache) find(number uint64) []byte {
	if held := c.blocks[number%cachedBlocks].Load(); held != nil && held.number == number {
		return held.data
	}
	return nil
}

// offer keeps a copy of a block, unless none is wanted or a newer one has its place.
func (c *cache) offer(number uint64, data []byte) {
	place := &c.blocks[number%cachedBlocks]
	if held := place.Load(); c.wanted.Load() != nil && len(data) <= maxCachedBytes && (held == nil || held.number < number) {
		place.Store(&cachedBlock{number, bytes.Clone(data)})
	}
}

func (c *cache) clear() {
	for i := range c.blocks {
		c.blocks[i].Store(nil)
	}
}

// expire gives the memory back once no reader has wanted it for a while.
func (c *cache) expire(now time.Time) {
	if last := c.wanted.Load(); last != nil && now.Sub(*last) > cacheLife && c.wanted.CompareAndSwap(last, nil) {
		c.clear()
	}
}
