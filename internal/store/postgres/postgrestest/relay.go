package postgrestest

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// Fault is what a Relay does to the connections through it.
type Fault int32

// The faults. The two that lose a commit strike once.
const (
	None Fault = iota
	// LoseCommit cuts the connection before the marked request reaches the server.
	LoseCommit
	// LoseAnswer lets it through, and cuts the connection in place of its answer.
	LoseAnswer
	// Hang takes in bytes, and passes none on.
	Hang
)

// Relay stands between a client and its database, on loopback.
type Relay struct {
	// URL is the database's, by way of the relay.
	URL string
	// Requests counts what clients have sent. Each is about one round trip.
	Requests atomic.Int64
	fault    atomic.Int32
	mark     []byte
}

// NewRelay starts a relay. The marked request is the one that holds mark.
func NewRelay(t testing.TB, database, mark string) *Relay {
	t.Helper()
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	server := address.Host
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	relay := &Relay{URL: address.String(), mark: []byte(mark)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay.join(client, server)
		}
	}()
	return relay
}

// Set changes the fault.
func (r *Relay) Set(fault Fault) { r.fault.Store(int32(fault)) }

func (r *Relay) join(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var deaf atomic.Bool
	var answering sync.WaitGroup
	defer answering.Wait()
	defer server.Close()
	answering.Go(func() {
		defer client.Close()
		relay(server, client, func([]byte) (pass, more bool) { return !deaf.Load(), !deaf.Load() })
	})
	relay(client, server, func(request []byte) (pass, more bool) {
		r.Requests.Add(1)
		marked := len(r.mark) > 0 && bytes.Contains(request, r.mark)
		if marked && r.fault.CompareAndSwap(int32(LoseCommit), int32(None)) {
			return false, false
		}
		if marked && r.fault.CompareAndSwap(int32(LoseAnswer), int32(None)) {
			deaf.Store(true)
		}
		return r.fault.Load() != int32(Hang), true
	})
}

func relay(from io.Reader, to io.Writer, judge func([]byte) (pass, more bool)) {
	for buffer, more := make([]byte, 1<<20), true; more; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		var pass bool
		if pass, more = judge(buffer[:n]); pass {
			_, _ = to.Write(buffer[:n]) // a broken end shows at its next read
		}
	}
}
