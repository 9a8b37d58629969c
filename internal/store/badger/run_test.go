package badger

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func logKey(number int) string { return fmt.Sprintf("%s%03d", store.LogPrefix, number) }

func commit(t storetest.T, to store.Driver, writes []store.Write) {
	tx, _ := to.Begin(context.Background())
	defer tx.Release()
	if err := tx.Commit(writes); err != nil {
		t.Fatal(err)
	}
}

func scan(t storetest.T, from store.Snapshot, prefix, start string) (records []string) {
	if err := from.Scan(prefix, start, func(key string, value []byte) error {
		records = append(records, key+"="+string(value))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return records
}

func TestRunsReadAsSingleRecordsWould(t *testing.T) {
	packed := mustOpen(t, t.TempDir())
	defer packed.Close()
	values := rapid.SampledFrom([][]byte{{}, []byte("a"), bytes.Repeat([]byte("entry"), 200), bytes.Repeat([]byte("x"), runBytes/2)})
	rapid.Check(t, func(t *rapid.T) {
		plain, end := new(storetest.Memory), 0
		both := func(writes []store.Write) {
			commit(t, packed, writes)
			commit(t, plain, writes)
		}
		defer func() { // the next case starts empty
			var all []store.Write
			for number := range end + 3 {
				all = append(all, store.Write{Key: logKey(number)})
			}
			both(append(all, store.Write{Key: "other"}))
		}()
		for range rapid.IntRange(1, 6).Draw(t, "commits") {
			writes := []store.Write{{Key: "other", Value: values.Draw(t, "other")}}
			for range rapid.IntRange(0, 5).Draw(t, "added") {
				end += rapid.IntRange(1, 2).Draw(t, "step")
				writes = append(writes, store.Write{Key: logKey(end), Value: values.Draw(t, "value")})
			}
			if rapid.IntRange(0, 3).Draw(t, "changes") == 0 {
				writes = append(writes, store.Write{Key: logKey(rapid.IntRange(0, end).Draw(t, "changed")), Value: rapid.SampledFrom([][]byte{nil, []byte("new")}).Draw(t, "to")})
			}
			both(writes)
		}
		got, _ := packed.Snapshot(t.Context())
		defer got.Release()
		want, _ := plain.Snapshot(t.Context())
		from := logKey(rapid.IntRange(0, end+1).Draw(t, "from"))
		for _, prefix := range []string{"", store.LogPrefix, from[:len(from)-1], from} {
			for _, start := range []string{"", from} {
				if got, want := scan(t, got, prefix, start), scan(t, want, prefix, start); !slices.Equal(got, want) {
					t.Fatalf("under %q from %q: got %.20q, want %.20q", prefix, start, got, want)
				}
			}
		}
		for number := end + 1; number >= 0; number-- {
			value, err := got.Get(logKey(number))
			if wanted, _ := want.Get(logKey(number)); err != nil || !bytes.Equal(value, wanted) || (value == nil) != (wanted == nil) {
				t.Fatalf("%d: got %.20q, %v, want %.20q", number, value, err, wanted)
			}
		}
	})
}

func TestEntriesOfACommitShareOneKey(t *testing.T) {
	d := mustOpen(t, t.TempDir())
	defer d.Close()
	entry := bytes.Repeat([]byte("entry"), 200)
	commit(t, d, []store.Write{{Key: logKey(1), Value: entry}, {Key: logKey(2), Value: entry}})
	txn := d.db.NewTransaction(true)
	defer txn.Discard()
	if _, err := txn.Get([]byte(logKey(1))); err == nil {
		t.Error("the first entry has a key of its own")
	}
	if txn.SetEntry(badger.NewEntry([]byte(logKey(2)), []byte("\x05broken")).WithMeta(packedMark)) != nil || txn.Commit() != nil {
		t.Fatal("the run could not be damaged")
	}
	snapshot, _ := d.Snapshot(t.Context())
	defer snapshot.Release()
	if _, err := snapshot.Get(logKey(1)); err == nil || !strings.Contains(err.Error(), `at "audit/002" are damaged`) {
		t.Errorf("got %v", err)
	}
}
