package x402

import (
	"bytes"
	"errors"
	"io"

	"github.com/safe4-proxy/safe4/x402/internal/bodyscan"
)

// MaxBodyBytes bounds a body that carries a payment. A body that carries none may be of any size.
const MaxBodyBytes = 4 << 20

// Guard passes a request body on as it arrives, in bounded memory. At a payment, or at a
// rail that is not allowed, Read fails with a refusal before anything cashable has been returned.
//
// It delays only the bytes of a JSON object that has not ended, or of unfinished base64, and
// those by less than a megabyte. So each message of a stream passes as soon as it is whole.
type Guard struct {
	source    io.Reader
	allowRail func(rail string) bool
	stream    *bodyscan.Stream
	piece     []byte
	sourceErr error
	refusal   error
}

// NewGuard guards a decompressed body. A nil allowRail allows none.
func NewGuard(body io.Reader, allowRail func(rail string) bool) *Guard {
	const pieceBytes = 32 << 10
	return &Guard{source: body, allowRail: allowRail, stream: bodyscan.NewStream(), piece: make([]byte, pieceBytes)}
}

// Read returns the bytes that are known to pay nothing.
func (g *Guard) Read(p []byte) (int, error) {
	for len(g.stream.Free()) == 0 && g.sourceErr == nil && g.refusal == nil {
		g.fill()
	}
	switch {
	case g.refusal != nil:
		return 0, g.refusal
	case len(g.stream.Free()) > 0:
		return g.stream.Take(p), nil
	default:
		return 0, g.sourceErr
	}
}

// fill reads and examines one piece. A source that breaks off frees nothing that was held.
func (g *Guard) fill() []byte {
	var n int
	n, g.sourceErr = g.source.Read(g.piece)
	g.stream.Write(g.piece[:n], errors.Is(g.sourceErr, io.EOF))
	switch {
	case g.stream.Fault != 0:
		g.refusal = refuseFault(g.stream.Fault)
	case g.stream.Pays():
		g.refusal = unsupported("A payment in the middle of a stream, or of a body over %d bytes, cannot be judged: send it in a request of its own.", MaxBodyBytes)
	}
	for _, rail := range g.stream.Rails {
		if g.refusal == nil && (g.allowRail == nil || !g.allowRail(rail)) {
			g.refusal = RefuseRail(rail)
		}
	}
	return g.piece[:n]
}

// Whole is for a body of unknown length, and must come before Read. It waits for the
// first complete message. If the body ends there, or that message pays, it returns all
// of the body, for [ReadBody]. Otherwise ok is false, body is only the start (enough for [ReadCalls]),
// and all of it, that start included, is still to be streamed through Read.
func (g *Guard) Whole() (body []byte, ok bool, err error) {
	for g.sourceErr == nil && len(body) <= MaxBodyBytes {
		if g.refusal == nil && g.freedContent() {
			return body, false, nil
		}
		body = append(body, g.fill()...)
	}
	switch {
	case len(body) > MaxBodyBytes:
		return nil, false, g.refusal
	case errors.Is(g.sourceErr, io.EOF):
		return body, true, nil
	default:
		return nil, false, g.sourceErr
	}
}

// freedContent reports whether more than the opening of a batch is free to go. Within one large
// object bytes become free before it ends, but nobody can be waiting for those.
func (g *Guard) freedContent() bool {
	const longestOpening = 64
	free := g.stream.Finished()
	return len(free) > longestOpening || len(bytes.Trim(free, "[ \t\r\n\xef\xbb\xbf")) > 0
}
