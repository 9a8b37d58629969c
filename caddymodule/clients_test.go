package caddymodule_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/safe4-proxy/safe4/internal/doctor"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

// The Python with httpx is the one that `.ci/run packages` makes.
const pythonWithHTTPX = "../interop/python/.venv/bin/python3"

// Each of these prints what its user's own start-up file has set, and then a status for each URL.
const (
	fetchProgram = `(async () => {
		console.log(globalThis.own);
		for (const url of process.argv.slice(1)) console.log((await fetch(url)).status);
	})()`
	httpxProgram = `import asyncio, builtins, sys, httpx
async def main():
    print(builtins.own)
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport()) as client:
        for url in sys.argv[1:]:
            print((await client.get(url)).status_code)
asyncio.run(main())`
	blockingHTTPXProgram = `import builtins, sys, httpx
print(builtins.own)
with httpx.Client(transport=httpx.HTTPTransport(retries=1)) as client:
    for url in sys.argv[1:]:
        print(client.get(url).status_code)`
)

func TestEnvPutsClientsThatIgnoreTheProxyBehindIt(t *testing.T) {
	t.Parallel()
	python, err := filepath.Abs(pythonWithHTTPX)
	s4.Must(t, err)
	shell := s4.NeedTool(t, "sh")
	server := s4.Start(t, s4.Config{Safe4: "data \"my data\""}.String(),
		s4.WithFile("own/start.cjs", `globalThis.own = "kept"`), s4.WithFile("own/sitecustomize.py", `import builtins; builtins.own = "kept"`),
		s4.WithEnv("NODE_OPTIONS=--require ./own/start.cjs", "PYTHONPATH=own"))
	settings := server.MustRun("env", s4.AgentName, "--data", "my data")
	cards := []string{s4.NewTLSSeller(t).Sell("/card", s4.OffTask, "0.25"), s4.NewSeller(t).Sell("/card", s4.OffTask, "0.25")}
	for name, program := range map[string][]string{
		"fetch": {"node", "-e", fetchProgram}, "httpx": {python, "-c", httpxProgram}, "blocking httpx": {python, "-c", blockingHTTPXProgram},
	} {
		t.Run(name, func(t *testing.T) {
			program[0] = s4.NeedTool(t, program[0])
			// The seller's own answer is a 402.
			for change, want := range map[string]string{"": "kept\n403\n403\n", "NO_PROXY=127.0.0.1 no_proxy=127.0.0.1": "kept\n402\n402\n"} {
				command := exec.Command(shell, append([]string{"-c", settings + change + ` "$@"`, "sh"}, append(program, cards...)...)...)
				command.Dir, command.Env = server.Dir, []string{}
				result := server.Finish(command)
				expectEqual(t, "with "+change+result.Stderr, result.Stdout, want)
			}
		})
	}
}

func TestEnvWarnsAShellThatCannotReadTheHooks(t *testing.T) {
	t.Parallel()
	server := s4.Start(t, s4.Config{}.String())
	settings := server.MustRun("env", s4.AgentName)
	s4.Must(t, os.RemoveAll(filepath.Join(server.Data, "hooks")))
	command := exec.Command(s4.NeedTool(t, "sh"), "-c", settings+`echo "$SAFE4_TOKEN [$NODE_OPTIONS]"`)
	command.Env = []string{}
	result := server.Finish(command)
	expectEqual(t, "output", result.Stdout, s4.AgentToken+" []\n")
	expectText(t, result.Stderr, "--files")

	expectText(t, server.MustRun("env", s4.AgentName, "--files", "for/all"), filepath.Join(server.Dir, "for/all/hooks"), filepath.Join(server.Dir, "for/all/ca-bundle.pem"))
}

func TestDoctorFindsWaysRoundTheFirewall(t *testing.T) {
	t.Parallel()
	python, err := filepath.Abs(s4.NeedTool(t, pythonWithHTTPX))
	s4.Must(t, err)
	server := s4.Start(t, s4.Config{}.String(), s4.WithEnv("PATH="+filepath.Dir(python)))
	var shell map[string]string
	s4.Must(t, json.Unmarshal([]byte(server.MustRun("env", s4.AgentName, "--json")), &shell))
	for hooks, want := range map[string]doctor.Status{shell["PYTHONPATH"]: doctor.OK, "": doctor.Fail} {
		command := server.Command("doctor", "--json")
		command.Env = append(command.Env, "HTTPS_PROXY="+shell["HTTPS_PROXY"], "PYTHONPATH="+hooks)
		expectText(t, server.Finish(command).Stdout, `"check":"python","status":"`+string(want)+`"`, "inherit the operator's SAFE4_OPERATOR_TOKEN")
	}
}
