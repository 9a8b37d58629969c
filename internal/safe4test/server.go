package safe4test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Server is a safe4 with a home folder of its own.
type Server struct {
	// Dir is its home and working folder, and Data the default data folder in it.
	Dir, Data string
	// ConfigFile is the path of its configuration.
	ConfigFile string

	t       testing.TB
	env     []string
	process *exec.Cmd
	exited  chan struct{}

	mu     sync.Mutex
	ports  map[string]int
	claims []io.Closer
}

// Option changes a server before it starts.
type Option func(*Server)

// WithEnv adds NAME=value pairs for the server and its commands.
func WithEnv(pairs ...string) Option {
	return func(s *Server) { s.env = append(s.env, pairs...) }
}

// WithFile writes a file into the server's folder.
func WithFile(name, content string) Option { return func(s *Server) { s.WriteFile(name, content) } }

// Start runs safe4 until the test ends. In the configuration, a Caddyfile or
// JSON, each {{name}} becomes a free port. A panic or a data race in any of its
// processes fails the test.
func Start(t testing.TB, config string, options ...Option) *Server {
	t.Helper()
	s := New(t, config, options...)
	s.Restart()
	return s
}

// New is Start without the starting, for commands and for starts that fail.
func New(t testing.TB, config string, options ...Option) *Server {
	t.Helper()
	// t.TempDir can be too long for the admin socket's path.
	dir, err := os.MkdirTemp("", "safe4test-")
	Must(t, err)
	s := &Server{Dir: dir, Data: filepath.Join(dir, "data", "safe4"), t: t, ports: map[string]int{}}
	t.Cleanup(s.finish)
	s.env = []string{
		childVariable + "=1", "PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0",
		"XDG_DATA_HOME=" + filepath.Dir(s.Data), "XDG_CONFIG_HOME=" + filepath.Join(dir, "config"), "XDG_CACHE_HOME=" + filepath.Join(dir, "cache"),
		"SSL_CERT_FILE=" + s.WriteFile("sellers.pem", string(sellerCertificatePEM())), "SSL_CERT_DIR=" + filepath.Join(dir, "no-roots"),
		"SAFE4_CONSOLE_URL=" + s.URL("console"), "SAFE4_OPERATOR_TOKEN=" + OperatorToken,
	}
	s.WriteFile(logFile, "")
	s.Configure(config)
	for _, option := range options {
		option(s)
	}
	return s
}

const logFile = "safe4.log"

// WriteFile writes a file into the server's folder, and returns its path.
func (s *Server) WriteFile(name, content string) string {
	path := filepath.Join(s.Dir, name)
	Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

var jsonOpening = regexp.MustCompile(`^\s*\{\s*"`)

// Configure replaces the configuration file, for the next start or reload.
func (s *Server) Configure(config string) {
	name := "Caddyfile"
	if jsonOpening.MatchString(config) {
		name = "safe4.json"
	}
	s.ConfigFile = s.WriteFile(name, s.fill(config))
}

// Restart stops the server if it runs, and starts it on the same data and ports.
func (s *Server) Restart() {
	s.t.Helper()
	Must(s.t, s.TryStart())
}

// TryStart is Restart for a start that may fail. The error holds the log.
func (s *Server) TryStart() error {
	s.t.Helper()
	s.Stop()
	// Caddy calls back once its whole configuration is running.
	pingback, err := net.Listen("tcp", "127.0.0.1:0")
	Must(s.t, err)
	defer pingback.Close()
	log, err := os.OpenFile(filepath.Join(s.Dir, logFile), os.O_APPEND|os.O_WRONLY, 0)
	Must(s.t, err)
	defer log.Close()

	process := s.command(context.Background(), "run", "--config", s.ConfigFile, "--pingback", pingback.Addr().String())
	process.Stdout, process.Stderr = log, log
	Must(s.t, process.Start())
	exited, started := make(chan struct{}), make(chan bool, 2)
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait()
		close(exited)
		started <- false
	}()
	go func() {
		if conn, err := pingback.Accept(); err == nil {
			_ = conn.Close()
			started <- true
		}
	}()
	if !Receive(s.t, "safe4 to start", started) {
		s.process = nil
		return errors.New("safe4 did not start:\n" + s.Log())
	}
	return nil
}

// Reload puts a new configuration in force with `safe4 reload`.
func (s *Server) Reload(config string) {
	s.t.Helper()
	s.Configure(config)
	s.MustRun("reload", "--force", "--config", s.ConfigFile)
	// Caddy closes the old listeners after it answers, which resets a connection
	// that has just reached one.
	Eventually(s.t, "the old listeners to close", s.listensOnce)
}

// listensOnce reports whether no port has two listeners. Without /proc it cannot tell, and says yes.
func (s *Server) listensOnce() bool {
	sockets, _ := os.ReadFile("/proc/net/tcp")
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, port := range s.ports {
		if bytes.Count(sockets, fmt.Appendf(nil, ":%04X 00000000:0000 0A ", port)) > 1 {
			return false
		}
	}
	return true
}

// Stop ends the server as a service manager does, and waits for it.
func (s *Server) Stop() { s.signal(syscall.SIGTERM) }

// Kill ends the server as kill -9 does.
func (s *Server) Kill() { s.signal(syscall.SIGKILL) }

// PID is the running server's process id.
func (s *Server) PID() int { return s.process.Process.Pid }

func (s *Server) signal(signal syscall.Signal) {
	if process := s.process; process != nil {
		s.process = nil
		defer process.Process.Kill() //nolint:errcheck // for one that outlasts the wait
		_ = process.Process.Signal(signal)
		Receive(s.t, "safe4 to end", s.exited)
	}
}

// Log is all that the server has printed, across restarts.
func (s *Server) Log() string {
	log, err := os.ReadFile(filepath.Join(s.Dir, logFile))
	Must(s.t, err)
	return string(log)
}

var crash = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |panic serving|a transaction panicked`)

func (s *Server) finish() {
	s.Kill()
	log := s.Log()
	if at := crash.FindStringIndex(log); at != nil {
		s.t.Errorf("safe4 crashed or raced:\n%.12000s", log[at[0]:])
	} else if s.t.Failed() {
		s.t.Logf("the end of safe4's log:\n%s", log[max(0, len(log)-3000):])
	}
	for _, claim := range s.claims {
		_ = claim.Close()
	}
	_ = os.RemoveAll(s.Dir)
}

// Result is what a command printed, and its exit code.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command is a safe4 command that has not started, in the server's folder and
// with its console's address and operator token. It ends with the test.
func (s *Server) Command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	s.t.Cleanup(cancel)
	return s.command(ctx, args...)
}

func (s *Server) command(ctx context.Context, args ...string) *exec.Cmd {
	self, err := os.Executable()
	Must(s.t, err)
	command := exec.CommandContext(ctx, self, args...)
	command.Dir, command.Env = s.Dir, append([]string(nil), s.env...)
	return command
}

// Run runs a safe4 command to its end.
func (s *Server) Run(args ...string) Result {
	s.t.Helper()
	return s.Finish(s.Command(args...))
}

// Finish runs a Command, perhaps with its input or environment changed, to its end.
func (s *Server) Finish(command *exec.Cmd) Result {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || crash.Match(stderr.Bytes()) {
		s.t.Errorf("%s: %v\n%s", strings.Join(command.Args[1:], " "), err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// MustRun returns the standard output of a command that must succeed.
func (s *Server) MustRun(args ...string) string {
	s.t.Helper()
	result := s.Run(args...)
	if result.Code != 0 {
		s.t.Fatalf("safe4 %s exited with %d:\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
