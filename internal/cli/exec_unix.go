//go:build unix

package cli

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

var passedSignals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// inForeground reports whether this process's group gets the terminal's Ctrl-C.
func inForeground() bool {
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// dropTypedAhead discards the whole lines that wait at the terminal.
func dropTypedAhead() {
	for line := make([]byte, 4096); ; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, 0)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if ready <= 0 {
			return
		} else if _, err := os.Stdin.Read(line); err != nil {
			return
		}
	}
}
