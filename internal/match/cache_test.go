package match

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/decision"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

func TestCacheKeepsTheNewestWithinItsBytes(t *testing.T) {
	const maxBytes = 4000
	rapid.Check(t, func(t *rapid.T) {
		c := newCache(maxBytes, oneShard, func(size int) int { return size })
		for range 50 {
			key, size := digestOf(rapid.StringMatching("[a-h]").Draw(t, "key")), rapid.IntRange(0, maxBytes).Draw(t, "size")
			c.add(key, size)
			if got, found := c.get(key); found != (entryBytes+size <= maxBytes) || found && got != size {
				t.Fatalf("a value of %d bytes came back as %d, %t", size, got, found)
			}
			total := 0
			for _, kept := range c.shards[0].entries.Values() {
				total += entryBytes + kept
			}
			if total > maxBytes || total != maxBytes-c.shards[0].freeBytes {
				t.Fatalf("%d bytes are kept, and %d are free", total, c.shards[0].freeBytes)
			}
		}
	})
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestCachesKeepNoLargerTextAlive(t *testing.T) {
	const questions, largeBytes = 32, 1 << 20
	m, before := Words(), heapBytes()
	for i := range questions {
		large := fmt.Sprint("Weather report ", i, strings.Repeat(" yacht", largeBytes/6))
		m.Match(t.Context(), Input{Task: large[:30], Purchase: large[1:40]})
		m.Match(t.Context(), Input{Task: large, Purchase: large})
	}
	if grown := heapBytes() - before; grown > questions*largeBytes/4 {
		t.Errorf("the caches keep %d bytes", grown)
	}
	runtime.KeepAlive(m)
}

func TestNewWordsAboutAKnownPurchaseNeedNoTurn(t *testing.T) {
	scorer, err := newMeaningScorer(hubtest.Dir(t))
	if err != nil {
		t.Fatal(err)
	}
	m := newPipeline(scorer, nil, noLog)
	hotel := func(target, body string) Input {
		return Input{Task: "Plan a trip to Lisbon in May", Purchase: "Hotel search", URL: "https://stay.example/rooms/availability" + target, Body: body}
	}
	check(t, m, []example{{hotel("", ""), allowed}, {hotel("?city=Oslo", ""), asked}})

	for range cap(scorer.turns.running) {
		scorer.turns.running <- struct{}{}
	}
	check(t, m, []example{
		{hotel("?sort=cheapest&cursor=kelp", ""), allowed},
		{hotel("?city=Lisbon", `{"note":"quiet room, late arrival"}`), allowed},
	})
	for _, in := range []Input{hotel("", `{"note":"near the casino"}`), hotel("?city=Oslo&city=Lisbon", "")} {
		if got := m.Match(t.Context(), in); got.Outcome != decision.Ask || got.Explanation != explainRequest {
			t.Errorf("%+v: %+v", in, got)
		}
	}
}
