//go:build deploy

package deploy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestAlertRulesFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	output(t, tool(t, "promtool", "check", "rules", "deploy/prometheus/alerts.yml"))
	output(t, tool(t, "promtool", "test", "rules", "deploy/prometheus/alerts_test.yml"))
}

func TestDashboardQueriesAreValid(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	safe4test.Must(t, json.Unmarshal([]byte(read(t, "grafana/safe4.json")), &dashboard))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h")
	var rules []map[string]string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": fmt.Sprint("query_", len(rules)), "expr": variables.Replace(target.Expr)})
		}
	}
	// JSON is YAML too, and promtool parses the expression of each rule.
	asRules, err := json.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	file := filepath.Join(t.TempDir(), "rules.yml")
	safe4test.Must(t, err)
	safe4test.Must(t, os.WriteFile(file, asRules, 0o600))
	output(t, tool(t, "promtool", "check", "rules", file))
}
