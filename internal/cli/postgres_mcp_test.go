package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func TestMCPOnPostgres(t *testing.T) {
	t.Parallel()
	database, target := postgrestest.Database(t), s4.NewSeller(t)
	// Each call is a new process on a machine of its own.
	call := func(account, tool string, arguments map[string]any) string {
		command := s4.New(t, "", s4.WithEnv("DATABASE_URL="+database, "MCP_ACCOUNT_ID="+account)).Command("mcp", "--allow-private", "127.0.0.1")
		command.Stdout = nil
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
		s4.Must(t, err)
		defer session.Close()
		for tool, err := range session.Tools(t.Context(), nil) {
			s4.Must(t, err)
			if strings.HasPrefix(tool.Name, "safe4_") {
				t.Errorf("%s is offered", tool.Name)
			}
		}
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		s4.Must(t, err)
		return fmt.Sprint(result.StructuredContent)
	}
	url := target.Handle("/hook", func(http.ResponseWriter, *http.Request) {})
	expectAll(t, call("alice@example.com", "send_action", map[string]any{"url": url, "sync": true}), "status:completed")
	expectAll(t, call("alice@example.com", "list_actions", nil), "total:1")
	expectAll(t, call("bob", "list_actions", nil), "total:0")
}

func TestMCPRefusesAFirewallsDatabase(t *testing.T) {
	t.Parallel()
	database := postgrestest.Database(t)
	server := s4.Start(t, s4.Config{Safe4: "store postgres {env.DATABASE_URL}"}.String(), s4.WithEnv("DATABASE_URL="+database))
	expectAll(t, server.Run("mcp").Stderr, "MCP_ACCOUNT_ID")
	command := server.Command("mcp")
	command.Env = append(command.Env, "MCP_ACCOUNT_ID=alice")
	expectAll(t, server.Finish(command).Stderr, "this database is a firewall's")
}
