package match

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/safe4-proxy/safe4/decision"
)

// digest identifies a list of texts. It is a cryptographic hash because a seller
// who could make two questions collide would get the answer to the other one.
type digest [sha256.Size]byte

func digestOf(texts ...string) digest {
	encoded := make([]byte, 0, 1024)
	for _, text := range texts {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(text))), text...)
	}
	return sha256.Sum256(encoded)
}

const (
	// entryBytes is what an entry takes besides its value: its key, list node and map slot.
	entryBytes = 176
	// stringBytes is what a string takes besides its text.
	stringBytes = 16
)

// cache keeps the values used last, up to a number of bytes.
type cache[V any] struct {
	shards []shard[V]
	bytes  func(V) int
}

// shard is the part of a cache that is behind one lock.
type shard[V any] struct {
	sync.Mutex
	entries   *simplelru.LRU[digest, V]
	freeBytes int
}

// Every payment reads a cache of small values. Encodings are large, and are read only on a turn.
const (
	manyShards = 32
	oneShard   = 1
)

func newCache[V any](maxBytes, shards int, bytes func(V) int) *cache[V] {
	c := &cache[V]{shards: make([]shard[V], shards), bytes: func(value V) int { return entryBytes + bytes(value) }}
	for i := range c.shards {
		s := &c.shards[i]
		s.freeBytes = maxBytes / shards
		// It fails only for a size below one.
		s.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ digest, value V) { s.freeBytes += c.bytes(value) })
	}
	return c
}

// noBytes is the size of a value that points to nothing.
func noBytes[V any](V) int { return 0 }

func answerBytes(answer decision.Match) int {
	const fields = 96
	// The quoted words are in the explanation too, which bounds their length.
	return fields + 2*len(answer.Explanation) + 2*stringBytes*(len(answer.Matched)+len(answer.Unaccounted))
}

func (c *cache[V]) lock(key digest) *shard[V] {
	s := &c.shards[int(key[0])%len(c.shards)]
	s.Lock()
	return s
}

func (c *cache[V]) get(key digest) (V, bool) {
	s := c.lock(key)
	defer s.Unlock()
	return s.entries.Get(key)
}

func (c *cache[V]) add(key digest, value V) {
	s := c.lock(key)
	defer s.Unlock()
	s.entries.Remove(key)
	s.entries.Add(key, value)
	for s.freeBytes -= c.bytes(value); s.freeBytes < 0; {
		s.entries.RemoveOldest()
	}
}

// remember returns the value of a key, and computes it if it is not kept.
func (c *cache[V]) remember(key digest, compute func() V) V {
	value, found := c.get(key)
	if !found {
		value = compute()
		c.add(key, value)
	}
	return value
}
