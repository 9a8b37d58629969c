package reply

import (
	"bytes"
	"errors"
	"net/http"
)

// usualBodyBytes is the most that is set aside on the word of a Content-Length.
const usualBodyBytes = 64 << 10

// ReadBody reads a request's body of JSON, without the space and the byte-order
// mark that a file may have around it.
func ReadBody(r *http.Request, limit int64) ([]byte, error) {
	var body bytes.Buffer
	var err error
	if r.ContentLength <= limit {
		body.Grow(int(min(r.ContentLength, usualBodyBytes)) + bytes.MinRead)
		_, err = body.ReadFrom(http.MaxBytesReader(nil, r.Body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > limit {
		return nil, Errorf(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", "The body is larger than the limit of %d bytes.", limit)
	} else if err != nil {
		return nil, Invalid("The body could not be read: %v.", err)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(body.Bytes(), []byte("\ufeff"))), nil
}
