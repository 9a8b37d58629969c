package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func linesOf(t *testing.T, server *s4.Server) (lines []string) {
	for _, entry := range server.Entries(t) {
		lines = append(lines, entry.Line)
	}
	return lines
}

// move backs up a running safe4, and starts another from the backup.
func move(t *testing.T, from *s4.Server, to s4.Config) *s4.Server {
	file := filepath.Join(t.TempDir(), "backup")
	from.MustRun("backup", file)
	next := s4.New(t, to.String())
	expectAll(t, next.MustRun("restore", file, "--config", next.ConfigFile), "The chain is whole")
	if next.Restart(); !slices.Equal(linesOf(t, from), linesOf(t, next)) {
		t.Error("the restored chain differs")
	}
	return next
}

func TestABackupMovesBetweenStores(t *testing.T) {
	t.Parallel()
	seller, badger := s4.NewSeller(t), s4.Config{Task: "budget 0.75"}
	postgres := s4.Config{Task: badger.Task, Safe4: "store postgres " + postgrestest.Database(t)}
	url, server := seller.Sell("/prices", s4.OnTask, "0.25"), s4.Start(t, badger.String())
	for _, next := range []s4.Config{postgres, badger, badger} {
		server.Agent(t, s4.Egress, s4.AgentToken).Buy(url).Expect(http.StatusOK, "TASK_PURCHASE_MATCH")
		server = move(t, server, next)
	}
	server.Agent(t, s4.Egress, s4.AgentToken).Buy(url).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
}

func TestARestoreLosesNothing(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	server.Agent(t, s4.Egress, s4.AgentToken).Buy(s4.NewSeller(t).Sell("/prices", s4.OnTask, "0.25"))
	server.Stop()
	server.MustRun("backup", "whole", "--data", server.Data)
	whole, err := os.ReadFile(filepath.Join(server.Dir, "whole"))
	s4.Must(t, err)
	cut := string(whole[:len(whole)-4])
	for want, args := range map[string][]string{
		"has audit entries":  {"whole", "--data", server.Data},
		"cut short":          {server.WriteFile("cut", cut), "--data", "other"},
		"not a safe4 backup": {server.ConfigFile, "--data", "other"},
	} {
		if result := server.Run(append([]string{"restore"}, args...)...); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want %q: %+v", want, result)
		}
	}
	expectAll(t, server.MustRun("audit", "verify", "--data", server.Data), "2 entries")

	// A stream shows its damage only at its end, and must not leave a store that opens.
	stream := server.Command("restore", "-", "--data", "other")
	stream.Stdin = strings.NewReader(cut)
	expectAll(t, server.Finish(stream).Stderr, "cut short")
	expectAll(t, server.Run("audit", "verify", "--data", "other").Stderr, "did not finish")
	expectAll(t, server.MustRun("restore", "whole", "--data", "other"), "2 entries")
}

func TestTheWrongDatabaseReplacesNoBackup(t *testing.T) {
	t.Parallel()
	server := s4.New(t, s4.Config{Safe4: "store postgres " + postgrestest.Database(t)}.String())
	file := server.WriteFile("backup", "last night's")
	expectAll(t, server.Run("backup", file, "--config", server.ConfigFile).Stderr, "no entries")
	if kept, err := os.ReadFile(file); string(kept) != "last night's" {
		t.Errorf("the file has %q: %v", kept, err)
	}
}
