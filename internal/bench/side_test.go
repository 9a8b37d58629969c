package bench_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// call is one request, made beforehand.
type call struct {
	method, path, body, token string
	headers                   []string
	// asksFirst sends it without its headers first, for the 402.
	asksFirst bool
}

// connection is one client, and the address that it sends to.
type connection struct {
	transport *http.Transport
	base      string
}

// side is the connections to one door, and what they have measured.
type side struct {
	server      *s4.Server
	connections []connection
	// tokenHeader, if set, carries each call's token.
	tokenHeader string
	// accepts reports whether a 200 is the right one.
	accepts func(header http.Header, body []byte) bool

	wall, cpu time.Duration
	timings   []timing
}

// timing is how long an answer took to begin, and to end.
type timing struct{ first, whole time.Duration }

// script holds each connection's calls.
type script [][]call

// newScript shares out the calls numbered from first up to end.
func newScript(connections, first, end int, next func(connection, number int) call) script {
	calls := make(script, connections)
	var makers sync.WaitGroup
	for i := range calls {
		makers.Go(func() {
			for number := first + i; number < end; number += connections {
				calls[i] = append(calls[i], next(i, number/connections))
			}
		})
	}
	makers.Wait()
	return calls
}

// send has each connection send its calls, one after another.
func (s *side) send(t testing.TB, calls script) []timing {
	timings := make([][]timing, len(calls))
	var clients sync.WaitGroup
	for i, over := range s.connections {
		clients.Go(func() {
			for _, next := range calls[i] {
				took, err := s.exchange(over, next)
				if timings[i] = append(timings[i], took); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	if clients.Wait(); t.Failed() {
		t.FailNow()
	}
	return slices.Concat(timings...)
}

func (s *side) exchange(over connection, c call) (took timing, err error) {
	began := time.Now()
	send := func(status int, headers []string) error {
		request := s4.NewRequest(c.method, over.base+c.path, c.body, headers...)
		if s.tokenHeader != "" {
			request.Header[s.tokenHeader] = []string{c.token}
		}
		response, err := over.transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, _ = response.Body.Read(nil) // returns once the body has begun
		took.first = time.Since(began)
		body, err := io.ReadAll(response.Body)
		if err == nil && (response.StatusCode != status || status == http.StatusOK && !s.accepts(response.Header, body)) {
			err = fmt.Errorf("%s got %d %s", c.path, response.StatusCode, body)
		}
		return err
	}
	if c.asksFirst {
		err = send(http.StatusPaymentRequired, nil)
	}
	if err == nil {
		err = send(http.StatusOK, c.headers)
	}
	took.whole = time.Since(began)
	return took, err
}

func (s *side) measure(t testing.TB, calls script) {
	cpu, began := cpuTime(s.server.PID()), time.Now()
	timings := s.send(t, calls)
	s.wall += time.Since(began)
	s.cpu += cpuTime(s.server.PID()) - cpu
	s.timings = append(s.timings, timings...)
}

// turns is how often two sides change places, so that a busy moment of the machine costs both.
const turns = 5

// inTurns visits the numbers from first up to first+count, in parts.
func inTurns(first, count int, turn func(first, end int)) {
	for i := range turns {
		turn(first+count*i/turns, first+count*(i+1)/turns)
	}
}

func (s *side) rate() float64 { return float64(len(s.timings)) / s.wall.Seconds() }

func (s *side) percentile(rank int, of func(timing) time.Duration) float64 {
	slices.SortFunc(s.timings, func(a, b timing) int { return int(of(a) - of(b)) })
	return float64(of(s.timings[len(s.timings)*rank/100]).Microseconds())
}

func (s *side) report(b *testing.B, name string) {
	whole := func(t timing) time.Duration { return t.whole }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(s.rate(), name+"-req/s")
	b.ReportMetric(s.percentile(50, whole), name+"-p50-µs")
	b.ReportMetric(s.percentile(99, whole), name+"-p99-µs")
	if s.cpu > 0 {
		b.ReportMetric(float64(s.cpu.Microseconds())/float64(len(s.timings)), name+"-cpu-µs")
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
	return size * 1024 / 1e6
}
