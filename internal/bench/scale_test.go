package bench_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var history = flag.Int("payments", 1_000_000, "the payments that fill the store of BenchmarkScale, at two entries each")

// size is how much a deployment has grown.
type size struct{ payments, tasks, services int }

// BenchmarkScale fills a store through the firewall, and holds it against an empty one.
func BenchmarkScale(b *testing.B) {
	// Filling comes before b.Run, which calls its function more than once.
	grown := grow(b, size{*history, 10_000, 1000})
	b.Run("throughput", func(b *testing.B) {
		empty, full := grown.compare(b, b.N)
		b.ReportMetric(full.rate()/empty.rate(), "ratio")
		empty.report(b, "empty")
		full.report(b, "full")
	})
	b.Run("memory", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for step, size := range grown.memoryMB {
			b.ReportMetric(size, fmt.Sprintf("MB-after-%07d", step**history/turns))
		}
	})
	verified := grown.verifyRate()
	b.Run("verify", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(verified, "verified-entries/s")
		b.ReportMetric(2*grown.filled.rate(), "written-entries/s")
	})
	empty, full := startUp(grown.empty.server), startUp(grown.full.server)
	b.Run("start-up", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(empty.Milliseconds()), "empty-ms")
		b.ReportMetric(float64(full.Milliseconds()), "full-ms")
	})
}

// deployments is a large one beside a new one, in one market.
type deployments struct {
	empty, full *stage
	// tokens holds the tokens of the tasks issued to each agent.
	tokens [agents][]string
	filled *side
	// memoryMB is the large one's memory when idle, and after each part of its payments.
	memoryMB []float64
}

func grow(t testing.TB, to size) *deployments {
	m := newMarket(t, traffic{paid: true})
	var services strings.Builder
	for i := range to.services - len(m.sellers) {
		services.WriteString(s4.Block(fmt.Sprintf("service api%d.example.com/v1", i), "category "+m.sellerOf(i).category()))
	}
	d := &deployments{full: newStage(t, m, services.String())}
	for number := range to.tasks {
		agent, seller := number%agents, m.sellerOf(number)
		var issued struct{ Token string }
		d.full.server.Console(t, http.MethodPost, "/v1/tasks", fmt.Sprintf(`{"agent":%q,"text":%q,"budget":"1000","categories":[%q],"counterparties":[%q]}`,
			agentName(agent), m.taskText(number), seller.category(), seller.host())).Expect(http.StatusOK, "").JSON(&issued)
		d.tokens[agent] = append(d.tokens[agent], issued.Token)
	}
	d.memoryMB = []float64{anonymousMB(d.full.server.PID())}
	d.filled = d.full.guarded(agents)
	// The matcher reads each task once, which is no part of the rate. Were all
	// to come at once, some would wait so long that a human would be asked.
	const atOnce = 4
	firstCalls := newScript(agents, 0, to.tasks, d.underTask)
	for first := 0; first < agents; first += atOnce {
		some := make(script, agents)
		copy(some[first:first+atOnce], firstCalls[first:])
		d.filled.send(t, some)
	}
	inTurns(0, to.payments, func(first, end int) {
		inTurns(first, end-first, func(first, end int) { d.filled.measure(t, newScript(agents, first, end, d.underTask)) })
		d.memoryMB = append(d.memoryMB, anonymousMB(d.full.server.PID()))
	})
	d.empty = newStage(t, m, "")
	return d
}

// underTask is an agent's call under the next of its tasks.
func (d *deployments) underTask(agent, number int) call {
	c := d.full.call(agent, number)
	c.token = d.tokens[agent][number%len(d.tokens[agent])]
	return c
}

func (d *deployments) compare(t testing.TB, requests int) (empty, full *side) {
	empty, full = d.empty.guarded(agents), d.full.guarded(agents)
	warmed := min(requests, wares) * agents
	empty.send(t, newScript(agents, 0, warmed, d.empty.call))
	full.send(t, newScript(agents, 0, warmed, d.underTask))
	inTurns(0, requests, func(first, end int) {
		empty.measure(t, newScript(agents, first, end, d.empty.call))
		full.measure(t, newScript(agents, first, end, d.underTask))
	})
	profile(t, full, func() script { return newScript(agents, 0, requests, d.underTask) })
	return empty, full
}

// verifyRate is the entries a second that `safe4 audit verify` checks, through the console.
func (d *deployments) verifyRate() float64 {
	began := time.Now()
	d.full.server.MustRun("audit", "verify")
	return float64(2*len(d.filled.timings)) / time.Since(began).Seconds()
}

// startUp is the median time from a new process to a running configuration.
func startUp(server *s4.Server) time.Duration {
	var took []time.Duration
	for range turns {
		server.Stop()
		began := time.Now()
		server.Restart()
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	return took[turns/2]
}

func TestScaleRuns(t *testing.T) {
	grown := grow(t, size{payments: 50, tasks: agents, services: 20})
	if empty, full := grown.compare(t, 5); len(empty.timings) != 5 || len(full.timings) != 5 || len(grown.filled.timings) != 50 {
		t.Errorf("%d, %d and %d payments were answered", len(empty.timings), len(full.timings), len(grown.filled.timings))
	}
}
