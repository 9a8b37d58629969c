package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/safe4-proxy/safe4/internal/datadir"
)

// The statuses that shells give.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusBySignal  = 128
)

// runChild runs a command to its end, passes signals on, and returns its exit status.
func runChild(command, environment []string) (status int, err error) {
	child := exec.Command(command[0], command[1:]...) //nolint:gosec // running it is the point
	child.Stdin, child.Stdout, child.Stderr, child.Env = os.Stdin, os.Stdout, os.Stderr, environment
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, passedSignals...)
	defer signal.Stop(signals)
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return statusNotFound, err
	} else if err != nil {
		return statusCannotRun, err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// A terminal sends these to the child too, and many programs take a second as "now".
			if fromKeyboard := received == os.Interrupt || received == syscall.SIGQUIT; !fromKeyboard || !inForeground() {
				_ = child.Process.Signal(received) // it may just have ended
			}
		case err := <-ended:
			if child.ProcessState == nil {
				return statusCannotRun, err
			} else if wait, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
				return statusBySignal + int(wait.Signal()), nil
			}
			return child.ProcessState.ExitCode(), nil
		}
	}
}

// childEnvironment is the inherited one without any secret of the operator's
// side, under whatever name, and with the agent's settings.
func childEnvironment(inherited, secretNames, configured []string, settings []datadir.Variable) (environment []string) {
	secretNames = append(secretNames, "SAFE4_OPERATOR_TOKEN")
	var secrets []string
	for _, variable := range inherited {
		const shortest = 8 // a shorter value could be part of anything
		if name, value, _ := strings.Cut(variable, "="); slices.Contains(secretNames, name) && len(value) >= shortest {
			secrets = append(secrets, value)
		}
	}
	// What the rest of a Caddyfile reads may be secret too, as a key in header_up is.
	configured = slices.DeleteFunc(configured, func(name string) bool {
		return slices.Contains([]string{"HOME", "PATH", "PWD", "TMPDIR", "USER"}, name) || strings.HasPrefix(name, "XDG_")
	})
	// ALL_PROXY could take some clients round the firewall.
	dropped := slices.Concat(secretNames, configured, []string{"SAFE4_CONSOLE_URL", "CADDY_ADMIN", "ALL_PROXY", "all_proxy"})
	for _, variable := range inherited {
		name, value, _ := strings.Cut(variable, "=")
		if !slices.Contains(dropped, name) && !slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(value, secret) }) {
			environment = append(environment, variable)
		}
	}
	for _, variable := range settings {
		environment = append(environment, variable.Name+"="+variable.Value) // of two, the later counts
	}
	return environment
}
