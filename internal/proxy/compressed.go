package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/safe4-proxy/safe4/x402"
)

const (
	// decoderLag is more than a decoder keeps to itself of what it could make of
	// its input so far. The most is one block of zstd, 128 KiB.
	decoderLag = 256 << 10
	// maxWaitingBytes bounds the encoded bytes that wait for their content to be examined.
	maxWaitingBytes = 8 << 20
	// A body may decode to freeExpansion, and beyond that to maxExpansion times its size.
	freeExpansion = 64 << 20
	maxExpansion  = 200
)

// guardEncoded passes on a body's own bytes, and fails before any that could be cashed,
// whether the seller decodes them or not. If the codings cannot stream it fails too, but perhaps later.
func guardEncoded(source io.Reader, codings []string, allowRail func(string) bool) io.Reader {
	if codings != nil {
		source = &decodingGuard{source: source, codings: codings, allowRail: allowRail}
	}
	return x402.NewGuard(source, allowRail)
}

// decodingGuard decodes a body as it arrives, and returns each encoded byte only
// once everything that could be decoded with its help is known to pay nothing.
type decodingGuard struct {
	source    io.Reader
	codings   []string
	allowRail func(string) bool

	decoder io.Reader
	guard   io.Reader
	waiting bytes.Buffer
	marks   []mark
	// received, free and returned count encoded bytes. decoded and cleared count decoded ones.
	received, free, returned int64
	decoded, cleared         int64
	sourceErr, err           error
}

// mark says that the first encoded bytes are free once so many decoded ones are cleared.
type mark struct{ encoded, decoded int64 }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (g *decodingGuard) Read(p []byte) (int, error) {
	for g.returned == g.free && g.err == nil && len(p) > 0 {
		g.advance(p)
	}
	switch {
	case g.returned < g.free:
		n, _ := g.waiting.Read(p[:min(int64(len(p)), g.free-g.returned)])
		g.returned += int64(n)
		return n, nil
	case errors.Is(g.err, io.EOF) && g.sourceErr == nil:
		return g.source.Read(p) // what follows the encoded content, such as Amazon's checksum
	}
	return 0, g.err
}

func (g *decodingGuard) advance(scratch []byte) {
	if g.guard == nil {
		g.guard = x402.NewGuard(readerFunc(g.decode), g.allowRail)
	}
	var n int
	n, g.err = g.guard.Read(scratch)
	for g.cleared += int64(n); len(g.marks) > 0 && g.marks[0].decoded <= g.cleared; g.marks = g.marks[1:] {
		g.free = g.marks[0].encoded
	}
	if errors.Is(g.err, io.EOF) {
		g.free = g.received
	}
}

func (g *decodingGuard) decode(p []byte) (n int, err error) {
	if g.decoder == nil {
		g.decoder, err = decoder(g.codings, readerFunc(g.receive))
	}
	if err == nil {
		n, err = g.decoder.Read(p)
	}
	if g.decoded += int64(n); g.decoded > freeExpansion+maxExpansion*g.received {
		err = fmt.Errorf("it expands to more than %d times its size", maxExpansion)
	}
	switch {
	case g.sourceErr != nil && !errors.Is(g.sourceErr, io.EOF):
		return n, g.sourceErr
	case err == nil || isRefusal(err) || errors.Is(err, io.EOF):
		return n, err
	}
	return n, refuseUndecodable(err)
}

// receive feeds the decoder, which asks for more only when it has used what it got.
func (g *decodingGuard) receive(p []byte) (n int, err error) {
	const markSpacing = 4 << 10
	if g.sourceErr != nil {
		return 0, g.sourceErr
	} else if g.waiting.Len() > maxWaitingBytes {
		return 0, fmt.Errorf("%d MiB of it decode to almost nothing", maxWaitingBytes>>20)
	}
	if len(g.marks) == 0 || g.received-g.marks[len(g.marks)-1].encoded >= markSpacing {
		g.marks = append(g.marks, mark{g.received, g.decoded + decoderLag})
	}
	n, g.sourceErr = g.source.Read(p)
	g.waiting.Write(p[:n])
	g.received += int64(n)
	return n, g.sourceErr
}
