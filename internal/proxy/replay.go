package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

var errConnectionLost = errors.New("the connection was lost after the request was sent")

// ForbidReplay stops Go's transport from sending a request again, as it does when
// a reused connection dies under one that looks idempotent. The request itself
// stays as it is: some servers refuse a GET that has been given a body.
func ForbidReplay(out *http.Request) {
	ctx, cancel := context.WithCancelCause(out.Context())
	var written atomic.Bool
	*out = *out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(string, []string) { written.Store(true) },
		GotConn: func(next httptrace.GotConnInfo) {
			if !written.Load() {
				return
			}
			cancel(errConnectionLost)
			// HTTP/2 looks at the context before it writes, and HTTP/1 does not.
			if secure, ok := next.Conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
				_ = next.Conn.Close()
			}
		},
	}))
}
