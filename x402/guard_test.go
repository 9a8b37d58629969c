package x402

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/safe4-proxy/safe4/decision"
)

type pieceReader struct {
	io.Reader
	size int
}

func (r pieceReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

// guarded returns what a Guard lets through of a body that arrives in pieces.
func guarded(body []byte, pieceSize int) ([]byte, error) {
	return io.ReadAll(NewGuard(pieceReader{bytes.NewReader(body), pieceSize}, nil))
}

// signatureFirst is a payment whose signature comes before all that shows it to be one.
func signatureFirst(f *fixture, padding string) (payment, signature string) {
	t := f.tree()
	signature, _ = t.get("payload.signature").(string)
	if signature == "" {
		signature = t.get(f.transactionPath()).(string)
	}
	return `{"payload":` + string(tree(t["payload"].(map[string]any)).json()) + `,` + padding + string(t.with("payload", nil).json())[1:], signature
}

func TestGuardReleasesNoPayment(t *testing.T) {
	for _, f := range []*fixture{load(plain), load("v2-exact-solana")} {
		payment, _ := signatureFirst(f, "")
		for name, c := range carriers(payment) {
			// What precedes the payment may leave, and so may the start of a run.
			start := 0
			for start < len(c.unpaid) && c.body[start] == c.unpaid[start] {
				start++
			}
			for _, size := range []int{1, 7, 100, 1 << 20} {
				out, err := guarded([]byte(c.body), size)
				if !isRefusal(err) || len(out) > start+64 {
					t.Errorf("%s in pieces of %d: error %v after %q", name, size, err, out)
				}
			}
		}
	}
}

func TestGuardFindsAPaymentInOrAfterMuchPadding(t *testing.T) {
	megabytes := strings.Repeat("lorem ipsum ", 200_000)
	for _, f := range []*fixture{load(plain), load("v2-exact-solana")} {
		payment, signature := signatureFirst(f, "")
		padded, _ := signatureFirst(f, `"pad":"`+megabytes+`",`)
		spaced, _ := signatureFirst(f, strings.Repeat(" ", 2<<20))
		for name, body := range map[string]string{
			"padded":            padded,
			"spaced":            spaced,
			"padded in a text":  `{"a":` + quote(padded) + `}`,
			"after a long text": `{"a":"` + megabytes + `","p":` + payment + `,"b":"` + megabytes + `"}`,
			"in a long text":    `{"a":` + quote(megabytes+payment+megabytes) + `}`,
			"in a file":         megabytes + payment + megabytes,
		} {
			if out, err := guarded([]byte(body), 10_000); !isRefusal(err) || strings.Contains(string(out), signature[:128]) {
				t.Errorf("%s, %s: error %v after %d bytes", f.Name, name, err, len(out))
			}
		}
	}
}

func TestGuardPassesInnocentBodiesUnchanged(t *testing.T) {
	for _, body := range innocentBodies() {
		for _, size := range []int{1, 1000} {
			out, err := guarded([]byte(body), size)
			if wide := strings.HasPrefix(body, "\xff"); !wide && (err != nil || string(out) != body) {
				t.Errorf("%.80s: %v", body, err)
			}
		}
	}
}

type repeating struct {
	unit []byte
	at   int
}

func (r *repeating) Read(p []byte) (int, error) {
	n := copy(p, r.unit[r.at:])
	r.at = (r.at + n) % len(r.unit)
	return n, nil
}

func TestGuardHoldsLittleOfALargeUpload(t *testing.T) {
	const size = 24 << 20
	noise := make([]byte, 1<<20)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	for name, c := range map[string]struct{ start, unit string }{
		"binary": {"", string(noise)}, "one string": {`{"image":"`, encode(string(noise[:3<<10]))},
		"one object": {`{"rows":[`, string(chatBody(5000)) + ","}, "one run": {"", strings.Repeat("eyJh", 999)},
	} {
		g := NewGuard(io.MultiReader(strings.NewReader(c.start), io.LimitReader(&repeating{unit: []byte(c.unit)}, size)), nil)
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		n, err := io.Copy(io.Discard, g)
		runtime.GC()
		runtime.ReadMemStats(&after)
		if held := int64(after.HeapAlloc) - int64(before.HeapAlloc); err != nil || n != size+int64(len(c.start)) || held > 3<<20 {
			t.Errorf("%s: passed %d bytes, holds %d, error %v", name, n, held, err)
		}
		runtime.KeepAlive(g)
	}
}

var errWouldWait = errors.New("the reader asked for bytes that have not been sent yet")

// unfinished is a stream that has sent only this much so far.
func unfinished(text string) io.Reader {
	return io.MultiReader(strings.NewReader(text), iotest.ErrReader(errWouldWait))
}

func TestGuardPassesEachMessageAtOnce(t *testing.T) {
	for _, message := range []string{
		`{"hash":"` + strings.Repeat("ab", 70) + `"}`, `[{"a":1},`, "hello", "data: {\"a\":1}\n\n", "\x00\x00\x00\x00\x02\x08\x01",
		"\x00\x00\x00\x00\x02\x08{", "\x00\x00\x00\x00\x42\x0a\x40" + strings.Repeat("0f", 32),
	} {
		g := NewGuard(unfinished(message), nil)
		if start, whole, err := g.Whole(); whole || err != nil || string(start) != message {
			t.Errorf("%q: whole %v, error %v", message, whole, err)
		}
		if out, _ := io.ReadAll(g); string(out) != message {
			t.Errorf("%q: passed %q", message, out)
		}
	}
}

func TestGuardKeepsWhatItHeldIfTheSourceBreaks(t *testing.T) {
	if out, err := io.ReadAll(NewGuard(unfinished(`{"signature":"0x1234"`), nil)); len(out) != 0 || !errors.Is(err, errWouldWait) {
		t.Errorf("passed %q, error %v", out, err)
	}
}

func TestWholeGathersAChunkedPayment(t *testing.T) {
	paid := func(padding int) string {
		return "[ " + toolCall(`"arguments":{"a":"`+strings.Repeat("a ", padding/2)+`"},"_meta":{"x402/payment":`+load(plain).paymentJSON()+`}`) + "]\n"
	}
	for padding, size := range map[int]int{0: 1, 2 << 20: 5000} {
		body, whole, err := NewGuard(pieceReader{strings.NewReader(paid(padding)), size}, nil).Whole()
		if !whole || err != nil || string(body) != paid(padding) {
			t.Errorf("padding %d: whole %v, error %v", padding, whole, err)
		}
	}
	g := NewGuard(strings.NewReader(paid(2*MaxBodyBytes)), nil)
	if _, whole, err := g.Whole(); whole || err != nil {
		t.Errorf("whole %v, error %v", whole, err)
	}
	_, err := io.Copy(io.Discard, g)
	requireRefusal(t, err, decision.PaymentUnsupported, "request of its own")
}

func TestGuardStopsRailsThatAreNotAllowed(t *testing.T) {
	const evm, solana = `{"params":["0x02"],"method":"eth_sendRawTransaction"}`, `{"params":["AQ"],"method":"sendTransaction"}`
	out, err := io.ReadAll(NewGuard(iotest.OneByteReader(strings.NewReader(evm+solana)), func(rail string) bool { return rail == RailEVMRPC }))
	requireRefusal(t, err, decision.PaymentUnsupported, RailSolanaRPC)
	if string(out) != evm {
		t.Errorf("passed %s", out)
	}
}

func TestGuardStopsWideJSON(t *testing.T) {
	for _, size := range []int{1, 4096} {
		out, err := guarded([]byte(utf16Bytes(load(plain).paymentJSON())), size)
		requireRefusal(t, err, decision.PaymentMalformed, "UTF-16")
		if len(out) > 8 {
			t.Errorf("passed %q", out)
		}
	}
}
