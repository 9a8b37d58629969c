package proxy_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/config"
)

func TestAnEchoedCredentialNeverReachesTheAgent(t *testing.T) {
	t.Parallel()
	const key, masked = "Bearer operators-key", "Bearer *************"
	s := newShop(t, &config.Service{Headers: map[string]string{"Authorization": key}}, func(w http.ResponseWriter, r *http.Request, _ string) {
		echo := r.Header.Get("Authorization")
		switch w.Header().Set("X-Seen", echo); r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			_, _ = io.WriteString(packed, echo)
			_ = packed.Close()
		case "/garbled":
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, strings.Fields(echo)[1]+"\r\n\r\n")
			_ = conn.Close()
		default:
			_, _ = io.WriteString(w, echo)
		}
	})
	for _, path := range []string{"/", "/gzip"} {
		got := s.do(s.request("GET", path, nil, "Accept-Encoding", "gzip")).expect(200, "")
		if got.body != masked || got.header.Get("X-Seen") != masked || got.header["Content-Encoding"] != nil {
			t.Errorf("%s: the agent got %v and %q", path, got.header, got.body)
		}
		if sent := s.arrivals()[0].header.Get("Authorization"); sent != key {
			t.Errorf("%s: the service got %q", path, sent)
		}
	}
	//nolint:bodyclose // there is no answer
	if _, err := s.RoundTrip(s.request("GET", "/garbled", nil)); err == nil || strings.Contains(err.Error(), "operators-key") {
		t.Errorf("a garbled answer gave %v", err)
	}
}

func TestAMethodOverrideIsHeldLikeItsMethod(t *testing.T) {
	t.Parallel()
	s := newShop(t, &config.Service{Approve: []config.Route{{Method: "DELETE", Path: "*"}}}, nil)
	const form = "application/x-www-form-urlencoded"
	for _, request := range []*http.Request{
		s.request("POST", "/?_%6dethod=DELETE", nil),
		s.request("POST", "/", nil, "X_HTTP_Method_Override", "DELETE"),
		s.request("POST", "/", strings.NewReader("a=1&_method=delete"), "Content-Type", form),
		s.request("POST", "/", strings.NewReader("_method=delete")),
		s.request("POST", "/", strings.NewReader(`{"_method":"DELETE"}`), "Content-Type", "application/json"),
	} {
		s.do(request).expect(403, "APPROVAL_REQUIRED")
	}
	s.post("payment_method=delete", "Content-Type", form).expect(200, "")
	if arrived := s.arrivals(); len(arrived) != 1 {
		t.Errorf("%d requests arrived, want 1", len(arrived))
	}
}
