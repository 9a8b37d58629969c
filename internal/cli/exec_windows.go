package cli

import "os"

var passedSignals = []os.Signal{os.Interrupt}

// inForeground is always true: a console's Ctrl-C reaches all its processes.
func inForeground() bool { return true }
