package caddymodule_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func TestUnpaidTrafficIsLeftAlone(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body)
			w.Header()["Content-Type"] = nil
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.Header().Set("Server", "seller")
			_, _ = w.Write(body)
		})
		const query = "?b=%2F;x&a=1+2&api_key=0123456789abcdef0123456789&empty"
		body := "<html>\x00\xff\r\n" + strings.Repeat("x", 2<<20)
		headers := []string{"api_key", "k", "x.trace", "t", "Authorization", "Bearer b", "X-Api-Key", "s", "X-Many", "1", "X-Many", "2", "User-Agent", "agent"}
		direct := s4.Do(r, r.seller.Client(), s4.NewRequest("PUT", r.url+query, body, headers...))
		want := r.lastRequest()
		through := r.Do(s4.NewRequest("PUT", r.url+query, body, headers...)).Expect(200, "")
		got := r.lastRequest()

		expectEqual(r, "the request", fmt.Sprint(got.Host, got.RequestURI, got.Header), fmt.Sprint(want.Host, want.RequestURI, want.Header))
		direct.Header.Del("Date")
		through.Header.Del("Date")
		expectEqual(r, "the answer's headers", fmt.Sprint(through.Header), fmt.Sprint(direct.Header))
		expectEqual(r, "the body is whole", through.Body == body, true)
		expectEqual(r, "entries", len(r.server.Entries(r)), 0)
	})
}

func TestPaidRequestGainsAndLosesNoHeader(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		sent := s4.NewRequest("GET", r.url, "", paymentHeader, r.sign(), "api_key", "k", "User-Agent", "agent", "Via", "1.1 sidecar")
		r.Do(sent).Expect(200, matched)
		expectEqual(r, "headers", fmt.Sprint(r.lastRequest().Header), fmt.Sprint(sent.Header))
	})
}

func TestUploadIsAnsweredWhileItIsSent(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		if r.way == s4.Firewall {
			return // on HTTP/1.1 that is Caddy's enable_full_duplex
		}
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			for lines := bufio.NewScanner(request.Body); lines.Scan(); w.(http.Flusher).Flush() {
				fmt.Fprintln(w, lines.Text())
			}
		})
		body, sender := io.Pipe()
		defer sender.Close()
		request := s4.NewRequest("POST", r.url, "")
		request.Body, request.GetBody, request.ContentLength = body, nil, -1
		go fmt.Fprintln(sender, "ping")
		response, err := r.Client.Do(request)
		s4.Must(r, err)
		defer response.Body.Close()
		stream := socket{sender, bufio.NewReader(response.Body)}
		for range 2 {
			expectEqual(r, "echo", stream.echoes(), true)
		}
	})
}

func TestEventsArriveAsTheyAreSent(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		seen := make(chan struct{})
		stream := func(w http.ResponseWriter, request *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for i := range 3 {
				fmt.Fprintf(w, "data: %d\n\n", i)
				w.(http.Flusher).Flush()
				select {
				case <-seen:
				case <-request.Context().Done():
				}
			}
		}
		for _, serve := range []func(http.HandlerFunc){r.serve, r.onPayment} {
			serve(stream)
			response, err := r.Wallet.Buy(r.Context(), r.Client, r.url)
			s4.Must(r, err)
			for i := range 3 {
				event := make([]byte, len("data: 0\n\n"))
				_, err := io.ReadFull(response.Body, event)
				s4.Must(r, err)
				expectEqual(r, "event", string(event), fmt.Sprintf("data: %d\n\n", i))
				seen <- struct{}{}
			}
			s4.Must(r, response.Body.Close())
		}
		r.expectPayments(1)
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(func(w http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body)
			w.Header().Set("Trailer", "X-Echo")
			fmt.Fprint(w, "body")
			w.Header().Set("X-Echo", request.Trailer.Get("X-Sum"))
		})
		request := s4.NewRequest("POST", r.url, "upload")
		request.ContentLength, request.Trailer = -1, http.Header{"X-Sum": {"42"}}
		expectEqual(r, "the trailer", r.Do(request).Expect(200, "").Trailer.Get("X-Echo"), "42")

		request = s4.NewRequest("POST", r.url, "upload")
		request.ContentLength, request.Trailer = -1, http.Header{paymentHeader: {r.sign()}}
		r.Do(request).Expect(403, "PAYMENT_MALFORMED")
	})
}

func TestAnswerThatBreaksOffIsNotPassedAsWhole(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.serve(breakOff)
		expectBrokenAnswer(r, s4.NewRequest("GET", r.url, ""))
	})
}

func breakOff(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, "the first half")
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func expectBrokenAnswer(r *rig, request *http.Request) {
	r.Helper()
	response, err := r.Client.Do(request)
	if err == nil {
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
	}
	if err == nil && response.StatusCode == 200 {
		r.Error("half an answer passed for a whole one")
	}
}

// socket is an upgraded connection to a seller that echoes lines.
type socket struct {
	io.Writer
	lines *bufio.Reader
}

func openSocket(r *rig) socket {
	r.Helper()
	r.serve(func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		}
	})
	response, err := r.Client.Transport.RoundTrip(s4.NewRequest("GET", r.url, "", "Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Key", "a2V5"))
	s4.Must(r, err)
	r.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusSwitchingProtocols {
		r.Fatalf("the upgrade got %s", response.Status)
	}
	return socket{response.Body.(io.Writer), bufio.NewReader(response.Body)}
}

func (s socket) echoes() bool {
	fmt.Fprintln(s, "ping")
	line, _ := s.lines.ReadString('\n')
	return line == "ping\n"
}

func TestWebSocketPasses(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		if !r.way.HTTP2 {
			expectEqual(r, "echo", openSocket(r).echoes(), true)
			expectEqual(r, "the key", r.lastRequest().Header.Get("Sec-WebSocket-Key"), "a2V5")
		}
	})
}

func TestHopByHopTricksCarryNoPayment(t *testing.T) {
	eachWay(t, s4.Config{Seller: s4.NewSeller(t)}, func(r *rig) {
		if r.way.HTTP2 {
			return // it has neither header
		}
		r.Get(r.url, paymentHeader, r.sign(), "Connection", "keep-alive, payment-signature").Expect(403, "PAYMENT_MALFORMED")
		r.expectSpent("0")
		r.Get(r.url, "Connection", "Upgrade", "Upgrade", "h2c").Expect(402, "")
		expectEqual(r, "the upgrade", r.lastRequest().Header.Get("Upgrade"), "")
	})
}

func TestPaidGETHasNoBodyOverHTTP2(t *testing.T) {
	eachWay(t, s4.Config{}, func(r *rig) {
		r.Buy(r.url).Expect(200, matched)
		// Some CDNs refuse a GET whose headers do not end its stream.
		expectEqual(r, "protocol and length", fmt.Sprint(r.lastRequest().ProtoMajor, r.lastRequest().ContentLength), "2 0")
	})
}
