package harness

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Caddy logs this once every app has started.
const readyMessage = "serving initial configuration"

// Safe4 is one run of the safe4 binary, with a store of its own.
type Safe4 struct {
	Binary  string
	DataDir string

	env          []string
	seller       string
	firewallPort int
	stop         func() (log string, err error)
}

// StartSafe4 returns once safe4 is serving. The test's end stops it, and prints its log after a failure.
func StartSafe4(t *testing.T, peers *Peers, config Config) *Safe4 {
	t.Helper()
	binary, err := safe4Binary()
	check(t, err)
	home, ports := t.TempDir(), freePorts(t, 3)
	s := &Safe4{
		DataDir: filepath.Join(home, "data"),
		Binary:  binary,
		env: []string{
			"SSL_CERT_FILE=" + peers.caFile,
			"HOME=" + home,
			"XDG_CONFIG_HOME=" + filepath.Join(home, "config"),
			"XDG_DATA_HOME=" + filepath.Join(home, "share"),
			"XDG_CACHE_HOME=" + filepath.Join(home, "cache"),
			fmt.Sprintf("SAFE4_CONSOLE_URL=http://127.0.0.1:%d", ports[2]),
			"SAFE4_OPERATOR_TOKEN=" + operatorToken,
		},
		seller:       config.Seller,
		firewallPort: ports[1],
	}
	caddyfile := filepath.Join(home, "Caddyfile")
	check(t, os.WriteFile(caddyfile, []byte(config.caddyfile(s.DataDir, ports[0], ports[1], ports[2])), 0o600))
	s.serve(t, s.command("run", "--config", caddyfile, "--adapter", "caddyfile"))
	return s
}

func (s *Safe4) serve(t *testing.T, server *exec.Cmd) {
	t.Helper()
	stderr, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())

	var log strings.Builder
	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		markReady := sync.OnceFunc(func() { close(ready) })
		lines := bufio.NewReader(stderr)
		for {
			line, err := lines.ReadString('\n')
			log.WriteString(line)
			if strings.Contains(line, readyMessage) {
				markReady()
			}
			if err != nil {
				return
			}
		}
	}()
	s.stop = sync.OnceValues(func() (string, error) {
		_ = server.Process.Signal(syscall.SIGTERM) // Wait reports a server that had already gone.
		<-ended
		return log.String(), server.Wait()
	})
	t.Cleanup(func() {
		log, err := s.stop()
		if err != nil {
			t.Errorf("safe4 did not stop cleanly: %v", err)
		}
		if t.Failed() {
			t.Logf("safe4's log:\n%s", log)
		}
	})

	select {
	case <-ready:
	case <-ended:
		t.Fatal("safe4 exited before it served")
	}
}

// Stop shuts the server down, which frees its store for commands, and returns its log.
func (s *Safe4) Stop() string {
	log, _ := s.stop() // The test's clean-up reports the error.
	return log
}

// Run runs a safe4 command that must succeed, and returns its standard output.
func (s *Safe4) Run(t *testing.T, args ...string) string {
	t.Helper()
	printed, err := output(s.command(args...))
	check(t, err)
	return printed
}

// Audit stops the server and returns what an audit subcommand, such as export, prints for its store.
func (s *Safe4) Audit(t *testing.T, subcommand string) string {
	t.Helper()
	s.Stop()
	return s.Run(t, "audit", subcommand, "--data", s.DataDir)
}

func (s *Safe4) command(args ...string) *exec.Cmd {
	return isolated(append([]string{s.Binary}, args...), s.env...)
}

// Egress is the route through safe4_egress: the seller's own URL, and what `safe4 env` prints.
func (s *Safe4) Egress(t *testing.T) Route {
	t.Helper()
	return Route{Origin: s.seller, Exports: s.Run(t, "env", Agent, "--data", s.DataDir)}
}

// Firewall is the route through safe4_firewall: another base URL, and no settings.
func (s *Safe4) Firewall(*testing.T) Route {
	return Route{Origin: fmt.Sprintf("http://127.0.0.1:%d", s.firewallPort)}
}
