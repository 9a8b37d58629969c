package cli_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

var seeded = flag.String("seeded", "", "the whole path of a folder that internal/console's Million benchmark has filled")

// BenchmarkCommands runs each command that reads a whole store, as a process of
// its own. Without -seeded the store has one purchase, which leaves the cost of starting.
func BenchmarkCommands(b *testing.B) {
	// The seeded history is that of these agents.
	var agents string
	for i := range 20 {
		agents += s4.AgentBlock(fmt.Sprint("agent-", i), s4.Block("limits", "daily 9000"), "")
	}
	server := s4.Start(b, s4.Config{Safe4: agents}.String())
	server.Agent(b, s4.Egress, s4.AgentToken).Buy(s4.NewSeller(b).Sell("/prices", s4.OnTask, "0.25"))
	server.Stop()
	data := cmp.Or(*seeded, server.Data)
	server.MustRun("backup", "backup", "--data", data)
	for _, line := range []string{
		"task", "approvals", "spend --by task", "payments", "payments --format csv", "audit export", "audit export --format csv",
		"audit verify", "audit reindex", "replay --config " + filepath.Base(server.ConfigFile), "backup -", "restore backup",
	} {
		b.Run(line, func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				folder := data
				if line == "restore backup" {
					folder = b.TempDir()
				}
				command, problems := server.Command(append(strings.Fields(line), "--data", folder)...), new(bytes.Buffer)
				command.Stderr = problems
				if err := command.Run(); err != nil {
					b.Fatalf("%v: %s", err, problems)
				}
				cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
			}
			b.ReportMetric(cpu.Seconds()*1e3/float64(b.N), "cpu-ms")
		})
	}
}
