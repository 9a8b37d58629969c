//go:build unix

package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
)

func execArgs(flags string, command ...string) []string {
	args := append([]string{"exec", "--task", s4.TaskText, "--budget", "$0.60"}, strings.Fields(flags)...)
	return append(append(args, "--"), command...)
}

// alone is a safe4 command with no running server to ask.
func alone(server *s4.Server, args ...string) *exec.Cmd {
	command := server.Command(args...)
	command.Env = append(command.Env, "SAFE4_OPERATOR_TOKEN=")
	return command
}

func TestExecWithAndWithoutAServer(t *testing.T) {
	t.Parallel()
	seller := s4.NewTLSSeller(t)
	prices, card := seller.Sell("/prices", s4.OnTask, "0.25"), seller.Sell("/card", s4.OffTask+"\x1b[2J", "0.25")
	agent := agentCommand(prices, card, prices, prices)
	running := s4.Start(t, s4.Config{}.String())
	stopped := s4.New(t, "")
	for name, result := range map[string]s4.Result{
		"with":    running.Run(execArgs("", agent...)...),
		"without": stopped.Finish(alone(stopped, execArgs("--model off --allow-private 127.0.0.1", agent...)...)),
	} {
		if result.Code != 0 || result.Stdout != "200\n403\n200\n403\n" || strings.Contains(result.Stderr, "\x1b") {
			t.Errorf("%s a server: %+v", name, result)
		}
		expectAll(t, result.Stderr, "spent $0.50 of $0.60. Bought 2, refused 2", "2× bought $0.25", "PURCHASE_PURPOSE_MISMATCH", "TASK_BUDGET_EXCEEDED")
	}
	if got := len(seller.Received()); got != 4 {
		t.Errorf("the seller has %d payments", got)
	}
}

func TestExecDailyCapsSpanRuns(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.New(t, s4.Config{Limits: "daily 0.30"}.String())
	args := execArgs("--config "+server.ConfigFile, agentCommand(seller.Sell("/prices", s4.OnTask, "0.25"))...)
	expectAll(t, server.Run(args...).Stderr, "Bought 1")
	expectAll(t, server.Run(args...).Stderr, "AGENT_DAILY_CAP_EXCEEDED")
}

func TestExecKeepsSecretsFromTheChildAndEndsItsToken(t *testing.T) {
	t.Parallel()
	config := s4.Config{Safe4: s4.Block("service api.example.com", `header Authorization "Bearer {env.API_KEY}"`, "header X-Other {$OTHER_KEY}", "header X-Part key={$PART_KEY};v=1")}.String()
	server := s4.Start(t, config, s4.WithEnv("API_KEY=secret-api-key", "OTHER_KEY=secret-other-key", "PART_KEY=secret-part-of-a-value", "COPY=key=secret-api-key", "KEPT=for-the-agent"))
	for _, flags := range []string{"", "--config " + server.ConfigFile + " --data own"} {
		result := server.Run(execArgs(flags, "env")...)
		expectAll(t, result.Stdout, "KEPT=for-the-agent", "HTTPS_PROXY=http://"+s4.AgentName+":s4_")
		if strings.Contains(result.Stdout, "secret-") || strings.Contains(result.Stdout, s4.OperatorToken) || strings.Contains(result.Stdout, "SAFE4_OPERATOR_TOKEN") {
			t.Errorf("with %q the child got:\n%s", flags, result.Stdout)
		}
	}
	token := strings.TrimSpace(server.Run(execArgs("", "printenv", "SAFE4_TOKEN")...).Stdout)
	server.Agent(t, s4.Egress, token).Get(s4.NewSeller(t).URL).Expect(http.StatusProxyAuthRequired, "PROXY_AUTHENTICATION_REQUIRED")
}

