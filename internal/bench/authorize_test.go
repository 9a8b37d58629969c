package bench_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// questionDoors gives each door's path, and the body that holds the arguments.
var questionDoors = []struct {
	name, path, body string
	headers          []string
}{
	{"rest", "/v1/authorize", "%s", nil},
	{"mcp-2025", "/mcp", toolCallStart + `"arguments":%s}}`, []string{"Mcp-Protocol-Version", "2025-11-25"}},
	{
		"mcp-2026", "/mcp",
		toolCallStart + `"arguments":%s,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		[]string{"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", "safe4_authorize"},
	},
}

const toolCallStart = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"safe4_authorize",`

// BenchmarkAuthorize measures an ALLOW from safe4_authorize, with its durable write.
func BenchmarkAuthorize(b *testing.B) {
	for _, door := range questionDoors {
		for _, connections := range []int{64, 1} {
			b.Run(fmt.Sprintf("%s/conns=%d", door.name, connections), func(b *testing.B) {
				b.StopTimer()
				server := s4.Start(b, s4.Config{
					API: true, Model: *model, Caddy: "admin unix/admin.sock", Safe4: *global + "\n" + s4.Block("limits", "daily 1000000"),
					Limits: "daily 1000000\nrate 10000000/1m", Task: "budget 1000000\ncategories market-data research",
				}.String())
				defer server.Stop()
				url, body := server.URL("api")+door.path, fmt.Sprintf(door.body, apitest.Ask(nil))
				headers := append([]string{"Authorization", "Bearer " + s4.AgentToken}, door.headers...)
				request := func() *http.Request { return s4.NewRequest(http.MethodPost, url, body, headers...) }
				client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
				askAll(b, client, request, connections, min(b.N, 500))

				measured := &side{}
				cpu, began := cpuTime(server.PID()), time.Now()
				measured.latencies = askAll(b, client, request, connections, b.N)
				measured.wall, measured.cpu = time.Since(began), cpuTime(server.PID())-cpu
				b.ReportMetric(float64(measured.wall)/float64(b.N), "ns/op")
				measured.report(b, "safe4")
			})
		}
	}
}

// askAll shares out some calls among the connections, and returns how long each took.
func askAll(b *testing.B, client *http.Client, request func() *http.Request, connections, calls int) []time.Duration {
	latencies := make([]time.Duration, calls)
	var next atomic.Int64
	var askers sync.WaitGroup
	for range connections {
		askers.Go(func() {
			for i := next.Add(1) - 1; i < int64(calls) && !b.Failed(); i = next.Add(1) - 1 {
				began := time.Now()
				answer := s4.Do(b, client, request())
				if latencies[i] = time.Since(began); !strings.Contains(answer.Body, `"decision":"ALLOW"`) {
					b.Errorf("got %d %s", answer.Status, answer.Body)
				}
			}
		})
	}
	askers.Wait()
	return latencies
}
