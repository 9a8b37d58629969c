//go:build unix

package cli_test

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/safe4-proxy/safe4/internal/console"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestAnUnsetVariableInAFlagStopsTheCommand(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	checkpoint := server.WriteFile("checkpoint", server.MustRun("audit", "checkpoint"))
	for _, args := range [][]string{
		{"audit", "verify", "--checkpoint", checkpoint, "--key"}, {"audit", "verify", "--data"}, {"replay", "--config"},
		{"backup", "file", "--data"}, {"exec", "--task", "x", "--budget", "1", "--config"}, {"spend", "--agent"},
	} {
		if result := server.Run(append(args, "")...); result.Code == 0 || !strings.Contains(result.Stderr, args[len(args)-1]+" is empty") {
			t.Errorf("%q: %+v", args, result)
		}
	}
	expectAll(t, server.Run("audit", "verify", checkpoint, "--data", server.Data).Stderr, "not both")
}

func TestARedirectCannotPassForAFreeze(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	for status, freezes := range map[int]bool{http.StatusMovedPermanently: false, http.StatusPermanentRedirect: true} {
		front := httptest.NewServer(http.RedirectHandler(server.URL("console")+"/v1/freeze", status))
		t.Cleanup(front.Close)
		command := server.Command("freeze")
		command.Env = append(command.Env, "SAFE4_CONSOLE_URL="+front.URL)
		if result := server.Finish(command); (result.Code == 0) != freezes {
			t.Errorf("after a %d: %+v", status, result)
		}
	}
}

func TestSettingsAndInputFromWindowsAreRead(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{API: true}.String())
	var signed console.Checkpoint
	server.Console(t, http.MethodGet, "/v1/audit/checkpoint", "").JSON(&signed)
	verify := server.Command("audit", "verify", "--checkpoint", server.WriteFile("checkpoint", signed.Checkpoint), "--key", signed.Key+"\r")
	verify.Env = append(verify.Env, "SAFE4_CONSOLE_URL="+server.URL("console")+"\r")
	expectAll(t, server.Finish(verify).Stdout, "OK")

	tools := server.Command("mcp")
	tools.Env = append(tools.Env, "SAFE4_URL="+server.URL("api")+"\r")
	input, err := tools.StdinPipe()
	s4.Must(t, err)
	output, err := tools.StdoutPipe()
	s4.Must(t, errors.Join(err, tools.Start()))
	fmt.Fprint(input, "\ufeff\r\n"+`{"jsonrpc":"2.0","id":7,"method":"ping"}`+"\r\n")
	answer, _ := bufio.NewReader(output).ReadString('\n')
	expectAll(t, answer, `"id":7,"result"`)
	s4.Must(t, errors.Join(input.Close(), tools.Wait()))
}

func TestABackupReplacesNoPipe(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	pipe := filepath.Join(server.Dir, "pipe")
	s4.Must(t, syscall.Mkfifo(pipe, 0o600))
	expectAll(t, server.Run("backup", pipe).Stderr, "not a plain file")
}
