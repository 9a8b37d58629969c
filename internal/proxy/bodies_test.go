package proxy_test

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/safe4-proxy/safe4/internal/config"
	"github.com/safe4-proxy/safe4/internal/firewall"
	"github.com/safe4-proxy/safe4/internal/proxy"
	"github.com/safe4-proxy/safe4/x402"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

var codings = []string{"gzip", "deflate", "br", "zstd", "aws-chunked"}

func compressor(coding string, to io.Writer) io.WriteCloser {
	switch coding {
	case "gzip":
		return must(gzip.NewWriterLevel(to, gzip.BestSpeed))
	case "deflate":
		return must(zlib.NewWriterLevel(to, zlib.BestSpeed))
	case "br":
		return brotli.NewWriterLevel(to, 1)
	case "zstd":
		return must(zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1)))
	}
	return httputil.NewChunkedWriter(to)
}

func compress(coding, text string) string {
	var packed strings.Builder
	w := compressor(coding, &packed)
	must(io.WriteString(w, text))
	check(w.Close())
	return packed.String()
}

// salvage is all that a seller can decode of a body that may have been cut off.
func salvage(coding, packed string) string {
	var from io.Reader = strings.NewReader(packed)
	var err error
	switch coding {
	case "gzip":
		from, err = gzip.NewReader(from)
	case "deflate":
		from, err = zlib.NewReader(from)
	case "br":
		from = brotli.NewReader(from)
	case "zstd":
		from, err = zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(from)
	return string(text)
}

// filler is lines of text that compress to about half.
func filler(size int) string {
	var text strings.Builder
	noise, line := rand.NewChaCha8([32]byte{}), make([]byte, 16)
	for text.Len() < size {
		must(noise.Read(line))
		text.WriteString(hex.EncodeToString(line) + "\n")
	}
	return text.String()
}

// sellAnyhow asks for payment until it sees one, wherever that stands.
func sellAnyhow(listing x402test.Listing) func(http.ResponseWriter, *http.Request, string) {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		if !proxy.Pays(r.Header, r.URL.RawQuery, []byte(body)) {
			x402test.WriteChallenge(w, r, listing)
		}
	}
}

// disguises are requests that carry a payment outside its header.
func disguises(s *stand, p payment) map[string]*http.Request {
	body := `{"city":"Oslo","pay":` + p.json + `}`
	post := func(body string, headers ...string) *http.Request {
		return s.request("POST", "/", strings.NewReader(body), headers...)
	}
	all := map[string]*http.Request{
		"object":       post(body),
		"string":       post(`{"pay":` + quote(p.json) + `}`),
		"base64":       post(`{"pay":"` + p.header + `"}`),
		"escaped keys": post(strings.ReplaceAll(body, "x402Version", `\u0078402\u0056ersion`)),
		"as an image":  post(body, "Content-Type", "image/png"),
		"at 3 MiB":     post(`{"text":` + quote(filler(3<<20)) + `,"pay":` + p.json + `}`),
		"twice packed": post(compress("br", compress("gzip", body)), "Content-Encoding", "gzip, BR"),
		"no coding":    post(body, "Content-Encoding", "UTF-8"),
		"expecting":    post(body, "Expect", "100-continue"),
		"byte by byte": s.request("POST", "/", iotest.OneByteReader(strings.NewReader(body)), "Content-Type", "application/json"),
		"chunked gzip": s.request("POST", "/", chunked(compress("gzip", body)), "Content-Type", "application/json", "Content-Encoding", "gzip"),
		"in a GET":     s.request("GET", "/", strings.NewReader(body)),
		"query":        s.request("GET", "/?city=Oslo&p="+url.QueryEscape(p.header), nil),
		"query JSON":   s.request("GET", "/?p="+url.QueryEscape(p.json)+"&city=Oslo", nil),
		"everywhere":   s.request("POST", "/?p="+p.header, strings.NewReader(body), "X-Payment", p.header),
	}
	for _, coding := range codings {
		all[coding] = post(compress(coding, body), "Content-Encoding", coding)
	}
	return all
}

func TestNoDisguiseHidesAPayment(t *testing.T) {
	s, p := newShop(t, nil, sellAnyhow(giftCard)), sign(report)
	for name, request := range disguises(s, p) {
		s.forget()
		answer, arrived := s.do(request), s.arrivals()
		if answer.header.Get("Safe4-Reason") != offTask || len(arrived) != 1 || p.isIn(arrived[0]) || arrived[0].header.Get("Content-Encoding") != "" {
			t.Errorf("%s: got %.200s, and the seller %.300v", name, answer.body, arrived)
		}
	}
	s.expectSpent("0")
	s.expectUnrecorded(p.signature, p.header[:40], "x402Version")
}

