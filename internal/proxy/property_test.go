package proxy

import (
	"bytes"
	"encoding/base64"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestEncodedBodyProperty(t *testing.T) { checkSeeded(t, encodedBodyProperty) }
func TestQueryProperty(t *testing.T)       { checkSeeded(t, queryProperty) }
func TestRestoredIDProperty(t *testing.T)  { checkSeeded(t, restoredIDProperty) }

func FuzzEncodedBody(f *testing.F) { fuzzSeeded(f, encodedBodyProperty) }
func FuzzQuery(f *testing.F)       { fuzzSeeded(f, queryProperty) }

func checkSeeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == seed.DefValue {
		if err := errors.Join(seed.Value.Set("402"), flag.Set("rapid.nofailfile", "true")); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// fuzzSeeded starts the fuzzer with enough bytes for every draw.
func fuzzSeeded(f *testing.F, property func(*rapid.T)) {
	f.Add(bytes.Repeat([]byte("\x17\x40\x02\x99\xe3\x01\x7b"), 300))
	f.Fuzz(rapid.MakeFuzz(property))
}

var _, paymentHeader = x402test.NewWallet().PayWith(
	x402test.Listing{PayTo: "0x70997970c51812dc3a010c7d01b50e0d17dc79c8", Amount: "1"}, [32]byte{}, time.Unix(1<<31, 0))

var paymentJSON, _ = base64.StdEncoding.DecodeString(paymentHeader)

// inPieces gives at most size bytes to each Read.
func inPieces(text []byte, size int) io.Reader {
	whole := bytes.NewReader(text)
	return readerFunc(func(p []byte) (int, error) { return whole.Read(p[:min(len(p), size)]) })
}

type flushingWriter interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) flushingWriter{
	"gzip":    func(to io.Writer) flushingWriter { return gzip.NewWriter(to) },
	"deflate": func(to io.Writer) flushingWriter { return zlib.NewWriter(to) },
	"br":      func(to io.Writer) flushingWriter { return brotli.NewWriterLevel(to, 1) },
	"zstd": func(to io.Writer) flushingWriter {
		w, _ := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return w
	},
}

// A compressed body passes unchanged if it is whole and pays nothing. If not, it is
// refused, and no signature can be decoded from the bytes that had passed by then.
func encodedBodyProperty(t *rapid.T) {
	coding := rapid.SampledFrom([]string{"gzip", "deflate", "br", "zstd"}).Draw(t, "coding")
	var packed bytes.Buffer
	w, pays := compressors[coding](&packed), false
	for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{-1, 0, 9, 3000, 40_000}), 1, 6).Draw(t, "parts") {
		part := paymentJSON
		if pays = pays || size < 0; size >= 0 {
			part = bytes.Repeat([]byte("some text\n"), size)
		}
		if _, _ = w.Write(part); rapid.Bool().Draw(t, "flush") {
			_ = w.Flush()
		}
	}
	_ = w.Close()
	sent, cut := packed.Bytes(), rapid.IntRange(0, 3).Draw(t, "cut") == 3
	if cut {
		sent = sent[:len(sent)-1]
	}
	passed, err := io.ReadAll(guardEncoded(inPieces(sent, rapid.SampledFrom([]int{1, 100, 1 << 20}).Draw(t, "piece")), []string{coding}, nil))
	if !bytes.HasPrefix(sent, passed) || isRefusal(err) != (pays || cut) || !isRefusal(err) && len(passed) != len(sent) {
		t.Fatalf("passed %d of %d bytes, error %v", len(passed), len(sent), err)
	}
	if decoded, err := decoder([]string{coding}, bytes.NewReader(passed)); err == nil {
		if text, _ := io.ReadAll(decoded); bytes.Contains(text, []byte("signature")) {
			t.Fatalf("the payment passed")
		}
	}
}

// A query's payment is found or refused, and its other parameters stay as they were written.
func queryProperty(t *rapid.T) {
	others := rapid.SliceOfN(rapid.StringMatching(`[a-z]{1,3}=[a-zA-Z0-9%+;/"{}]{0,40}`), 0, 4).Draw(t, "others")
	value := rapid.SampledFrom([]string{paymentHeader, url.QueryEscape(paymentHeader), url.QueryEscape(string(paymentJSON))}).Draw(t, "value")
	stray := rapid.SampledFrom([]string{"", "", "%", "%zz"}).Draw(t, "stray")
	at := rapid.IntRange(0, len(others)).Draw(t, "at")
	query := strings.Join(append(append(others[:at:at], "pay="+value+stray), others[at:]...), "&")
	payment, unpaid, err := readQuery(query)
	if !isRefusal(err) && (payment == nil || unpaid != strings.Join(others, "&")) || err != nil && stray == "" {
		t.Fatalf("payment %v, rest %q, error %v", payment, unpaid, err)
	}
}

func restoredIDProperty(t *rapid.T) {
	const own = `"safe4-ABC"`
	text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{own, `"`, `"safe4-A`, ",", "x"})).Draw(t, "text"), "")
	response := &http.Response{Header: http.Header{}, Body: io.NopCloser(inPieces([]byte(text), rapid.IntRange(1, 20).Draw(t, "piece")))}
	restoreID(response, own, "7")
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != strings.ReplaceAll(text, own, "7") {
		t.Fatalf("got %q, error %v", got, err)
	}
}
