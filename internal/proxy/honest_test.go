package proxy_test

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"

	"github.com/safe4-proxy/safe4/x402"
)

func prompt(text string) string {
	return `{"model":"small","messages":[{"role":"user","content":` + quote("Why does this fail?\n"+text) + `}]}`
}

func (s *stand) expectUntouched(name, body string, headers ...string) {
	s.Helper()
	answer, arrived := s.post(body, headers...), s.arrivals()
	if answer.status != http.StatusOK || answer.header.Get("Safe4-Decision") != "" || len(arrived) != 1 || arrived[0].body != body {
		s.Errorf("%s: got %d %.300s, and the seller %.300v", name, answer.status, answer.body, arrived)
	}
}

func TestWithheldPaymentIsOnRecordAndInTheAnswer(t *testing.T) {
	s, p := newShop(t, nil, func(w http.ResponseWriter, _ *http.Request, _ string) { must(io.WriteString(w, "free")) }), sign(report)
	answer, arrived := s.post(prompt(p.json)).expect(200, "PAYMENT_NOT_REQUESTED"), s.arrivals()
	if answer.body != "free" || answer.header.Get("Safe4-Decision") != "DENY" || len(arrived) != 1 || arrived[0].body != prompt("") {
		t.Errorf("got %v, and the seller %v", answer.header, arrived)
	}
	if e := s.lastEntry("decision"); e.Reason != "PAYMENT_NOT_REQUESTED" || e.Facts.Payment.Identity == "" {
		t.Errorf("the entry is %s", e.line)
	}
	s.expectSpent("0")
	s.expectUnrecorded(p.signature)
}

func TestPromptMayQuoteWhatCannotBeCashed(t *testing.T) {
	expiring := func(in time.Duration) string {
		_, header := wallet.PayWith(report, [32]byte{1}, time.Now().Add(in))
		return string(must(base64.StdEncoding.DecodeString(header)))
	}
	s, p, old := newShop(t, nil, nil), sign(report), expiring(-2*time.Hour)
	example := strings.Replace(p.json, p.signature, "2d6a...1c", 1)
	for name, text := range map[string]string{
		"expired": old, "two expired": old + " and " + expiring(-3*time.Hour), "in base64": base64.StdEncoding.EncodeToString([]byte(old)),
		"example": example, "named placeholder": strings.Replace(p.json, "0x"+p.signature, "0xYOUR_SIGNATURE", 1),
	} {
		s.expectUntouched(name, prompt(text))
	}
	s.expectUntouched("schema", `{"tools":[{"input_schema":{"properties":{"x402/payment":{"type":"object"}}}}]}`)
	for name, body := range map[string]string{
		"posing as a schema":  `{"properties":{"x402/payment":` + p.json + `}}`,
		"only just expired":   prompt(expiring(-time.Minute)),
		"beside a live one":   prompt(old + p.json),
		"after many expired":  prompt(strings.Repeat(old, 9) + p.json),
		"a second expiry":     prompt(strings.Replace(p.json, `"validBefore"`, `"validBefore":"1","validBefore"`, 1)),
		"a decoy placeholder": prompt(`{"signature":"...",` + p.json[1:]),
		"a short signature":   prompt(`{"signature":"...",` + strings.Replace(p.json, p.signature, "01", 1)[1:]),
		"meant to pay":        toolCall(1, `"_meta":{"x402/payment":`+old+`}`),
	} {
		answer := s.post(body)
		if answer.header.Get("Safe4-Decision") != "DENY" {
			t.Errorf("%s: got %d %.300s", name, answer.status, answer.body)
		}
		for _, a := range s.arrivals() {
			if strings.Contains(a.body, "validBefore") {
				t.Errorf("%s: the seller got %s", name, a.body)
			}
		}
	}
}

func TestSnappyAndRawDeflateAreExamined(t *testing.T) {
	through := func(open func(io.Writer) io.WriteCloser) func(string) string {
		return func(text string) string {
			var packed bytes.Buffer
			w := open(&packed)
			must(io.WriteString(w, text))
			check(w.Close())
			return packed.String()
		}
	}
	s, p, large := newShop(t, nil, sellOnlyAt("/gift")), sign(report), filler(x402.MaxBodyBytes+1<<20)
	for name, pack := range map[string]func(string) string{
		"snappy block":  func(text string) string { return string(s2.EncodeSnappy(nil, []byte(text))) },
		"snappy frames": through(func(to io.Writer) io.WriteCloser { return s2.NewWriter(to, s2.WriterSnappyCompat()) }),
		"deflate raw":   through(func(to io.Writer) io.WriteCloser { return must(flate.NewWriter(to, flate.BestSpeed)) }),
	} {
		coding, _, _ := strings.Cut(name, " ")
		for _, text := range []string{"up 1\n", large} {
			s.expectUntouched(name, pack(text), "Content-Encoding", coding)
		}
		s.do(s.request("POST", "/gift", strings.NewReader(pack(p.json)), "Content-Encoding", coding)).expect(403, offTask)
		if s.arrivals(); coding == "snappy" {
			s.do(s.request("POST", "/", chunked(pack(large+p.json)), "Content-Encoding", coding)).expect(403, "PAYMENT_UNSUPPORTED")
			if s.arrivals() != nil {
				t.Errorf("%s: part of a body with a payment was sent", name)
			}
		}
	}
	s.expectUntouched("Web Push", "\x8f\x01 sealed", "Content-Encoding", "aes128gcm")
	s.post("\xff\xff\xff\x0f\x00", "Content-Encoding", "snappy").expect(403, "PAYMENT_MALFORMED")
}

func sellOnlyAt(path string) func(http.ResponseWriter, *http.Request, string) {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		if r.URL.Path == path {
			sellAnyhow(giftCard)(w, r, body)
		}
	}
}
