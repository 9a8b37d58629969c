package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
)

// peekAnswer returns an answer's content, decoded, and leaves the response to be read from its start.
// It returns none of one that is larger than limit, cannot be decoded, or finds no room.
func peekAnswer(response *http.Response, limit int) (text []byte, whole bool, err error) {
	if response.ContentLength > int64(limit) {
		return nil, false, nil
	}
	source, room := response.Body, &share{answer: response}
	start := make([]byte, 0, min(max(response.ContentLength, 0)+bytes.MinRead, freeBodyBytes))
	for err == nil && len(start) <= limit {
		if len(start) == cap(start) {
			more := min(len(start), limit+1-len(start))
			if !room.resize(len(start) + more) {
				break
			}
			start = slices.Grow(start, more)
		}
		var n int
		n, err = source.Read(start[len(start):cap(start)])
		start = start[:len(start)+n]
	}
	rest := io.Reader(source)
	if err != nil {
		rest = failedReader{err} // the agent meets the same end, at the same place
	}
	response.Body = readCloser{io.MultiReader(bytes.NewReader(start), rest), source}
	if !errors.Is(err, io.EOF) {
		return nil, false, err
	}
	text, decodeErr := decodeContent(codingsOf(response.Header), start, limit)
	if whole = decodeErr == nil && room.resize(max(len(text), len(start))); !whole {
		text = nil
	}
	return text, whole, nil
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

func replaceBody(response *http.Response, text []byte) {
	response.Body = readCloser{bytes.NewReader(text), response.Body}
	forgetBody(response.Header)
	response.ContentLength = int64(len(text))
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
}

// forgetBody drops the headers that are true only of a body's original bytes.
func forgetBody(header http.Header) {
	for _, stale := range []string{"Content-Length", "Content-Encoding", "Etag", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		header.Del(stale)
	}
}

type readCloser struct {
	io.Reader
	io.Closer
}
