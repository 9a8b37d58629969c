//go:build deploy

package deploy_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/datadir"
	"github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

type project struct {
	Networks map[string]struct{ Internal bool }
	Services map[string]struct {
		Environment map[string]string
		Networks    map[string]struct{ Aliases []string }
		Healthcheck struct{ Test []string }
	}
}

func renderCompose(t *testing.T) (rendered project) {
	t.Helper()
	config := tool(t, "docker-compose", "--file", "deploy/compose/compose.yaml", "--profile", "agent", "config", "--format", "json")
	config.Env = append(os.Environ(), "POSTGRES_PASSWORD=unused",
		"RESEARCHER_TOKEN="+safe4test.AgentToken, "SAFE4_OPERATOR_TOKEN="+safe4test.OperatorToken)
	safe4test.Must(t, json.Unmarshal([]byte(output(t, config)), &rendered))
	return rendered
}

func TestComposeAgentSharesANetworkWithTheProxyAlone(t *testing.T) {
	t.Parallel()
	rendered := renderCompose(t)
	if networks := slices.Collect(maps.Keys(rendered.Services["agent"].Networks)); !slices.Equal(networks, []string{"agents"}) {
		t.Fatalf("the agent is on %v", networks)
	}
	if !rendered.Networks["agents"].Internal {
		t.Error("the agent's network has a way out")
	}
	for name, service := range rendered.Services {
		joined, found := service.Networks["agents"]
		if found != (name == "agent" || name == "safe4") || len(joined.Aliases) > 0 {
			t.Errorf("%s on the agent's network: %t, as %v", name, found, joined.Aliases)
		}
	}
	if aliases := rendered.Services["safe4"].Networks["outside"].Aliases; !slices.Contains(aliases, "console") ||
		!strings.Contains(read(t, "compose/config/Caddyfile"), "bind console\n\tsafe4_console") {
		t.Errorf("the console is not bound to one of %v", aliases)
	}
}

func TestComposeCaddyfileDoesTheMainJob(t *testing.T) {
	t.Parallel()
	services := renderCompose(t).Services
	settings := services["safe4"].Environment
	settings["DATABASE_URL"] = postgrestest.Database(t)
	delete(settings, "SAFE4_CONSOLE_URL")
	var env []string
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	server := newHost(t, env...)
	server.configure(strings.ReplaceAll(read(t, "compose/config/Caddyfile"), "bind console", "bind 127.0.0.1"))
	server.Restart()

	healthcheck := services["safe4"].Healthcheck.Test
	server.wantHealthy(t, healthcheck[len(healthcheck)-1])
	certificate := read(t, filepath.Join(server.Data, datadir.CAFile))
	server.buyer(t, services["agent"].Environment["HTTPS_PROXY"], certificate).wantMainJob(t, safe4test.NewTLSSeller(t))
	server.MustRun("reload", "--config", server.ConfigFile)
	server.MustRun("audit", "verify")
}
