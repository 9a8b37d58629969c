package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the most that HTTP allows (RFC 9659).
const maxZstdWindow = 8 << 20

// maxCodings bounds the decoders that one message can ask for.
const maxCodings = 3

var errTooLarge = errors.New("the content is too large")

// decodeContent undoes a message's Content-Encoding, up to a most size.
func decodeContent(header http.Header, content []byte, limit int) ([]byte, error) {
	if len(header["Content-Encoding"]) > 0 {
		decoded, err := decoder(header, bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		if content, err = io.ReadAll(io.LimitReader(decoded, int64(limit)+1)); err != nil {
			return nil, err
		}
	}
	if len(content) > limit {
		return nil, errTooLarge
	}
	return content, nil
}

func decoder(header http.Header, content io.Reader) (io.Reader, error) {
	codings := strings.Split(strings.ToLower(strings.Join(header["Content-Encoding"], ",")), ",")
	if len(codings) > maxCodings {
		return nil, fmt.Errorf("the content is encoded more than %d times", maxCodings)
	}
	for _, coding := range slices.Backward(codings) {
		var err error
		switch coding = strings.TrimSpace(coding); coding {
		case "", "identity":
		case "gzip", "x-gzip":
			content, err = gzip.NewReader(content)
		case "deflate":
			content, err = zlib.NewReader(content)
		case "br":
			content = brotli.NewReader(content)
		case "zstd":
			// With a concurrency of one it starts no goroutine, and needs no Close.
			content, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		default:
			err = fmt.Errorf("the content encoding %.40q is unknown", coding)
		}
		if err != nil {
			return nil, err
		}
	}
	return content, nil
}
