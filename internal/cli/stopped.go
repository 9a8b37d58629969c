package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// inProcess calls routes with no server between.
func inProcess(routes http.Handler) consoleDoor {
	return func(ctx context.Context, method, path string, _ any) (io.ReadCloser, error) {
		request, err := http.NewRequestWithContext(ctx, method, path, http.NoBody)
		if err != nil {
			return nil, err
		}
		body, pipe := io.Pipe()
		answer := &pipedAnswer{PipeWriter: pipe, header: http.Header{}, status: make(chan int, 1)}
		go func() {
			defer func() {
				answer.WriteHeader(http.StatusOK)
				if cause := recover(); cause != nil { // as a route breaks off a download
					pipe.CloseWithError(fmt.Errorf("the store could not be read to its end (%v): `safe4 audit verify` checks it", cause))
				}
				_ = pipe.Close()
			}()
			routes.ServeHTTP(answer, request)
		}()
		return successBody(&http.Response{StatusCode: <-answer.status, Body: body}, "the store")
	}
}

// pipedAnswer streams a route's answer to its reader.
type pipedAnswer struct {
	*io.PipeWriter
	header  http.Header
	status  chan int
	started bool
}

func (a *pipedAnswer) Header() http.Header { return a.header }

func (a *pipedAnswer) WriteHeader(status int) {
	if !a.started {
		a.started = true
		a.status <- status
	}
}

func (a *pipedAnswer) Write(data []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	return a.PipeWriter.Write(data)
}
