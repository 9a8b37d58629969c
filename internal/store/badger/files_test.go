package badger

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

func TestACrashWithALargerMemtableIsReadWhole(t *testing.T) {
	const records = 50_000
	dir, copied := t.TempDir(), t.TempDir()
	db, err := badger.Open(tuned(dir).WithLogger(nil).WithSyncWrites(false).WithMemTableSize(2 * memTableBytes))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	batch := db.NewWriteBatch()
	for i := range records {
		err = errors.Join(err, batch.Set(fmt.Append(nil, "k", i), make([]byte, maxTreeValueBytes-1)))
	}
	if err := errors.Join(err, batch.Flush(), os.CopyFS(copied, os.DirFS(dir))); err != nil {
		t.Fatal(err)
	}
	after := mustOpen(t, copied)
	defer after.Close()
	snapshot, _ := after.Snapshot(t.Context())
	defer snapshot.Release()
	if got := len(scan(t, snapshot, "", "")); got != records {
		t.Errorf("%d of %d records are left", got, records)
	}
}

func TestASmallCommitWritesLittleToTheDisk(t *testing.T) {
	written := func() (bytes int) {
		counts, err := os.ReadFile("/proc/self/io")
		if err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip("this system does not count a process's writes")
		}
		_, rest, _ := strings.Cut(string(counts), "\nwrite_bytes:")
		_, _ = fmt.Sscan(rest, &bytes)
		return bytes
	}
	d := mustOpen(t, t.TempDir())
	defer d.Close()
	const commits, most = 500, 64 << 10
	before := written()
	for i := range commits {
		commit(t, d, []store.Write{{Key: logKey(i), Value: noise(4 << 10)}})
	}
	if each := (written() - before) / commits; each > most {
		t.Errorf("a commit of 4 KB wrote %d KB", each>>10)
	}
}
