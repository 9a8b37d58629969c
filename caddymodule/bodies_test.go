package caddymodule_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
	"github.com/safe4-proxy/safe4/x402/x402test"
)

func TestPaymentInACompressedBodyIsJudged(t *testing.T) {
	server := eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			if request.Header.Get("Content-Encoding") == "" {
				expectEqual(r, "the unpaid body", string(body), `{"q":"competitor pricing"}`)
				x402test.WriteChallenge(w, request, r.listing)
			}
			_, _ = w.Write(body)
		})
		for _, knownLength := range []bool{true, false} {
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			fmt.Fprintf(packer, `{"q":"competitor pricing","pay":%s}`, decoded(r, r.sign()))
			s4.Must(r, packer.Close())
			request := s4.NewRequest("POST", r.url, packed.String(), "Content-Encoding", "gzip", "Content-Type", "application/json")
			if !knownLength {
				request.ContentLength = -1
			}
			expectEqual(r, "the body is as it was sent", r.Do(request).Expect(200, matched).Body == packed.String(), true)
		}
		r.expectSpent("0.50")
	})
	expectNoText(t, server.Log(), "x402Version")
}

func TestPaymentInAQueryStaysOutOfTheLog(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		payment := r.sign()
		r.Get(r.url+"?p="+payment).Expect(402, matched)
		expectEqual(r, "the unpaid query", r.seller.Requests(r.path)[0].URL.RawQuery, "")
		expectNoText(r, r.server.Log()+fmt.Sprint(r.server.Entries(r)), payment[:40])
	})
}

func TestPaymentLateInAStreamEndsIt(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		got := make(chan []byte, 1)
		r.serve(func(_ http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			got <- body
		})
		request := s4.NewRequest("POST", r.url, strings.Repeat(`{"line":1}`+"\n", 100_000)+decoded(r, r.sign()))
		request.ContentLength = -1
		r.Do(request).Expect(403, "PAYMENT_UNSUPPORTED")
		expectNoText(r, string(s4.Receive(r, "the upload", got)), "signature")
	})
}

func TestRailPassesOnlyForItsService(t *testing.T) {
	seller := s4.NewTLSSeller(t)
	node := seller.Handle("/node", func(http.ResponseWriter, *http.Request) {})
	eachWay(t, s4.Config{Seller: seller, Safe4: s4.Block("service "+seller.Host+"/node", "rails evm-rpc")}, func(r *rig) {
		const call = `{"jsonrpc":"2.0","id":1,"method":"eth_sendRawTransaction","params":["0x02"]}`
		r.Do(s4.NewRequest("POST", node, call)).Expect(200, "RAIL_NOT_CHECKED")
		r.Do(s4.NewRequest("POST", r.url, call)).Expect(403, "PAYMENT_UNSUPPORTED")
		r.Get(node, "Payment-Authorization", "Payment "+encoded(`{"payload":{}}`)).Expect(403, "PAYMENT_UNSUPPORTED")
		expectEqual(r, "requests", len(seller.Requests(r.path)), 0)
	})
}
