package caddymodule_test

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func expectFailure(t testing.TB, result s4.Result, causes ...string) {
	t.Helper()
	expectEqual(t, "exit code", result.Code, 1)
	expectText(t, result.Stderr, causes...)
}

func TestAuditCommandsRunningAndStopped(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	server := r.server
	r.Buy(r.url).Expect(200, matched)
	server.Restart()
	r.Buy(r.seller.Sell("/card", "=HYPERLINK(1) gift \x1b[2J card", "0.25")).Expect(403, "PURCHASE_PURPOSE_MISMATCH")

	export := server.MustRun("audit", "export")
	var signed struct{ Checkpoint, Key string }
	s4.Must(t, json.Unmarshal([]byte(server.MustRun("audit", "checkpoint", "--json")), &signed))
	expectText(t, server.MustRun("audit", "verify"), "3 entries")
	expectFailure(t, server.Run("audit", "verify", "--data", server.Data), "in use", "leave out --data")

	server.Stop()
	expectFailure(t, server.Run("audit", "verify"), "is safe4 running")
	expectFailure(t, server.Run("audit", "verify", "--data", server.Dir), "holds no safe4 store")
	expectEqual(t, "the export when stopped", server.MustRun("audit", "export", "--data", server.Data), export)
	expectEqual(t, "the checkpoint when stopped", server.MustRun("audit", "checkpoint", "--data", server.Data), signed.Checkpoint)
	expectText(t, server.MustRun("audit", "verify", "--data", server.Data, "--json"), `"entries":3`, `"ok":true`)

	rows, err := csv.NewReader(strings.NewReader(server.MustRun("audit", "export", "--data", server.Data, "--format", "csv"))).ReadAll()
	s4.Must(t, err)
	expectEqual(t, "rows", len(rows), 4)
	expectText(t, strings.Join(rows[3], "|"), "|DENY|", "|0.25|", "|'=HYPERLINK(1) gift  [2J card|")

	checkpoint := server.WriteFile("checkpoint.txt", signed.Checkpoint)
	verify := func(export string, flags ...string) s4.Result {
		return server.Run(append([]string{"audit", "verify", server.WriteFile("export.jsonl", export)}, flags...)...)
	}
	expectText(t, verify("\ufeff"+strings.ReplaceAll(export, "\n", "\r\n\r\n"), "--checkpoint", checkpoint, "--key", signed.Key).Stdout, "3 entries")
	expectFailure(t, verify(strings.Replace(export, `"settled"`, `"unconfirmed"`, 1)), "entry 2")
	expectFailure(t, verify(strings.Join(strings.SplitAfter(export, "\n")[:2], ""), "--checkpoint", checkpoint), "entry 3", "cut")

	if python, err := exec.LookPath("python3"); err == nil || os.Getenv("CI") == "true" {
		_, script, _ := strings.Cut(readFile(t, "..", "docs", "audit.md"), "```python\n")
		script, _, _ = strings.Cut(script, "```")
		outsider := exec.Command(python, "-c", script)
		outsider.Stdin = strings.NewReader(export)
		expectText(t, signed.Checkpoint, strings.ReplaceAll(server.Finish(outsider).Stdout+"safe4+", " ", "\n"), "\n3\n")
		expectEqual(t, "the documented verifier's exit code", outsider.ProcessState.ExitCode(), 0)
	}
}

func TestServerRefusesAStoreThatLostItsSpending(t *testing.T) {
	r := oneWay(t, s4.Config{}, s4.Egress)
	r.Buy(r.url).Expect(200, matched)
	r.server.Stop()
	s4.Must(t, os.RemoveAll(filepath.Join(r.server.Data, "store")))
	expectText(t, fmt.Sprint(r.server.TryStart()), "the tail was cut", "move that file away")
	s4.Must(t, os.Remove(filepath.Join(r.server.Data, "checkpoint")))
	r.server.Restart()
}

func TestEnvPutsCurlBehindTheFirewall(t *testing.T) {
	t.Parallel()
	curl, shell, seller := s4.NeedTool(t, "curl"), s4.NeedTool(t, "sh"), s4.NewTLSSeller(t)
	const awkward = `a'b"$(c)@d:/%41#`
	config := s4.Config{Safe4: s4.Block("agent awkward", "token {file.token.txt}", s4.Block("task t", "text "+s4.TaskText))}
	server := s4.New(t, config.String(), s4.WithFile("token.txt", "\ufeff"+awkward+"\r\n"))
	expectFailure(t, server.Run("env", "awkward"), "start it first")
	server.Restart()
	expectFailure(t, server.Run("env", "nobody"), "awkward, researcher")

	settings := server.MustRun("env", "awkward")
	card := seller.Sell("/card", s4.OffTask, "0.25")
	for _, version := range []string{"1.1", "2"} {
		command := exec.Command(shell, "-c", `eval "$1"; echo "$SAFE4_TOKEN"; "$2" -q -sS -i --http$3 "$4"`, "sh", settings, curl, version, card)
		command.Env = []string{"NO_PROXY=127.0.0.1"} // inherited, it would go round the firewall
		result := server.Finish(command)
		expectText(t, result.Stdout+result.Stderr, awkward+"\n", "HTTP/"+version+" 403", "PURCHASE_PURPOSE_MISMATCH")
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	server := s4.New(t, "")
	expectText(t, server.MustRun("demo"), matched, "PURCHASE_PURPOSE_MISMATCH", "PAYEE_CHANGED", "AGENT_TRANSACTION_CAP_EXCEEDED",
		"reached the seller: 1.", "The audit chain is verified")
	if _, err := os.Stat(server.Data); err == nil {
		t.Error("the demo made the user's data folder")
	}
}
