package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

var passedSignals = []os.Signal{os.Interrupt}

// inForeground is always true: a console's Ctrl-C reaches all its processes.
func inForeground() bool { return true }

// dropTypedAhead discards the keys that wait at the console.
func dropTypedAhead() { _ = windows.FlushConsoleInputBuffer(windows.Handle(os.Stdin.Fd())) }
