package match

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
	"github.com/safe4-proxy/safe4/internal/match/hub"
	"github.com/safe4-proxy/safe4/internal/match/hub/hubtest"
)

func TestValidateNamesTheFix(t *testing.T) {
	for want, c := range map[string]Config{
		"safe4 model pull --dir ./missing":   {Model: "./missing"},
		"vocab.txt":                          {Model: t.TempDir()},
		"name the folder":                    {Model: "match.go"},
		"only hub model":                     {Model: "sentence-transformers/all-mpnet-base-v2"},
		"write it like http://":              {Judge: &JudgeConfig{URL: "localhost:8081"}},
		"timeout -1ns is negative: write it": {Judge: &JudgeConfig{URL: "http://localhost", Timeout: -1}},
	} {
		if _, err := Open(t.Context(), c); err == nil || c.Validate() == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, model := range []string{"", ModelOff, hub.Pinned.Name} {
		if err := (Config{Model: model}).Validate(); err != nil {
			t.Error(err)
		}
	}
}

// firstStart gives a test an empty cache and a hub of its own.
func firstStart(t *testing.T, handler http.HandlerFunc) {
	server, home := httptest.NewServer(handler), t.TempDir()
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_HUB_OFFLINE": "", "XDG_CACHE_HOME": home, "HOME": home, "LocalAppData": home,
	} {
		t.Setenv(name, value)
	}
}

func TestFailedDownloadFallsBackToWords(t *testing.T) {
	firstStart(t, http.NotFound)
	var log strings.Builder
	m := open(t, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if m.Name() != Words().Name() || !strings.Contains(log.String(), "404") || !strings.Contains(log.String(), "safe4 model pull") {
		t.Errorf("%s, after: %s", m.Name(), log.String())
	}
}

func TestModelsLife(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody change a mapped file")
	}
	source := hubtest.Dir(t)
	firstStart(t, func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(source, filepath.Base(r.URL.Path)))
	})
	var progress strings.Builder
	first := open(t, Config{Progress: &progress})
	if !strings.HasPrefix(first.Name(), "all-MiniLM-L6-v2/") || !strings.Contains(progress.String(), "100%") {
		t.Fatalf("%s, after: %s", first.Name(), progress.String())
	}

	// The file is cut short under the running process.
	dir, _ := hub.Pinned.CacheDir()
	weights := filepath.Join(dir, encoder.WeightsFile)
	if err := os.Truncate(weights, 0); err != nil {
		t.Fatal(err)
	}
	if got := open(t, Config{}).Match(t.Context(), forDeck(Input{Purchase: "Competitor prices"})); got.Explanation != explainBroken {
		t.Errorf("a reload should share the weights, and survive their loss: %+v", got)
	}

	// A folder whose files have the right sizes and the wrong content.
	copied := filepath.Join(t.TempDir(), "copied")
	if err := errors.Join(os.Truncate(weights, hub.Pinned.Files[1].Bytes), os.Rename(dir, copied)); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), Config{Model: copied}); err == nil || !strings.Contains(err.Error(), "wrong checksum") {
		t.Error(err)
	}
}
