package report

import "time"

// CachedAfter counts the blocks that are in memory after a time with no reader.
func (x *Index) CachedAfter(idle time.Duration) (count int) {
	x.cache.expire(time.Now().Add(idle))
	for i := range x.cache.blocks {
		if x.cache.blocks[i].Load() != nil {
			count++
		}
	}
	return count
}
