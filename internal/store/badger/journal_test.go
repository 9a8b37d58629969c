package badger

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestAJournalReadsAsTheTreeWould(t *testing.T) {
	dir, keys := t.TempDir(), []string{"a", "a/1", "a/2", "b", "b/1", "c"}
	// Three of the large values settle a journal.
	values := rapid.SampledFrom([][]byte{nil, nil, {}, []byte("1"), []byte("2"), bytes.Repeat([]byte("x"), journalBytes/3)})
	journaled, plain := mustOpen(t, dir), new(storetest.Memory)
	defer func() { _ = journaled.Close() }()
	rapid.Check(t, func(t *rapid.T) {
		var got, want []store.Snapshot
		snapshot := func() {
			one, err := journaled.Snapshot(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			other, _ := plain.Snapshot(t.Context())
			got, want = append(got, one), append(want, other)
		}
		if rapid.IntRange(0, 9).Draw(t, "reopens") == 0 {
			_ = journaled.Close()
			reopened, err := Open(dir, quiet)
			if err != nil {
				t.Fatal(err)
			}
			journaled = reopened.(*driver)
		}
		snapshot()
		for range rapid.IntRange(1, 8).Draw(t, "commits") {
			var writes []store.Write
			for _, key := range rapid.SliceOfDistinct(rapid.SampledFrom(keys), rapid.ID).Draw(t, "keys") {
				before, _ := want[len(want)-1].Get(key)
				writes = append(writes, store.Write{Key: key, Value: values.Draw(t, "value"), Passing: rapid.Bool().Draw(t, "passing"), Fresh: before == nil})
			}
			commit(t, journaled, writes)
			commit(t, plain, writes)
			snapshot()
		}
		// Every snapshot is read only now, so each must have stood still.
		for i := range got {
			defer got[i].Release()
			prefix, from := rapid.SampledFrom([]string{"", "a", "a/", "b"}).Draw(t, "prefix"), rapid.SampledFrom(append(keys, "")).Draw(t, "from")
			if got, want := scan(t, got[i], prefix, from), scan(t, want[i], prefix, from); !slices.Equal(got, want) {
				t.Fatalf("snapshot %d under %q from %q: got %.20q, want %.20q", i, prefix, from, got, want)
			}
			for _, key := range keys {
				value, err := got[i].Get(key)
				if wanted, _ := want[i].Get(key); err != nil || !bytes.Equal(value, wanted) || (value == nil) != (wanted == nil) {
					t.Fatalf("snapshot %d, %s: got %.20q, %v, want %.20q", i, key, value, err, wanted)
				}
			}
		}
	})
}

func TestTheLargestSettlementFitsInOneTransaction(t *testing.T) {
	d := mustOpen(t, t.TempDir())
	defer d.Close()
	// The store ends a batch after 2,048 records.
	for batch, size := range []int{1800, 2100, 2100} {
		var writes []store.Write
		for i := range size {
			writes = append(writes, store.Write{Key: store.HashedKey("attempts/", logKey(batch), logKey(i)), Value: make([]byte, maxTreeValueBytes-1), Passing: true})
		}
		if commit(t, d, writes); (d.journal.pages == 1) != (batch == 0) {
			t.Errorf("after batch %d the journal has %d pages", batch, d.journal.pages)
		}
	}
}

func TestAPassingWriteOutlastsACrash(t *testing.T) {
	dir, copied := t.TempDir(), t.TempDir()
	d := mustOpen(t, dir)
	defer d.Close()
	commit(t, d, []store.Write{{Key: "spent", Value: []byte("1")}})
	commit(t, d, []store.Write{{Key: "spent", Value: []byte("2"), Passing: true}})
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	after := mustOpen(t, copied)
	defer after.Close()
	snapshot, _ := after.Snapshot(t.Context())
	defer snapshot.Release()
	if got := scan(t, snapshot, "", ""); !slices.Equal(got, []string{"spent=2"}) {
		t.Errorf("got %q", got)
	}
}
