package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// MaxHeaderBytes leaves room for the largest payment beside ordinary headers.
const MaxHeaderBytes = 256 << 10

const (
	headerTime   = time.Minute
	recheckEvery = 250 * time.Millisecond
	// drainTime is how long requests in tunnels may take to end at shutdown.
	drainTime = 10 * time.Second
)

type tunnelKey struct{}

// Tunnels serves the HTTP inside the tunnels of one proxy address. It outlives
// a reload: tunnels stay open, and their next request meets the new policy.
type Tunnels struct {
	server   *http.Server
	listener *connListener
	current  atomic.Pointer[Egress]

	mu sync.Mutex
	// live holds each configuration that has started and not ended, oldest first.
	live    []*Egress
	streams map[*stream]struct{}
}

// stream is a connection whose bytes safe4 does not read: a tunnel that is not
// inspected, or a WebSocket.
type stream struct {
	to     destination
	opaque bool
	end    func()
}

// NewTunnels starts the server for tunnels.
func NewTunnels(logger *slog.Logger) *Tunnels {
	t := &Tunnels{listener: &connListener{conns: make(chan net.Conn), closed: make(chan struct{})}, streams: map[*stream]struct{}{}}
	t.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { t.current.Load().Entry.ServeHTTP(w, r) }),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, tunnelKey{}, &tunnelOf(conn).to)
		},
		MaxHeaderBytes:    MaxHeaderBytes,
		ReadHeaderTimeout: headerTime,
		IdleTimeout:       idleTunnelTime,
		ErrorLog:          log.New(panicLog{logger}, "", 0),
	}
	go func() { _ = t.server.Serve(t.listener) }() // it ends only by Close
	go func() {
		// A task can expire, or be revoked, while its streams are open.
		for {
			select {
			case <-time.After(recheckEvery):
				t.recheck()
			case <-t.listener.closed:
				return
			}
		}
	}()
	return t
}

// panicLog passes on a server's report of a panic, and drops its notes on clients.
type panicLog struct{ log *slog.Logger }

func (p panicLog) Write(note []byte) (int, error) {
	if bytes.Contains(note, []byte("panic serving")) {
		p.log.Error(string(note))
	}
	return len(note), nil
}

// Use puts a configuration in charge, until it is dropped or a newer one comes.
func (t *Tunnels) Use(e *Egress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live = append(t.live, e)
	t.current.Store(e)
}

// Drop ends a configuration, and the streams that the one now in charge would
// not have opened.
func (t *Tunnels) Drop(e *Egress) {
	t.mu.Lock()
	if t.live = slices.DeleteFunc(t.live, func(other *Egress) bool { return other == e }); len(t.live) > 0 {
		t.current.Store(t.live[len(t.live)-1])
	}
	t.mu.Unlock()
	t.recheck()
}

// recheck ends the streams that may no longer be open.
func (t *Tunnels) recheck() {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.current.Load()
	for s := range t.streams {
		if len(t.live) == 0 || !e.admitsStreams(s.to.credentials) || !e.allows(s.to.host) ||
			e.Upstream.checkLiteral(s.to.host) != nil || s.opaque && !e.TunnelHosts.Has(s.to.host) {
			s.end()
		}
	}
}

func (e *Egress) admitsStreams(given credentials) bool {
	agent := e.authenticate(given)
	return agent != nil && !agent.Rules.Task.Expired(e.Inspector.firewall.Time())
}

func (t *Tunnels) watch(s *stream) (forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[s] = struct{}{}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.streams, s)
	}
}

// serve reads requests from a tunnel until it closes.
func (t *Tunnels) serve(tunnel *tunnelConn) {
	var conn net.Conn = tunnel
	if tunnel.to.scheme = "http"; tunnel.early[0] == tlsHandshakeByte {
		tunnel.to.scheme, conn = "https", tls.Server(tunnel, interception)
	}
	select {
	case t.listener.conns <- conn:
		<-tunnel.closed
	case <-t.listener.closed:
	}
}

// Close lets requests under way finish, for a while, and closes every tunnel.
func (t *Tunnels) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	if t.server.Shutdown(ctx) == nil {
		return nil
	}
	return t.server.Close()
}

// connListener hands a server connections that are open already.
type connListener struct {
	conns     chan net.Conn
	closeOnce sync.Once
	closed    chan struct{}
}

func (l *connListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *connListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (*connListener) Addr() net.Addr { return &net.TCPAddr{} }
