package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Node returns the command line that runs a TypeScript file in interop/node.
func Node(t *testing.T, script string) []string {
	t.Helper()
	const loader = "node/node_modules/tsx/dist/loader.mjs"
	requireInstalled(t, loader)
	return []string{"node", "--import", source(loader), source("node/" + script)}
}

// Python returns the command line that runs a file in interop/python.
func Python(t *testing.T, script string) []string {
	t.Helper()
	const interpreter = "python/.venv/bin/python"
	requireInstalled(t, interpreter)
	return []string{source(interpreter), source("python/" + script)}
}

// Run runs a command line to its end and returns all that it printed.
func Run(argv []string) (string, error) {
	printed, err := isolated(argv).CombinedOutput()
	return string(printed), err
}

// isolated prepares a command that inherits none of the machine's proxy, CA or safe4 settings.
func isolated(argv []string, env ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...) //nolint:gosec // The tests choose the command.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, env...)
	return cmd
}

// output runs cmd and returns its standard output. An error includes all that it printed.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), err
}
