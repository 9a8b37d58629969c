package match_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match"
	"github.com/safe4-proxy/safe4/internal/match/batch"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

var benchTasks = flag.Int("tasks", 300, "the number of tasks in BenchmarkTraffic; there is a seller for every ten")

// traffic returns a purchase for each task, made from the direct on-task rows of the evaluation.
func traffic(b *testing.B) []match.Input {
	rows, err := batch.ReadFile("testdata/purchases.jsonl", nil)
	if err != nil {
		b.Fatal(err)
	}
	var direct []match.Input
	for _, row := range rows {
		if strings.Contains(row.Kind, "direct") {
			direct = append(direct, row.Input())
		}
	}
	inputs := make([]match.Input, *benchTasks)
	for i := range inputs {
		seller := i % max(1, len(inputs)/10)
		row := direct[seller%len(direct)]
		inputs[i] = match.Input{
			Agent: fmt.Sprint("agent-", i), Task: fmt.Sprintf("%s #%d", row.Task, 100+i), Categories: []string{"market-data", "research"},
			Purchase: fmt.Sprintf("%s #%d", row.Purchase, 100+seller), URL: fmt.Sprintf("https://api.seller-%d.example/v1/items", seller),
		}
	}
	return inputs
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// BenchmarkTraffic has many tasks buy again what they have bought, with one thing new in each request.
func BenchmarkTraffic(b *testing.B) {
	m, err := match.Open(b.Context(), match.Config{Model: hubtest.Dir(b)})
	if err != nil {
		b.Fatal(err)
	}
	inputs, random := traffic(b), rand.New(rand.NewPCG(4, 2))
	word := func() string {
		var letters []byte
		for range 4 {
			letters = append(letters, "bdgklmnprstvz"[random.IntN(13)], "aeiou"[random.IntN(5)])
		}
		return string(letters)
	}
	for _, in := range inputs {
		m.Match(b.Context(), in)
	}
	for _, c := range []struct {
		name string
		vary func(*match.Input)
	}{
		{"id", func(in *match.Input) { in.URL += fmt.Sprintf("?id=%d&cursor=%x", random.Int(), random.Int()) }},
		{"query-word", func(in *match.Input) { in.URL += "?sort=name&cursor=" + word() }},
		{"small-body", func(in *match.Input) {
			in.Body = fmt.Sprintf(`{"limit":%d,"format":"json","note":"%s %s for the weekly report"}`, random.IntN(100), word(), word())
		}},
		{"1KB-body", func(in *match.Input) {
			in.Body = strings.Repeat(`{"sku":"A17","name":"blue `+word()+`"},`, 28)
		}},
		{"subject-word", func(in *match.Input) { in.URL += "?symbol=" + word() }},
		{"subject-phrase", func(in *match.Input) { in.URL += "?q=" + word() + "+" + word() }},
		{"other-seller", func(in *match.Input) {
			*in = inputs[random.IntN(min(len(inputs), 100))]
			in.Purchase = inputs[random.IntN(len(inputs))].Purchase
		}},
		{"task", func(in *match.Input) { in.Task += fmt.Sprint(random.Int32()) }},
		{"description", func(in *match.Input) { in.Purchase += fmt.Sprint(random.Int32()) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				in := inputs[i%len(inputs)]
				c.vary(&in)
				m.Match(b.Context(), in)
			}
			b.ReportMetric(heapMB(), "heap-MB")
		})
	}
}
