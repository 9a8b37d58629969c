package bench_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var (
	profiles = flag.String("profiles", "", "a folder for a CPU profile of the server in each row")
	model    = flag.String("model", "off", "the matcher's model")
	global   = flag.String("safe4", "", "more lines for the safe4 block, such as a store")
)

func TestMain(m *testing.M) { s4.Main(m) }

// row is one kind of traffic, sent through safe4 and through plain reverse_proxy.
type row struct {
	name string
	way  s4.Way
	// tls makes both hops HTTPS, for the baseline too.
	tls  bool
	paid bool
	// upload posts 100 KB of JSON, and events asks for an answer in 20 events.
	upload, events bool
}

var rows = []row{
	{name: "firewall/paid", way: s4.Firewall, paid: true},
	{name: "firewall/unpaid", way: s4.Firewall},
	{name: "firewall/upload", way: s4.Firewall, upload: true},
	{name: "firewall/events", way: s4.Firewall, events: true},
	{name: "egress/paid", way: s4.Egress, paid: true},
	{name: "egress/unpaid", way: s4.Egress},
	{name: "egress/upload", way: s4.Egress, upload: true},
	{name: "egress/events", way: s4.Egress, events: true},
	{name: "egress-https/paid", way: s4.Egress, tls: true, paid: true},
	{name: "egress-https/unpaid", way: s4.Egress, tls: true},
}

const (
	agents, urls = 8, 32
	// The two sides take turns, so that a busy moment of the machine costs both.
	turns = 5
)

// BenchmarkPath sends b.N requests to each side. ns/op is safe4's alone.
func BenchmarkPath(b *testing.B) {
	for _, row := range rows {
		for _, connections := range []int{64, 1} {
			b.Run(fmt.Sprintf("%s/conns=%d", row.name, connections), func(b *testing.B) {
				b.StopTimer()
				plain, guarded := compare(b, row, connections, b.N)
				b.ReportMetric(float64(guarded.wall)/float64(b.N), "ns/op")
				b.ReportMetric(float64(plain.wall)/float64(guarded.wall), "ratio")
				plain.report(b, "plain")
				guarded.report(b, "safe4")
				b.ReportMetric(guarded.anonymousMB, "anon-MB")
			})
		}
	}
}

func TestEveryRowRuns(t *testing.T) {
	for _, row := range rows {
		plain, guarded := compare(t, row, 2, 12)
		if len(plain.latencies) != 12 || len(guarded.latencies) != 12 {
			t.Errorf("%s: %d and %d requests were answered", row.name, len(plain.latencies), len(guarded.latencies))
		}
	}
}

// call is one request, made beforehand.
type call struct {
	method, url, body string
	headers           []string
}

func compare(t testing.TB, row row, connections, requests int) (plain, guarded *side) {
	stage := newStage(t, row)
	defer stage.server.Stop()
	plain, guarded = stage.sides(connections)
	// This opens the connections, and shows safe4 the challenges.
	warmUp := stage.calls(min(requests, 4*agents*urls))
	plain.send(t, warmUp)
	guarded.send(t, warmUp)
	for calls := range slices.Chunk(stage.calls(requests), (requests+turns-1)/turns) {
		plain.measure(t, stage.server, calls)
		guarded.measure(t, stage.server, calls)
	}
	guarded.anonymousMB = anonymousMB(stage.server.PID())
	if *profiles != "" && requests > 1 {
		stage.profile(guarded, requests)
	}
	return plain, guarded
}

// side is the clients of one port, and what they have measured.
type side struct {
	clients []*http.Client
	base    string
	// decision is the Safe4-Decision that each answer must have.
	decision  string
	wall, cpu time.Duration
	latencies []time.Duration
	// anonymousMB is the server's own memory at the end.
	anonymousMB float64
}

// send has the clients share out the calls, and returns how long each took.
func (s *side) send(t testing.TB, calls []call) []time.Duration {
	latencies := make([]time.Duration, len(calls))
	var next atomic.Int64
	var clients sync.WaitGroup
	for _, client := range s.clients {
		clients.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(calls)) && !t.Failed(); i = next.Add(1) - 1 {
				began := time.Now()
				answer := s4.Do(t, client, s4.NewRequest(calls[i].method, s.base+calls[i].url, calls[i].body, calls[i].headers...))
				if latencies[i] = time.Since(began); answer.Status != http.StatusOK || answer.Header.Get("Safe4-Decision") != s.decision {
					t.Errorf("got %d %s", answer.Status, answer.Body)
				}
			}
		})
	}
	if clients.Wait(); t.Failed() {
		t.FailNow()
	}
	return latencies
}

func (s *side) measure(t testing.TB, server *s4.Server, calls []call) {
	cpu, began := cpuTime(server.PID()), time.Now()
	s.latencies = append(s.latencies, s.send(t, calls)...)
	s.wall += time.Since(began)
	s.cpu += cpuTime(server.PID()) - cpu
}

func (s *side) report(b *testing.B, name string) {
	slices.Sort(s.latencies)
	b.ReportMetric(float64(b.N)/s.wall.Seconds(), name+"-req/s")
	b.ReportMetric(float64(s.latencies[b.N/2].Microseconds()), name+"-p50-µs")
	b.ReportMetric(float64(s.latencies[b.N*99/100].Microseconds()), name+"-p99-µs")
	if s.cpu > 0 {
		b.ReportMetric(float64(s.cpu.Microseconds())/float64(b.N), name+"-cpu-µs/req")
	}
}

// cpuTime is a process's user and system time. It is zero where there is no /proc.
func cpuTime(pid int) time.Duration {
	const userField, tick = 11, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var user, system time.Duration
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > userField+1 {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return (user + system) * tick
}

// anonymousMB is a process's memory that no file backs. It is zero where there is no /proc.
func anonymousMB(pid int) (size float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, _ = fmt.Sscan(rest, &size)
	return size / 1000
}
