package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/api"
	"github.com/safe4-proxy/safe4/internal/api/apitest"
	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
)

// BenchmarkRoutes times the agents' routes and tools from one client in the same
// process, with usual inputs, with the largest, and with some that are past a limit.
func BenchmarkRoutes(b *testing.B) {
	d := apitest.Free(b)
	ask := func(changes apitest.Args) string {
		args := apitest.Ask(changes)
		args["amount"] = "0.000001"
		return args.String()
	}
	call := func(tool, arguments string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
	}
	long := strings.Repeat(apitest.TaskText+" ", config.MaxTextBytes/(len(apitest.TaskText)+1))
	largest := apitest.Args{"task": long, "purchase": long, "purchase_purpose": long, "metadata": strings.Repeat("x", api.MaxBodyBytes-(32<<10))}
	for i := range firewall.MaxListItems - 1 {
		largest[fmt.Sprint("trace_", i, strings.Repeat("x", 50))] = i
	}
	for _, c := range []struct {
		name, method, path, body string
		status                   int
	}{
		{"authorize", "POST", "/v1/authorize", ask(nil), 200},
		{"authorize-largest", "POST", "/v1/authorize", ask(largest), 200},
		{"authorize-long-list", "POST", "/v1/authorize", ask(apitest.Args{"allowed_counterparties": slices.Repeat([]string{"a"}, 400_000)}), 400},
		{"budget", "GET", "/v1/budget", "", 200},
		{"price", "GET", "/v1/price", "", 200},
		{"readyz", "GET", "/readyz", "", 200},
		{"openapi", "GET", "/openapi.json", "", 200},
		{"docs", "GET", "/docs", "", 200},
		{"mcp-list", "POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, 200},
		{"mcp-authorize", "POST", "/mcp", call("safe4_authorize", ask(nil)), 200},
		{"mcp-authorize-largest", "POST", "/mcp", call("safe4_authorize", ask(largest)), 200},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if got := d.Send(c.method, c.path, apitest.Bound, c.body); got.Status != c.status || strings.Contains(got.Body, `"isError"`) {
					b.Fatalf("got %d %.300s", got.Status, got.Body)
				}
			}
		})
	}
}