func TestExecKeepsTheDatabaseAndTheRestOfTheCaddyfileFromTheChild(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(postgrestest.Database(t))
	s4.Must(t, err)
	password, given := database.User.Password()
	if database.User = url.User(database.User.Username()); !given {
		password = "unasked-password"
	}
	server := s4.New(t, s4.Config{
		Safe4:  "store postgres " + database.String() + "\ndata {$HOME}/own\nrpc base http://127.0.0.1:{{node}}/v2/{$NODE_KEY}",
		Seller: s4.NewSeller(t), ReverseProxy: "header_up X-Key {env.SELLER_KEY}",
	}.String(), s4.WithEnv("PGPASSWORD="+password, "NODE_KEY=node-key", "SELLER_KEY=seller-key"))
	environment := server.MustRun(execArgs("--config "+server.ConfigFile, "env")...)
	expectAll(t, environment, "HOME="+server.Dir+"\n")
	for _, name := range []string{"PGPASSWORD", "NODE_KEY", "SELLER_KEY"} {
		if strings.Contains(environment, name) {
			t.Errorf("the child got %s", name)
		}
	}
}

func TestExecPassesOnSignalsAndTheStatus(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	for script, want := range map[string]int{"exit 7": 7, "kill -KILL $$": 137} {
		if result := server.Run(execArgs("", "sh", "-c", script)...); result.Code != want {
			t.Errorf("%s: %+v", script, result)
		}
	}
	if result := server.Run(execArgs("", "no-such-program")...); result.Code != 127 || !strings.Contains(result.Stderr, "no-such-program") {
		t.Errorf("%+v", result)
	}
	command := server.Command(execArgs("", "sh", "-c", `trap "exit 42" TERM; echo ready; for i in $(seq 1200); do sleep 0.1; done`)...)
	command.Stdout, command.Stderr = nil, nil
	output, err := command.StdoutPipe()
	s4.Must(t, err)
	s4.Must(t, command.Start())
	_, err = bufio.NewReader(output).ReadString('\n')
	s4.Must(t, err)
	s4.Must(t, command.Process.Signal(syscall.SIGTERM))
	if _ = command.Wait(); command.ProcessState.ExitCode() != 42 {
		t.Errorf("it ended with %s", command.ProcessState)
	}
}

func TestExecNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	for want, command := range map[string]*exec.Cmd{
		"--task":           server.Command("exec", "--", "true"),
		"ambiguous":        server.Command("exec", "--task", "x", "--budget", "1,000", "--", "true"),
		"name the command": server.Command(execArgs("")...),
		"no agent":         server.Command(execArgs("--agent nobody", "true")...),
		"--data is for":    server.Command(execArgs("--data own", "true")...),
		"another safe4":    alone(server, execArgs("--model off", "true")...),
	} {
		if result := server.Finish(command); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want %q: %+v", want, result)
		}
	}
}

func TestExecAsksAtATerminalWhileTheChallengeWaits(t *testing.T) {
	t.Parallel()
	seller := s4.NewSeller(t)
	server := s4.Start(t, s4.Config{Limits: "approve_above 0.10"}.String())
	command := server.Command(execArgs("", agentCommand(seller.Sell("/prices", s4.OnTask, "0.25"), seller.Sell("/pricing", s4.OnTask, "0.20"))...)...)
	command.Stdout, command.Stderr = nil, nil
	terminal, err := pty.Start(command)
	s4.Must(t, err)
	defer terminal.Close()
	fmt.Fprint(terminal, "y\ny\n") // typed before any question, so it answers none
	var shown strings.Builder
	screen := bufio.NewReader(io.TeeReader(terminal, &shown))
	for _, answer := range []string{"y", ""} {
		for text := ""; !strings.HasSuffix(text, "rest of the task:"); {
			if text, err = screen.ReadString(':'); err != nil {
				t.Fatalf("%v after:\n%s", err, &shown)
			}
		}
		fmt.Fprintln(terminal, answer)
	}
	_, _ = io.Copy(io.Discard, screen) // a terminal ends with an error
	s4.Must(t, command.Wait())
	expectAll(t, shown.String(), "$0.25 to "+seller.PayTo, "200\r\n", "403\r\n", "spent $0.25")
	if len(seller.Received()) != 1 {
		t.Errorf("the seller has %d payments", len(seller.Received()))
	}
}

func agentCommand(urls ...string) []string {
	return append([]string{os.Args[0], agentArgument}, urls...)
}
