package x402

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func BenchmarkFindAndVerify(b *testing.B) {
	for _, name := range []string{
		plain, "v1-exact-evm", "v2-large-bazaar", "v2-exact-permit2", "v2-exact-permit2-eip2612", "v2-upto", "v2-exact-circle-gateway",
		"v2-auth-capture-eip3009", "v2-batch-deposit", "v2-batch-voucher", "v2-exact-solana", "v2-upto-solana",
	} {
		f := load(name)
		header, challenge := http.Header{f.Payment.Header: {f.Payment.Value}}, f.challenge()
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(reader.Verify(b.Context(), must(FindPayment(header)), challenge))
			}
		})
	}
}

func BenchmarkReadChallenge(b *testing.B) {
	header := load(plain).Challenge.header()
	for b.Loop() {
		must(ReadChallenge(header, nil))
	}
}

// ordinaryBodies makes, at about a size, the kinds of body that agents post. None of them pays.
func ordinaryBodies(size int) map[string][]byte {
	random := rand.NewChaCha8([32]byte{})
	noise, numbers := make([]byte, size), rand.New(random)
	must(random.Read(noise))
	list := func(next func(i int) string) []byte {
		text := []byte(`{"model":"small","input":[`)
		for i := 0; len(text) < size; i++ {
			text = append(append(text, next(i)...), ',')
		}
		return append(text[:len(text)-1], "]}"...)
	}
	conversation := func(text string, quote func(string) string) []byte {
		letters, at := []rune(strings.Repeat(text, 1+size/len(text))+text), 0
		return list(func(int) string {
			from := at
			at = min(at+100+numbers.IntN(min(size/4, 3000)), len(letters))
			return `{"role":"user","content":` + quote(string(letters[from:at])) + `}`
		})
	}
	files := func(pattern string) (text string) {
		for _, path := range must(filepath.Glob(pattern)) {
			text += string(must(os.ReadFile(path)))
		}
		return text
	}
	const foreign = "请比较三家公司的价格，并列出来源。Сравните цены трёх компаний. Résumé très détaillé.\n"
	return map[string][]byte{
		"chat":              chatBody(size),
		"code":              conversation(files("../internal/store/*.go")+`path.match(/^\/api\/v1\//)`, quote),
		"about payments":    conversation(files("../docs/schemes.md")+"Set x402Version and validBefore.", quote),
		"non-ASCII":         conversation(foreign, quote),
		"escaped non-ASCII": conversation(foreign, strconv.QuoteToASCII),
		"image":             []byte(`{"image":"data:image/jpeg;base64,/9j/` + encode(string(noise[:size*3/4])) + `"}`),
		"embeddings":        list(func(int) string { return strconv.FormatFloat(numbers.NormFloat64()/30, 'g', -1, 64) }),
		"records": list(func(i int) string {
			return fmt.Sprintf(`{"id":%d,"email":"user%d@example.com","status":"active","note":"Renewed the annual plan","created":"2026-03-04T10:20:30Z"}`, i*7919, i*31)
		}),
		"binary": noise,
	}
}

// BenchmarkBody does to each body what the proxy does to one that it holds, and to one that it streams.
func BenchmarkBody(b *testing.B) {
	for _, size := range []int{1000, 100_000, 1_000_000, 10_000_000} {
		bodies := ordinaryBodies(size)
		for _, name := range slices.Sorted(maps.Keys(bodies)) {
			run := func(way string, examine func(body []byte)) {
				b.Run(fmt.Sprintf("%s/%d/%s", way, size, name), func(b *testing.B) {
					b.SetBytes(int64(len(bodies[name])))
					for b.Loop() {
						examine(bodies[name])
					}
				})
			}
			if size <= MaxBodyBytes {
				run("whole", func(body []byte) { _, _ = must(ReadBody(body)), MayGetChallenge(body) })
			}
			run("streamed", func(body []byte) { must(io.Copy(io.Discard, NewGuard(bytes.NewReader(body), nil))) })
		}
	}
}

func BenchmarkPaidCall(b *testing.B) {
	body := []byte(load("v2-mcp-json").Payment.Message)
	for b.Loop() {
		must(ReadBody(body))
	}
}
