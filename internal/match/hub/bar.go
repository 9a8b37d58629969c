package hub

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// bar shows the progress of a download: redrawn in place on a terminal, and as
// a few lines anywhere else, where it ends up in a log.
type bar struct {
	out           io.Writer
	file          File
	onData        func()
	redraw        bool
	done, percent int64
}

func newBar(out io.Writer, file File, onData func()) *bar {
	if out == nil {
		out = io.Discard
	}
	device, isFile := out.(*os.File)
	redraw := isFile && term.IsTerminal(int(device.Fd()))
	return &bar{out: out, file: file, onData: onData, redraw: redraw}
}

func (b *bar) Write(data []byte) (int, error) {
	const width, logStep, megabyte = 25, 25, 1e6
	b.onData()
	b.done = min(b.done+int64(len(data)), b.file.Bytes)
	percent, end := 100*b.done/b.file.Bytes, "\r"
	if !b.redraw {
		percent, end = percent/logStep*logStep, "\n"
	}
	if percent > b.percent {
		b.percent = percent
		filled := strings.Repeat("=", int(percent*width/100))
		_, _ = fmt.Fprintf(b.out, "%-17s [%-*s] %3d%% of %.1f MB%s", b.file.Name, width, filled, percent, float64(b.file.Bytes)/megabyte, end)
	}
	return len(data), nil
}

func (b *bar) finish() {
	if b.redraw {
		_, _ = fmt.Fprintln(b.out)
	}
}
