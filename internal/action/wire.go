package action

import (
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/safe4-proxy/safe4/internal/proxy"
)

// wire lies under the inspector, and notes what really left and what came back.
type wire struct {
	transport http.RoundTripper
	// sent is set once a connection was ready, since from then on bytes may have left.
	sent atomic.Bool
	// response and err are the target's last, before the inspector saw them.
	response *http.Response
	err      error
}

func (w *wire) RoundTrip(out *http.Request) (*http.Response, error) {
	sentBefore := w.sent.Load()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { w.sent.Store(true) }}
	out = out.WithContext(httptrace.WithClientTrace(out.Context(), trace))
	proxy.ForbidReplay(out)
	if w.response, w.err = w.transport.RoundTrip(out); w.err != nil && declined(w.err) {
		w.sent.Store(sentBefore)
	}
	return w.response, w.err
}

// declined reports whether an HTTP/2 server has said that it did not take the
// request (RFC 9113, section 8.7), as a busy one does. Go tells that only in words.
func declined(err error) bool {
	text := err.Error()
	return strings.HasPrefix(text, "http2: Transport: cannot retry err [") &&
		(strings.Contains(text, "REFUSED_STREAM") || strings.Contains(text, "graceful shutdown GOAWAY"))
}
