package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/safe4-proxy/safe4/decision"
)

const (
	// maxZstdWindow is the most that HTTP allows (RFC 9659), and maxBrotliWindow the most that its format does.
	maxZstdWindow, maxBrotliWindow = 8 << 20, 16 << 20
	// maxSnappyBlock bounds a snappy block, which can only be decoded whole. It is Prometheus's own limit.
	maxSnappyBlock     = 32 << 20
	maxSnappyExpansion = 32
	// maxCodings bounds the decoders that one message can ask for.
	maxCodings = 3
)

// awsChunked is how Amazon's SDKs frame an upload. It comes last, wherever it is listed.
const awsChunked = "aws-chunked"

// idleCodings leave nothing to undo. Most are mistakes or marks that real clients send. The last
// two are Web Push's encryption, which hides no more than any other body that is encrypted.
var idleCodings = []string{"identity", "", "none", "binary", "utf-8", "utf8", "amz-1.0", "aes128gcm", "aesgcm"}

var errTooLarge = errors.New("the content is too large")

// codingsOf lists a message's content codings in the order in which they are undone.
func codingsOf(header http.Header) (codings []string) {
	for _, value := range header["Content-Encoding"] {
		for coding := range strings.SplitSeq(value, ",") {
			if coding = strings.ToLower(strings.TrimSpace(coding)); !slices.Contains(idleCodings, coding) {
				codings = append(codings, coding)
			}
		}
	}
	slices.Reverse(codings)
	if at := slices.Index(codings, awsChunked); at > 0 {
		codings = slices.Insert(slices.Delete(codings, at, at+1), 0, awsChunked)
	}
	return codings
}

// canStream reports whether a body can be decoded in step with its bytes.
func canStream(codings []string) bool {
	return len(codings) == 0 || len(codings) == 1 && !isSnappy(codings[0])
}

func isSnappy(coding string) bool { return strings.Contains(coding, "snappy") }

// requestCodings also refuses UTF-7, which some servers decode, and in which any letter can be disguised.
func requestCodings(header http.Header) ([]string, error) {
	for _, value := range header["Content-Type"] {
		_, charset, _ := strings.Cut(strings.ToLower(value), "charset")
		if charset, _, _ = strings.Cut(charset, ";"); strings.Contains(charset, "utf") && strings.Contains(charset, "7") {
			return nil, refuseUndecodable(errors.New("its charset is UTF-7"))
		}
	}
	return codingsOf(header), nil
}

func refuseUndecodable(cause error) error {
	return decision.Refuse(decision.PaymentMalformed,
		"The body cannot be read, so it could hide a payment: %v. Send it plain, or in gzip, deflate, br, zstd or snappy. The operator can list the host under tunnel in safe4_egress.", cause)
}

// decodeContent undoes codings, up to a most size.
func decodeContent(codings []string, content []byte, limit int) ([]byte, error) {
	if codings != nil {
		decoded, err := decoder(codings, bytes.NewReader(content))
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

func decoder(codings []string, content io.Reader) (io.Reader, error) {
	if len(codings) > maxCodings {
		return nil, fmt.Errorf("it is encoded more than %d times", maxCodings)
	}
	for _, coding := range codings {
		var err error
		switch coding {
		case awsChunked:
			content = httputil.NewChunkedReader(content)
		case "gzip", "x-gzip":
			content, err = gzip.NewReader(content)
		case "deflate":
			content, err = deflateReader(content)
		case "br":
			content = brotliReader{brotli.NewReader(content)}
		case "zstd":
			// With a concurrency of one it starts no goroutine, and needs no Close.
			content, err = zstd.NewReader(content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		case "snappy", "x-snappy-framed":
			content, err = snappyReader(content)
		default:
			err = fmt.Errorf("the content encoding %.40q is unknown", coding)
		}
		if err != nil {
			return nil, err
		}
	}
	return content, nil
}

// deflateReader also takes the stream without zlib's header, as some clients send it.
func deflateReader(content io.Reader) (io.Reader, error) {
	const method, checkModulus = 8, 31
	buffered := bufio.NewReader(content)
	if head, _ := buffered.Peek(2); len(head) == 2 && (head[0]&0x0f != method || (int(head[0])<<8|int(head[1]))%checkModulus != 0) {
		return flate.NewReader(buffered), nil
	}
	return zlib.NewReader(buffered)
}

// snappyReader takes one block, as Prometheus sends, or frames, which some clients send under the same name.
func snappyReader(content io.Reader) (io.Reader, error) {
	const framedStart = "\xff\x06\x00\x00sNaPpY"
	buffered := bufio.NewReader(content)
	if head, _ := buffered.Peek(len(framedStart)); string(head) == framedStart {
		return s2.NewReader(buffered), nil
	}
	block, err := io.ReadAll(io.LimitReader(buffered, maxSnappyBlock))
	if err != nil {
		return nil, err
	}
	// The block states its own size, and the decoder would allocate whatever it says.
	if size, _ := s2.DecodedLen(block); size > min(maxSnappyBlock, maxSnappyExpansion*len(block)) {
		return nil, fmt.Errorf("its snappy block is corrupt, or holds more than %d MiB", maxSnappyBlock>>20)
	}
	text, err := s2.Decode(nil, block)
	return bytes.NewReader(text), err
}

// brotliReader ends where the stream does, as zlib's reader does. The library
// reports excess input there even for some whole streams, if they arrive in small pieces.
type brotliReader struct{ *brotli.Reader }

func (r brotliReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err.Error() == "brotli: excessive input" {
		err = io.EOF
	}
	return n, err
}
