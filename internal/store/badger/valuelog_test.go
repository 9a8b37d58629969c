package badger

import (
	"bytes"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
)

// The driver learns of a failed sync by Badger's wording, which an upgrade could change.
func TestBadgerStillReportsAFailedSyncInTheseWords(t *testing.T) {
	folder, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/dgraph-io/badger/v4").Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "value.go"))
	if err != nil || !bytes.Contains(source, []byte(`Errorf("`+syncFailure)) {
		t.Errorf("Badger's source does not have %q: %v", syncFailure, err)
	}
}

func TestNoCommitSucceedsAfterAFailedSync(t *testing.T) {
	opened, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	commit := func() error {
		tx, _ := opened.Begin(t.Context())
		defer tx.Release()
		return tx.Commit([]store.Write{{Key: "entry", Value: make([]byte, 2*maxTreeValueBytes)}})
	}
	if err := commit(); err != nil {
		t.Fatal(err)
	}
	opened.(*driver).db.Opts().Logger.Errorf(syncFailure+": %v\n", "input/output error")
	if err := commit(); err == nil || !strings.Contains(err.Error(), "failed to sync") {
		t.Errorf("got %v", err)
	}
}
