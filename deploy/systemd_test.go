//go:build deploy

package deploy_test

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/safe4-proxy/safe4/internal/safe4test"
)

const (
	unitFile      = "systemd/safe4.service"
	installedPath = "/usr/local/bin/safe4"
)

func TestUnitPassesSystemdAnalyze(t *testing.T) {
	t.Parallel()
	// verify looks for the programs that a unit names.
	self, err := os.Executable()
	safe4test.Must(t, err)
	unit := filepath.Join(t.TempDir(), "safe4.service")
	safe4test.Must(t, os.WriteFile(unit, []byte(strings.ReplaceAll(read(t, unitFile), installedPath, self)), 0o644))
	// A misspelt setting is only a warning.
	if printed, err := tool(t, "systemd-analyze", "verify", unit).CombinedOutput(); err != nil || strings.Contains(string(printed), "safe4.service") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, printed)
	}
	const exposureOutOf100 = "20"
	output(t, tool(t, "systemd-analyze", "security", "--offline=true", "--threshold="+exposureOutOf100, unit))
}

// service does with the unit's commands what systemd would, less the sandbox.
type service struct {
	host
	settings map[string][]string
	notices  net.PacketConn
}

func newService(t *testing.T) service {
	t.Helper()
	s := service{host: newHost(t), settings: map[string][]string{}}
	moved := strings.NewReplacer("/etc/safe4", s.Dir, "/var/", s.Dir+"/var/", "/run/safe4", s.Dir).Replace(read(t, unitFile))
	for line := range strings.Lines(moved) {
		name, value, _ := strings.Cut(line, "=")
		s.settings[name] = append(s.settings[name], strings.Fields(value)...)
	}
	var err error
	s.notices, err = net.ListenPacket("unixgram", filepath.Join(s.Dir, "notify"))
	safe4test.Must(t, err)
	t.Cleanup(func() { _ = s.notices.Close() })
	return s
}

func (s service) command(args ...string) *exec.Cmd {
	command := s.Command(args...)
	command.Env = append(command.Env, s.settings["Environment"]...)
	return command
}

func (s service) awaitReady(t *testing.T) {
	t.Helper()
	safe4test.Must(t, s.notices.SetDeadline(time.Now().Add(safe4test.Patience)))
	for notice := make([]byte, 4096); !strings.HasPrefix(string(notice), "READY=1"); {
		_, _, err := s.notices.ReadFrom(notice)
		safe4test.Must(t, err)
	}
}

func TestUnitStartsAndReloadsTheExample(t *testing.T) {
	t.Parallel()
	s, seller := newService(t), safe4test.NewTLSSeller(t)
	example := strings.ReplaceAll(read(t, "../Caddyfile.example"), "data.example.com", seller.Host)
	s.configure(example)
	server := s.command(s.settings["ExecStart"][1:]...)
	server.Env = append(server.Env, "NOTIFY_SOCKET="+s.notices.LocalAddr().String())
	safe4test.Must(t, server.Start())
	s.awaitReady(t)
	publish := s.settings["ExecStartPost"]
	output(t, tool(t, strings.TrimPrefix(publish[0], "-"), publish[1:]...))

	var env map[string]string
	safe4test.Must(t, json.Unmarshal([]byte(output(t, s.command("env", safe4test.AgentName, "--json"))), &env))
	proxy := strings.Replace(env["HTTPS_PROXY"], s.Addr("egress"), "127.0.0.1:8402", 1)
	agent := s.buyer(t, proxy, read(t, filepath.Join(s.Dir, "ca.pem")))
	agent.wantMainJob(t, seller)

	more := seller.Sell("/more", safe4test.OnTask, "0.25")
	for _, reload := range []struct {
		budget string
		works  bool
	}{{"budget 0.30", true}, {"budget lots", false}} {
		s.configure(strings.Replace(example, "budget 5", reload.budget, 1))
		if result := s.Finish(s.command(s.settings["ExecReload"][1:]...)); (result.Code == 0) != reload.works {
			t.Fatalf("the reload with %q exited with %d: %s", reload.budget, result.Code, result.Stderr)
		}
		agent.buy(t, more).Expect(http.StatusForbidden, "TASK_BUDGET_EXCEEDED")
	}
	safe4test.Must(t, server.Process.Signal(syscall.SIGTERM))
	safe4test.Must(t, server.Wait())
}
