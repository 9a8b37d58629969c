package proxy

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/safe4-proxy/safe4/decision"
)

const (
	tlsHandshakeByte = 0x16
	// idleTunnelTime is how long a tunnel may stay open with no request in it.
	idleTunnelTime = 5 * time.Minute
)

// connect opens a tunnel and returns when it closes. After an error, nothing
// has been written to w.
func (e *Egress) connect(w http.ResponseWriter, r *http.Request, to destination) error {
	to.opens = false
	if e.TunnelHosts.Has(to.host) {
		if !e.admitsStreams(to.credentials) {
			return decision.Refuse(decision.TaskExpired, "The task has ended.")
		}
		return e.splice(w, r, to)
	}
	if err := e.Upstream.checkLiteral(to.host); err != nil {
		return err
	}
	client, err := accept(innermost(w))
	if err != nil {
		return err
	}
	defer client.Close()
	// The first byte tells TLS from plain HTTP, whatever the port.
	_ = client.SetReadDeadline(time.Now().Add(idleTunnelTime))
	if client.peek() {
		client.to, client.certificates = to, e.Certificates
		e.Tunnels.serve(client)
	}
	return nil
}

// splice joins the agent to a host that passes without inspection.
func (e *Egress) splice(w http.ResponseWriter, r *http.Request, to destination) error {
	server, err := e.Upstream.dial(r.Context(), to.host)
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := accept(w)
	if err != nil {
		return err
	}
	end := func() { _, _ = client.Close(), server.Close() }
	defer end()
	defer e.Tunnels.watch(&stream{to: to, end: end, opaque: true})()

	var copying sync.WaitGroup
	relay := func(dst net.Conn, src io.Reader) {
		_, err := io.Copy(dst, src)
		// Passing on a half close lets the other direction finish.
		if half, ok := dst.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			end()
		}
	}
	copying.Go(func() { relay(server, io.MultiReader(bytes.NewReader(client.early), client.Conn)) })
	relay(client.Conn, server)
	copying.Wait()
	return nil
}

// innermost strips a writer of its wrappers. An access log's counts the bytes of
// a connection without a lock, and here other goroutines will use that.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return innermost(wrapper.Unwrap())
	}
	return w
}

func accept(w http.ResponseWriter) (*tunnelConn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	// A client that has gone shows at the first read.
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	return &tunnelConn{Conn: conn, early: bytes.Clone(early), closed: make(chan struct{})}, nil
}

// tunnelConn is the agent's end of a tunnel.
type tunnelConn struct {
	net.Conn
	// early holds bytes that were read before their time.
	early        []byte
	to           destination
	certificates *Certificates
	closeOnce    sync.Once
	closed       chan struct{}
}

// peek waits for the first byte, and reports whether one came.
func (c *tunnelConn) peek() bool {
	if len(c.early) == 0 {
		first := make([]byte, 4<<10)
		n, _ := c.Conn.Read(first)
		c.early = first[:n]
	}
	return len(c.early) > 0
}

func (c *tunnelConn) Read(into []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(into)
	}
	n := copy(into, c.early)
	c.early = c.early[n:]
	return n, nil
}

func (c *tunnelConn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// interception answers a handshake with a certificate for the CONNECT's host,
// whatever name the handshake asks for.
var interception = &tls.Config{
	MinVersion: tls.VersionTLS12,
	NextProtos: []string{"h2", "http/1.1"},
	GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		tunnel := tunnelOf(hello.Conn)
		host, _, _ := net.SplitHostPort(tunnel.to.host)
		return tunnel.certificates.leaf(host)
	},
}

func tunnelOf(conn net.Conn) *tunnelConn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	tunnel, _ := conn.(*tunnelConn)
	return tunnel
}
