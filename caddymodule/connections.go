package caddymodule

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/safe4-proxy/safe4/internal/reply"
)

// maxConnections bounds the connections and tunnels at one address.
var maxConnections int64 = 10_000

// openAt holds the count for each address, since tunnels outlive a reload.
var openAt sync.Map

// connections counts what is open at a server's address.
type connections struct{ open *atomic.Int64 }

// admittedKey holds whether a connection was within the limit when it came.
type admittedKey struct{}

func countConnections(server *caddyhttp.Server) connections {
	count, _ := openAt.LoadOrStore(strings.Join(server.Listen, " "), new(atomic.Int64))
	open := count.(*atomic.Int64)
	server.RegisterConnContext(func(ctx context.Context, conn net.Conn) context.Context {
		now := open.Add(1)
		if now > 2*maxConnections {
			_ = conn.Close() // even those that wait for a refusal are too many
		}
		return context.WithValue(ctx, admittedKey{}, now <= maxConnections)
	})
	server.RegisterConnState(func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
	})
	return connections{open}
}

// serve refuses a request on a connection that is past the limit.
func (c connections) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	// A request inside a tunnel has no such mark. Its CONNECT is what counts.
	admitted, marked := r.Context().Value(admittedKey{}).(bool)
	if marked && !admitted {
		w.Header().Set("Connection", "close")
		reply.Fail(w, reply.Errorf(http.StatusServiceUnavailable, "TOO_MANY_CONNECTIONS",
			"This port has its limit of %d connections open. Nothing was sent.", maxConnections))
		return
	}
	if marked && (r.Method == http.MethodConnect || r.Header["Upgrade"] != nil) {
		// The server stops counting a connection that its handler takes over.
		c.open.Add(1)
		defer c.open.Add(-1)
	}
	next.ServeHTTP(w, r)
}
