package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const content = "the weights of a small model"

var small = Model{Name: "maker/small", Revision: "abc", Files: []File{
	{"weights", fmt.Sprintf("%x", sha256.Sum256([]byte(content))), int64(len(content))},
}}

func serveHub(t *testing.T, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_HUB_OFFLINE", "")
}

func TestPullFetchesThePinnedRevisionOnceAndRepairsDamage(t *testing.T) {
	var requests atomic.Int32
	serveHub(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path == "/maker/small/resolve/abc/weights" {
			_, _ = io.WriteString(w, content)
		}
	})
	dir := filepath.Join(t.TempDir(), "new")
	var progress strings.Builder
	pull := func(wantRequests int32) {
		t.Helper()
		if err := small.Pull(t.Context(), dir, &progress); err != nil || small.Verify(dir) != nil || requests.Load() != wantRequests {
			t.Fatalf("error %v after %d requests, want none after %d", err, requests.Load(), wantRequests)
		}
	}
	pull(1)
	pull(1)
	if !strings.Contains(progress.String(), "=] 100%") {
		t.Errorf("progress: %q", progress.String())
	}
	if err := os.WriteFile(filepath.Join(dir, "weights"), []byte(strings.ToUpper(content)), 0o600); err != nil {
		t.Fatal(err)
	}
	if small.Present(dir) != nil || small.Verify(dir) == nil {
		t.Error("only Verify can see damage that keeps the size")
	}
	abandoned := filepath.Join(dir, "weights.1.partial")
	if err := errors.Join(os.WriteFile(abandoned, nil, 0o600), os.Chtimes(abandoned, time.Time{}, time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	pull(2)
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("files: %v", left)
	}
}

func TestFailedPullNamesTheCauseAndLeavesNothing(t *testing.T) {
	defer func(usual time.Duration) { stallTimeout = usual }(stallTimeout)
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"404 Not Found", http.NotFound},
		{"wrong checksum", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content[1:]) }},
		{"wrong checksum", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content+"more") }},
		{"nothing arrived", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
	} {
		if c.want == "nothing arrived" {
			stallTimeout = time.Millisecond
		}
		serveHub(t, c.handler)
		dir := t.TempDir()
		err := small.Pull(t.Context(), dir, nil)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), c.want) || len(left) > 0 {
			t.Errorf("got %v and files %v, want %q and none", err, left, c.want)
		}
	}
}

func TestOfflineAsksNobody(t *testing.T) {
	serveHub(t, func(http.ResponseWriter, *http.Request) { t.Error("the hub was asked") })
	t.Setenv("HF_HUB_OFFLINE", "1")
	if err := small.Pull(t.Context(), t.TempDir(), nil); err == nil || !strings.Contains(err.Error(), "HF_HUB_OFFLINE") {
		t.Error(err)
	}
}
