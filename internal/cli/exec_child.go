package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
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
