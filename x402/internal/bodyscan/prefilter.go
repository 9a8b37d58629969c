package bodyscan

import (
	"encoding/binary"
	"math"
	"slices"
)

// mayHold is a quick test that is true of every text in which the scanner would
// find something. Such a text spells a telltale word, or hides one behind an escape or in base64.
func mayHold(text []byte) bool {
	return hasTelltale(text) || hasNeedlessEscape(text) || hasEncodedJSON(text)
}

// The start of each telltale word is long enough to cover one of the grams that are sampled at every stride.
const (
	gramBytes     = 4
	stride        = 8
	telltaleBytes = stride + gramBytes - 1
	bucketBits    = 14
	lowerCase     = 0x20 // set in every byte compared, which can only add matches
)

// sighting is one way for a sampled gram to be part of a telltale.
type sighting struct {
	gram   uint32
	offset int
	word   string
}

// sightings is a hash table by gram. Its index is small enough to stay in the processor's nearest cache.
var sightings = func() (table struct {
	index   [1 << bucketBits]uint8
	buckets [][]sighting
},
) {
	table.buckets = make([][]sighting, 1) // index 0 means none
	for _, word := range telltales() {
		for offset := range stride {
			gram := gramAt([]byte(word[offset:]))
			slot := &table.index[bucketOf(gram)]
			if *slot == 0 && len(table.buckets) > math.MaxUint8 {
				*slot = math.MaxUint8 // sharing a bucket is only slower
			} else if *slot == 0 {
				*slot = uint8(len(table.buckets))
				table.buckets = append(table.buckets, nil)
			}
			table.buckets[*slot] = append(table.buckets[*slot], sighting{gram, offset, word})
		}
	}
	return table
}()

func telltales() []string {
	words := []string{sponsoredPrefix}
	for name, k := range keys {
		if k.telltale() {
			words = append(words, name)
		}
	}
	for name := range methods {
		words = append(words, name)
	}
	for i, word := range words {
		words[i] = (word + `"`)[:telltaleBytes] // the shortest need their closing quote
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func gramAt(text []byte) uint32 { return binary.LittleEndian.Uint32(text) | lowerCase*0x01010101 }

func bucketOf(gram uint32) uint32 { return gram * 0x9e3779b1 >> (32 - bucketBits) }

// hasTelltale passes over most blocks of four strides with one branch.
func hasTelltale(text []byte) bool {
	const block = 4 * stride
	index := &sightings.index
	for at := 0; at < len(text); at += block {
		if b := text[at:]; len(b) >= block && index[bucketOf(gramAt(b))]|index[bucketOf(gramAt(b[stride:]))]|
			index[bucketOf(gramAt(b[2*stride:]))]|index[bucketOf(gramAt(b[3*stride:]))] == 0 {
			continue
		}
		if samplesTelltale(text, at, min(at+block, len(text)-gramBytes+1)) {
			return true
		}
	}
	return false
}

func samplesTelltale(text []byte, from, to int) bool {
	for at := from; at < to; at += stride {
		gram := gramAt(text[at:])
		for _, s := range sightings.buckets[sightings.index[bucketOf(gram)]] {
			if start := at - s.offset; s.gram == gram && start >= 0 && startsWith(text[start:], s.word) {
				return true
			}
		}
	}
	return false
}

func startsWith(text []byte, word string) bool {
	for i := range len(word) {
		if i == len(text) || text[i]|lowerCase != word[i]|lowerCase {
			return false
		}
	}
	return true
}

func hasEncodedJSON(text []byte) bool {
	for {
		start := findLongRun(text)
		if start == len(text) {
			return false
		}
		run := text[start:]
		// After a backslash, the run's first characters are the rest of an escape.
		if opensJSON(run) || (start > 0 && text[start-1] == '\\' && (opensJSON(run[1:]) || opensJSON(run[unicodeEscapeBytes-1:]))) {
			return true
		}
		text = text[inRun.span(text, start+longRun):]
	}
}
