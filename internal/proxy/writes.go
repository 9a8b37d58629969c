package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
)

// largestWrite bounds the memory that sending one body takes.
const largestWrite = 256 << 10

// WriteInBulk has a transport send a large body over plain TCP in a few writes. By
// itself it makes a new buffer for each body, and a system call for every 32 KiB.
func WriteInBulk(transport *http.Transport) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if plain, ok := conn.(*net.TCPConn); ok {
			return bulkConn{plain}, err
		}
		return conn, err
	}
}

type bulkConn struct{ *net.TCPConn }

// ReadFrom is how the transport sends a body of known length.
func (c bulkConn) ReadFrom(source io.Reader) (int64, error) {
	body, ok := source.(*io.LimitedReader)
	if !ok || body.N < smallestLoan {
		return c.TCPConn.ReadFrom(source)
	}
	buffer, borrowed := borrow(int(min(body.N, largestWrite)))
	defer borrowed.giveBack()
	return io.CopyBuffer(struct{ io.Writer }{c}, body, buffer[:cap(buffer)])
}
