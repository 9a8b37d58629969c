package badger

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestRecentNeverAnswersWithAnOldValue(t *testing.T) {
	var cache recent
	truth, random, hits := map[string][]byte{}, rand.New(rand.NewPCG(1, 2)), 0
	for step := range 20 * recentRecords {
		key := fmt.Sprint(random.IntN(3 * recentRecords))
		if value, known := cache.find(key); known {
			if hits++; !bytes.Equal(value, truth[key]) {
				t.Fatalf("step %d: %s is %q, and should be %q", step, key, value, truth[key])
			}
		}
		// It is absent, small, or too large to keep.
		truth[key] = [][]byte{nil, fmt.Append(nil, step), make([]byte, maxRecentBytes+1)}[random.IntN(3)]
		cache.keep(key, truth[key])
	}
	if hits == 0 || len(cache.young)+len(cache.old) > 2*recentRecords {
		t.Errorf("%d hits, from %d records", hits, len(cache.young)+len(cache.old))
	}
}