func TestAllowedPaymentLeavesAsItCame(t *testing.T) {
	s, p := newShop(t, nil, sellAnyhow(report)), sign(report)
	originals := disguises(s, p)
	for name, request := range disguises(s, p) {
		answer, arrived := s.do(request), s.arrivals()
		var sent []byte
		if request.Body != nil {
			sent = must(io.ReadAll(originals[name].Body))
		}
		if last := arrived[len(arrived)-1]; answer.header.Get("Safe4-Reason") != allowed || last.body != string(sent) || last.target != request.URL.RequestURI() {
			t.Errorf("%s: got %.200s, and the seller %.300v", name, answer.body, last)
		}
	}
	s.expectSpent("0.01")
}

func TestUnreadableBodiesStayIn(t *testing.T) {
	s, p := newShop(t, nil, nil), sign(report)
	packed := compress("gzip", p.json)
	bomb := strings.Repeat(compress("zstd", strings.Repeat("\n", 8<<20)), 400)
	for name, c := range map[string]struct{ body, header, value, cause string }{
		"falsely labelled": {p.json, "Content-Encoding", "gzip", "invalid header"},
		"cut short":        {packed[:len(packed)-12], "Content-Encoding", "gzip", "unexpected EOF"},
		"unknown coding":   {packed, "Content-Encoding", "lz4", "lz4"},
		"too many codings": {packed, "Content-Encoding", "gzip,gzip,gzip,gzip", "more than 3 times"},
		"after the end":    {compress("deflate", "{}") + p.json, "Content-Encoding", "deflate", "cannot be judged"},
		"bomb":             {bomb, "Content-Encoding", "zstd", "expands"},
		"UTF-7":            {"+AHs-", "Content-Type", `application/json; charset="UTF-7"`, "UTF-7"},
		"form":             {"note=100%&p=" + url.QueryEscape(p.json), "Content-Type", "application/x-www-form-urlencoded", "percent-encoding"},
		"beside a header":  {filler(x402.MaxBodyBytes) + sign(report).json, "Payment-Signature", p.header, "request of its own"},
	} {
		if answer := s.post(c.body, c.header, c.value); answer.status != 403 || !strings.Contains(answer.body, c.cause) || s.arrivals() != nil {
			t.Errorf("%s: got %d %.300s", name, answer.status, answer.body)
		}
	}
	broken := strings.Replace(p.json, `"value"`, `"Value"`, 1)
	s.do(s.request("GET", "/?p="+url.QueryEscape(broken), nil)).expect(403, "PAYMENT_MALFORMED")
	s.expectUnrecorded(p.signature, "x402Version")
}

func TestPaymentInALargeUploadStopsIt(t *testing.T) {
	p, padding := sign(report), filler(9<<20)
	for _, coding := range append(codings, "identity") {
		t.Run(coding, func(t *testing.T) {
			t.Parallel()
			got := make(chan string, 1)
			s := newStand(t, nil, func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				got <- string(body)
			})
			body := padding + p.json + padding[:1<<20]
			if coding != "identity" {
				body = compress(coding, body)
			}
			s.post(body, "Content-Encoding", coding).expect(403, "PAYMENT_UNSUPPORTED")
			if text := salvage(coding, receive(t, got)); len(text) < len(padding)/2 || strings.Contains(text, "signature") {
				t.Errorf("the seller can read %d bytes, which end in %q", len(text), text[max(0, len(text)-100):])
			}
			if entries := s.entries(""); len(entries) != 1 {
				t.Errorf("the entries are %v", entries)
			}
		})
	}
}

func TestLargeUploadPassesUnchangedInLittleMemory(t *testing.T) {
	const size, mostHeld = 48 << 20, 24 << 20
	text := filler(size)
	for _, coding := range append(codings, "identity") {
		body := text
		if coding != "identity" {
			body = compress(coding, text)
		}
		var before, during runtime.MemStats
		s := newStand(t, nil, func(w http.ResponseWriter, r *http.Request) {
			piece := make([]byte, 64<<10)
			for at := 0; ; at += len(piece) {
				n, err := io.ReadFull(r.Body, piece)
				if !strings.HasPrefix(body[at:], string(piece[:n])) || err != nil {
					fmt.Fprint(w, body[at:] == string(piece[:n]))
					return
				} else if at == len(body)/2/len(piece)*len(piece) {
					runtime.GC()
					runtime.ReadMemStats(&during)
				}
			}
		})
		runtime.GC()
		runtime.ReadMemStats(&before)
		answer := s.do(s.request("PUT", "/", chunked(body), "Content-Encoding", coding))
		held := int64(during.HeapAlloc) - int64(before.HeapAlloc)
		if t.Logf("%s: %d KiB held", coding, held>>10); answer.body != "true" || held > mostHeld {
			t.Errorf("%s: unchanged is %.200s", coding, answer.body)
		}
	}
}

