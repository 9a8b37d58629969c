package proxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestBodiesWrittenInBulkArriveWhole(t *testing.T) {
	seller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer seller.Close()
	transport := &http.Transport{DialContext: new(net.Dialer).DialContext}
	defer transport.CloseIdleConnections()
	WriteInBulk(transport)
	for _, size := range []int{1, smallestLoan - 1, smallestLoan, 3*largestWrite + 1, 100_000} {
		text := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(text)
		out := httptest.NewRequest(http.MethodPost, seller.URL, bytes.NewReader(text))
		response, err := transport.RoundTrip(out)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(response.Body); err != nil || !bytes.Equal(got, text) {
			t.Errorf("of %d bytes, %d came back, and %v", size, len(got), err)
		}
		_ = response.Body.Close()
	}
}
