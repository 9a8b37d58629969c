package proxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"os"

	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/reply"
)

const (
	// maxBodyInMemory is the most of one body that is held in memory.
	maxBodyInMemory = 1 << 20
	// MaxPaidBodyBytes bounds the body of a paid request, which safe4 must hold
	// to ask the seller for its terms.
	MaxPaidBodyBytes = 100 << 20
	// bodyStartBytes is how much of a body the matcher reads.
	bodyStartBytes = 2 << 10
)

// body is a request's content, held so that it can be sent more than once. A
// nil body is an empty one.
type body struct {
	start []byte
	// rest holds what did not fit in memory.
	rest *io.SectionReader
}

// holdSmallBody holds a body of known, small size, and reports whether the
// body is now known. Uploads and streams pass as they come.
func (x *exchange) holdSmallBody() (bool, error) {
	if x.out.ContentLength < 0 || x.out.ContentLength > maxBodyInMemory {
		return false, nil
	}
	err := x.holdBody()
	x.body.attach(x.out)
	return true, err
}

func (x *exchange) holdBody() error {
	if x.body != nil || x.out.Body == nil || x.out.ContentLength == 0 {
		return nil
	} else if x.out.ContentLength > MaxPaidBodyBytes {
		return errBodyTooLarge
	}
	start := bytes.NewBuffer(make([]byte, 0, min(max(x.out.ContentLength, 0), maxBodyInMemory)+bytes.MinRead))
	size, err := start.ReadFrom(io.LimitReader(x.out.Body, maxBodyInMemory+1))
	if err != nil {
		return unreadableBody(err)
	} else if size == 0 {
		x.out.Body, x.out.ContentLength = nil, 0
		return nil
	}
	x.body = &body{start: start.Bytes()}
	if size > maxBodyInMemory {
		x.body.rest, err = spool(x.out.Context(), x.out.Body, MaxPaidBodyBytes-size)
	}
	return err
}

var errBodyTooLarge = reply.Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE",
	"The body of a paid request may have at most %d MiB. The payment was not sent.", MaxPaidBodyBytes>>20)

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
	if b.rest == nil {
		return bytes.NewReader(b.start)
	}
	return io.MultiReader(bytes.NewReader(b.start), io.NewSectionReader(b.rest, 0, b.rest.Size()))
}

// attach makes this the body of a request.
func (b *body) attach(out *http.Request) {
	if b != nil {
		out.Body = io.NopCloser(b.reader())
	}
}

// describe tells the firewall what the body is.
func (b *body) describe(request *firewall.Request) {
	if b == nil {
		return
	}
	digest := sha256.New()
	// A spool that cannot be read fails again when it is sent.
	_, _ = io.Copy(digest, b.reader())
	request.BodySHA256 = hex.EncodeToString(digest.Sum(nil))
	if start := b.start[:min(len(b.start), bodyStartBytes)]; !bytes.ContainsRune(start, 0) {
		request.BodyStart = string(start)
	}
}
