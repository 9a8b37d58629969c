package bench_test

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/safe4-proxy/safe4/internal/api/apitest"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// questionDoor is a path, and the body that holds the arguments there.
type questionDoor struct {
	name, path, body string
	headers          []string
}

var questionDoors = []questionDoor{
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
		for _, connections := range []int{agents, 1} {
			b.Run(fmt.Sprintf("%s/conns=%d", door.name, connections), func(b *testing.B) {
				ask(b, door, connections, b.N).report(b, "safe4")
			})
		}
	}
}

func ask(t testing.TB, door questionDoor, connections, questions int) *side {
	stage := newStage(t, newMarket(t, traffic{}), "")
	defer stage.server.Stop()
	askers := &side{server: stage.server, tokenHeader: "Authorization", accepts: func(_ http.Header, body []byte) bool {
		return bytes.Contains(body, []byte(`"decision":"ALLOW"`))
	}}
	for range connections {
		askers.connections = append(askers.connections, connection{&http.Transport{}, stage.server.URL("api")})
	}
	question := func(agent, number int) call {
		seller := stage.sellerOf(agent)
		arguments := apitest.Ask(apitest.Args{
			"task": stage.taskText(agent), "purchase": seller.listings[0].Description, "purchase_purpose": "Figures on " + seller.subject,
			"amount": fmt.Sprintf("0.%04d", 1+number%9999), "counterparty": seller.host(),
			"service_category": seller.category(), "allowed_service_categories": []string{seller.category()},
		})
		return call{method: http.MethodPost, path: door.path, body: fmt.Sprintf(door.body, arguments), token: "Bearer " + s4.TokenOf(agentName(agent)), headers: door.headers}
	}
	askers.send(t, newScript(connections, 0, min(questions, 8)*connections, question))
	calls := newScript(connections, 0, questions, question)
	askers.measure(t, calls)
	profile(t, askers, func() script { return calls })
	return askers
}

func TestEveryDoorAnswers(t *testing.T) {
	for _, door := range questionDoors {
		if answered := len(ask(t, door, 2, 4).timings); answered != 4 {
			t.Errorf("%s: %d questions were answered", door.name, answered)
		}
	}
}
