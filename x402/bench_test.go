package x402

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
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

func BenchmarkBody(b *testing.B) {
	var rows []tree
	for i := range 780 {
		rows = append(rows, tree{"id": i * 7919, "email": fmt.Sprintf("user%d@example.com", i*31), "status": "active", "note": "Renewed the annual plan", "created": "2026-03-04T10:20:30Z"})
	}
	records := tree{"rows": rows}.json()
	noise := make([]byte, 100_000)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	for name, body := range map[string][]byte{
		"chat": chatBody(100_000), "records": records,
		"binary": noise, "image": []byte(`{"image":"/9j/` + encode(string(noise[:75_000])) + `"}`),
		"paid call": []byte(load("v2-mcp-json").Payment.Message),
	} {
		b.Run("whole/"+name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				must(ReadBody(body))
			}
		})
		if name == "paid call" {
			continue
		}
		b.Run("streamed/"+name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				must(io.Copy(io.Discard, NewGuard(bytes.NewReader(body), nil)))
			}
		})
	}
}
