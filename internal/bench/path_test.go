package bench_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/x402/x402test"
)

// traffic is one kind of request, and its way in.
type traffic struct {
	name   string
	egress bool
	// tls makes both hops HTTPS, for the baseline too.
	tls  bool
	paid bool
	way  x402test.Way
	// asksFirst makes each call a whole purchase, the 402 included, at a URL that is new.
	asksFirst bool
	// upload posts 100 KB of JSON, and events asks for an answer in 20 events.
	upload, events bool
}

func (t traffic) scheme() x402test.Way { return cmp.Or(t.way, x402test.EIP3009) }

var rows = []traffic{
	{name: "firewall/paid", paid: true},
	{name: "firewall/purchase", paid: true, asksFirst: true},
	{name: "firewall/unpaid"},
	{name: "firewall/upload", upload: true},
	{name: "firewall/events", events: true},
	{name: "firewall-https/paid", tls: true, paid: true},
	{name: "firewall-https/unpaid", tls: true},
	{name: "egress/paid", egress: true, paid: true},
	{name: "egress/purchase", egress: true, paid: true, asksFirst: true},
	{name: "egress/unpaid", egress: true},
	{name: "egress/upload", egress: true, upload: true},
	{name: "egress/events", egress: true, events: true},
	{name: "egress-https/paid", egress: true, tls: true, paid: true},
	{name: "egress-https/unpaid", egress: true, tls: true},
}

// BenchmarkPath sends b.N requests through safe4, and the same through plain reverse_proxy.
func BenchmarkPath(b *testing.B) {
	for _, row := range rows {
		for _, connections := range []int{agents, 1} {
			b.Run(fmt.Sprintf("%s/conns=%d", row.name, connections), func(b *testing.B) { benchmarkRow(b, row, connections) })
		}
	}
}

// BenchmarkScheme is the paid path for each way to pay.
func BenchmarkScheme(b *testing.B) {
	for _, way := range x402test.Ways {
		b.Run(string(way), func(b *testing.B) { benchmarkRow(b, traffic{paid: true, way: way}, agents) })
	}
}

func benchmarkRow(b *testing.B, row traffic, connections int) {
	plain, guarded := compare(b, row, connections, b.N)
	b.ReportMetric(guarded.rate()/plain.rate(), "ratio")
	for name, measured := range map[string]*side{"plain": plain, "safe4": guarded} {
		if measured.report(b, name); row.events {
			b.ReportMetric(measured.percentile(50, func(t timing) time.Duration { return t.first }), name+"-first-event-µs")
		}
	}
}

func compare(t testing.TB, row traffic, connections, requests int) (plain, guarded *side) {
	stage := newStage(t, newMarket(t, row), "")
	defer stage.server.Stop()
	plain, guarded = stage.sites("plain", connections), stage.guarded(connections)
	// This opens the connections, and shows safe4 the challenges and the texts.
	warmed := min(requests, 2*wares) * connections
	warmUp := newScript(connections, 0, warmed, stage.call)
	plain.send(t, warmUp)
	guarded.send(t, warmUp)
	inTurns(warmed, requests, func(first, end int) {
		calls := newScript(connections, first, end, stage.call)
		plain.measure(t, calls)
		guarded.measure(t, calls)
	})
	profile(t, guarded, func() script { return newScript(connections, warmed+requests, warmed+2*requests, stage.call) })
	return plain, guarded
}

func TestEveryRowRuns(t *testing.T) {
	const requests = 12
	for _, row := range append(rows, traffic{name: "solana", paid: true, way: x402test.SolanaExact}) {
		plain, guarded := compare(t, row, 2, requests)
		if len(plain.timings) != requests || len(guarded.timings) != requests {
			t.Errorf("%s: %d and %d requests were answered", row.name, len(plain.timings), len(guarded.timings))
		}
	}
}
