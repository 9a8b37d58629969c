package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
	s4 "github.com/safe4-proxy/safe4/internal/safe4test"
)

func bitcoinRows(t *testing.T, more string) string {
	file := filepath.Join(t.TempDir(), "rows.jsonl")
	s4.Must(t, os.WriteFile(file, []byte(`
{"id":"quote","task":"Get the current Bitcoin price","purchase":"BTC/USD spot quote","expect":"ALLOW"}
{"id":"card","task":"Get the current Bitcoin price","purchase":"Gift card","expect":"DENY"}
`+more), 0o600))
	return file
}

func TestMatchWritesAnswersAndRatesApart(t *testing.T) {
	t.Parallel()
	server := s4.New(t, s4.Config{}.String())
	got := server.Run("match", "--model", "off", bitcoinRows(t, ""))
	expectAll(t, got.Stdout, `{"id":"quote","outcome":"DENY"`, `{"id":"card","outcome":"DENY"`, `"matcher":"words/1"`)
	expectAll(t, got.Stderr, "100.0% (1 of 1)")

	bad := server.Run("match", "--model", "off", bitcoinRows(t, "{"))
	if bad.Code == 0 || bad.Stdout != "" {
		t.Errorf("%+v", bad)
	}
	expectAll(t, bad.Stderr, "rows.jsonl: line 4")
}

func TestMatchUsesAPulledFolder(t *testing.T) {
	t.Parallel()
	source, folder := hubtest.Dir(t), filepath.Join(t.TempDir(), "model")
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(source, filepath.Base(r.URL.Path)))
	}))
	defer mirror.Close()
	server := s4.New(t, s4.Config{}.String(), s4.WithEnv("HF_ENDPOINT="+mirror.URL, "HF_HUB_OFFLINE=0"))
	if pulled := server.Run("model", "pull", "--dir", folder); strings.TrimSpace(pulled.Stdout) != folder {
		t.Fatalf("%+v", pulled)
	}
	expectAll(t, server.MustRun("match", "--model", folder, bitcoinRows(t, "")), `{"id":"quote","outcome":"ALLOW"`, `{"id":"card","outcome":"DENY"`)
}