func TestSellerMaySpeakFirstAndThenInTurns(t *testing.T) {
	s := newStand(t, nil, func(w http.ResponseWriter, r *http.Request) {
		check(http.NewResponseController(w).EnableFullDuplex())
		for lines, say := bufio.NewScanner(r.Body), "hello"; say != ""; say = lines.Text() {
			fmt.Fprintln(w, say)
			w.(http.Flusher).Flush()
			lines.Scan()
		}
	})
	body, toSeller := io.Pipe()
	defer toSeller.Close()
	fromSeller, p := s.open(s.request("POST", "/", body)), sign(report)
	for _, turn := range [][2]string{{"hello\n", `{"a":1}` + "\n"}, {`{"a":1}` + "\n", p.json + "\n"}} {
		if got := must(fromSeller.ReadString('\n')); got != turn[0] {
			t.Fatalf("the seller said %q", got)
		}
		must(io.WriteString(toSeller, turn[1]))
	}
	if rest, _ := io.ReadAll(fromSeller); len(rest) > 0 || s.lastEntry("decision").Reason != "PAYMENT_UNSUPPORTED" {
		t.Errorf("the seller echoed %q", rest)
	}
}

type watchedReader struct{ read bool }

func (r *watchedReader) Read([]byte) (int, error) {
	r.read = true
	return 0, io.EOF
}

func TestSellerCanTurnDownAnUploadThatAsksFirst(t *testing.T) {
	s := newStand(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	for _, length := range []int64{-1, 1 << 30} {
		body := &watchedReader{}
		request := s.request("PUT", "/", body, "Expect", "100-continue")
		request.ContentLength = length
		if s.do(request).expect(413, ""); body.read {
			t.Errorf("a body of length %d was asked for", length)
		}
	}
}

func TestPaymentToAFacilitatorNeedsTheOperatorsWord(t *testing.T) {
	p := sign(report)
	body := `{"x402Version":2,"paymentPayload":` + p.json + `,"paymentRequirements":{}}`
	s := newShop(t, nil, nil)
	if refused := s.do(s.request("POST", "/settle", strings.NewReader(body))).expect(403, "PAYMENT_UNSUPPORTED"); !strings.Contains(refused.body, "service entry") || s.arrivals() != nil {
		t.Errorf("got %s", refused.body)
	}
	s = newShop(t, &config.Service{Description: "Weather reports"}, nil)
	for _, step := range []string{"/verify", "/settle"} {
		s.do(s.request("POST", step, strings.NewReader(body))).expect(200, allowed)
	}
	if s.expectSpent("0.01"); len(s.arrivals()) != 2 {
		t.Error("the facilitator was asked for terms")
	}
	s = newShop(t, &config.Service{Description: "Weather reports"}, sellAnyhow(giftCard))
	s.do(s.request("POST", "/gift", strings.NewReader(body))).expect(403, offTask)
	s.do(s.request("POST", "/gift/verify", strings.NewReader(body), "Payment-Signature", p.header)).expect(403, offTask)
}

func TestHumanIsShownAHeldRequestWithoutItsPayment(t *testing.T) {
	s, p := newShop(t, &config.Service{Approve: []config.Route{{Method: "POST", Path: "/*"}}}, nil), sign(report)
	var made firewall.Decision
	answer := s.post(compress("gzip", `{"city":"Oslo","pay":`+p.json+`}`), "Content-Encoding", "gzip").expect(403, "APPROVAL_REQUIRED")
	check(json.Unmarshal([]byte(answer.body), &made))
	if held := must(s.firewall.AwaitApproval(t.Context(), made.ApprovalID, 0)); held.Body != `{"city":"Oslo"}` {
		t.Errorf("the human is shown %q", held.Body)
	}
	overridden := s.post(`{"city":"Oslo"}`, "X-HTTP-Method-Override", "DELETE").expect(403, "APPROVAL_REQUIRED")
	if strings.Contains(overridden.body, made.ApprovalID) || s.lastEntry("decision").Facts.Request.Method != "POST as DELETE" {
		t.Errorf("one yes would let out a POST and a DELETE: %s", overridden.body)
	}
}

// BenchmarkUnpaidPost is the inspector's own work on 100 KB of JSON, with a seller that costs nothing.
func BenchmarkUnpaidPost(b *testing.B) {
	rows := `{"rows":[` + strings.Repeat(`{"id":7919,"email":"user31@example.com","status":"active","note":"Renewed the annual plan"},`, 1100) + `{}]}`
	for name, body := range map[string]string{"small": `{"city":"Oslo"}`, "records": rows, "tool call": toolCall(1, `"arguments":`+rows)} {
		b.Run(name, func(b *testing.B) {
			s := newStand(b, nil, nil)
			s.transport = transportFunc(func(r *http.Request) (*http.Response, error) {
				must(io.Copy(io.Discard, r.Body))
				check(r.Body.Close())
				return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewBufferString("{}"))}, nil
			})
			b.ReportAllocs()
			for b.Loop() {
				s.post(body)
			}
		})
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
