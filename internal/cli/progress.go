package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// progressEvery is also how long a command runs before it shows any.
const progressEvery = 500 * time.Millisecond

// progress is one line on standard error, if that is a terminal.
type progress struct {
	done atomic.Int64
	stop func()
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// startProgress shows how long something has run and, with a total to ask for,
// how far it has come.
func startProgress(cmd *cobra.Command, what string, askTotal func() int64) *progress {
	p, out := &progress{stop: func() {}}, cmd.ErrOrStderr()
	if !isTerminal(out) {
		return p
	}
	stopping, stopped, began := make(chan struct{}), make(chan struct{}), time.Now()
	p.stop = func() { close(stopping); <-stopped }
	go func() {
		defer close(stopped)
		const clearLine = "\r\x1b[K"
		for total, shown := int64(0), false; ; shown = true {
			select {
			case <-stopping:
				if shown {
					_, _ = io.WriteString(out, clearLine)
				}
				return
			case <-time.After(progressEvery):
			}
			if !shown && askTotal != nil {
				total = askTotal()
			}
			_, _ = fmt.Fprintf(out, "%s%s: %s%s", clearLine, what, share(p.done.Load(), total), time.Since(began).Round(time.Second))
		}
	}()
	return p
}

// startOutputProgress is startProgress for a command that prints as it goes. On
// a terminal, what it prints is progress enough.
func startOutputProgress(cmd *cobra.Command, what string, askTotal func() int64) *progress {
	if isTerminal(cmd.OutOrStdout()) {
		return &progress{stop: func() {}}
	}
	return startProgress(cmd, what, askTotal)
}

func share(done, total int64) string {
	if done == 0 {
		return ""
	} else if total == 0 {
		return fmt.Sprintf("%d, ", done)
	}
	done = min(done, total)
	return fmt.Sprintf("%d of %d (%d%%), ", done, total, 100*done/total)
}

// Write counts lines.
func (p *progress) Write(data []byte) (int, error) {
	p.done.Add(int64(bytes.Count(data, []byte("\n"))))
	return len(data), nil
}

// counting counts the calls of a visitor.
func (p *progress) counting(visit func([]byte) error) func([]byte) error {
	return func(line []byte) error {
		p.done.Add(1)
		return visit(line)
	}
}
