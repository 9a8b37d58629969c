package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/x402"
)

// MaxPaidBodyBytes bounds the body of a paid request, which safe4 must hold
// to ask the seller for its terms.
const MaxPaidBodyBytes = 100 << 20

// body is a request's content as the agent sent it, held so that it can be sent
// more than once. A nil body is an empty one.
type body struct {
	start []byte
	// loan is set if start lies in borrowed memory.
	loan *loan
	// rest holds what came after x402.MaxBodyBytes.
	rest *io.SectionReader
}

func holdBytes(content []byte) *body {
	if len(content) == 0 {
		return nil
	}
	return &body{start: content}
}

// readStart reads a body to its end, or to just past the most that can carry a payment.
func readStart(from io.Reader, into []byte) (start []byte, ended bool, err error) {
	buffer := bytes.NewBuffer(into)
	size, err := buffer.ReadFrom(io.LimitReader(from, x402.MaxBodyBytes+1))
	if err != nil {
		return nil, false, unreadableBody(err)
	}
	return buffer.Bytes(), size <= x402.MaxBodyBytes, nil
}

func holdBody(out *http.Request) (held *body, err error) {
	if out.ContentLength > MaxPaidBodyBytes {
		return nil, errBodyTooLarge
	}
	// The agent's room has counted this much already.
	buffer, borrowed := borrow(int(min(max(out.ContentLength, 0), x402.MaxBodyBytes)) + bytes.MinRead)
	start, ended, err := readStart(out.Body, buffer)
	if held = holdBytes(start); held == nil {
		return nil, err
	}
	if held.loan = borrowed; !ended {
		held.rest, err = spool(out.Context(), out.Body, MaxPaidBodyBytes-int64(len(start)))
	}
	return held, err
}

var errBodyTooLarge = reply.Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE",
	"The body of a paid request, or one in snappy or encoded twice, may have at most %d MiB. Nothing was sent.", MaxPaidBodyBytes>>20)

func unreadableBody(err error) error {
	return reply.Errorf(http.StatusBadRequest, "BODY_UNREADABLE", "The request's body could not be read: %v", err)
}

// spool copies content to a private file that lasts as long as the request.
func spool(ctx context.Context, content io.Reader, limit int64) (*io.SectionReader, error) {
	file, err := os.CreateTemp("", "safe4-body-")
	if err != nil {
		return nil, err
	}
	// Where the system allows it, the file loses its name now, so a crash leaves nothing.
	_ = os.Remove(file.Name())
	context.AfterFunc(ctx, func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	})
	size, err := io.Copy(file, io.LimitReader(content, limit+1))
	if err != nil {
		return nil, unreadableBody(err)
	} else if size > limit {
		return nil, errBodyTooLarge
	}
	return io.NewSectionReader(file, 0, size), nil
}

func (b *body) reader() io.Reader {
	var start io.Reader
	if b.loan != nil {
		start = b.loan.reader(b.start)
	} else {
		start = bytes.NewReader(b.start) // which the transport knows, and sends together with the header
	}
	if b.rest == nil {
		return start
	}
	return io.MultiReader(start, io.NewSectionReader(b.rest, 0, b.rest.Size()))
}

// attach makes this the body of a request.
func (b *body) attach(out *http.Request) {
	if b == nil {
		out.Body, out.ContentLength = nil, 0
		return
	}
	out.Body = io.NopCloser(b.reader())
}
