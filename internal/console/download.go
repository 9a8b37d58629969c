package console

import (
	"bufio"
	"net/http"
	"path"
)

var contentTypes = map[string]string{
	".jsonl": "application/jsonl", ".gz": "application/gzip", ".csv": "text/csv; charset=utf-8", ".txt": "text/plain; charset=utf-8",
}

// download streams a file.
func download(w http.ResponseWriter, name string, write func(*bufio.Writer) error) error {
	w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	w.Header().Set("Content-Disposition", `attachment; filename="safe4-`+name+`"`)
	body := &startedWriter{ResponseWriter: w}
	out := bufio.NewWriterSize(body, 64<<10)
	err := write(out)
	if err != nil && !body.started {
		w.Header().Del("Content-Disposition")
		return err
	} else if err != nil || out.Flush() != nil {
		// A clean end would pass for the whole file.
		panic(http.ErrAbortHandler)
	}
	return nil
}

type startedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *startedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(data)
}
