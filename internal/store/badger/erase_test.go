package badger

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value)
	return value
}

func TestWhatWasDeletedStaysSoAfterGarbageCollection(t *testing.T) {
	large, logKey := noise(2*maxTreeValueBytes), store.LogPrefix+"1"
	for name, c := range map[string]struct {
		first []store.Write
		// Each of later is a commit.
		later     [][]store.Write
		key, want string
	}{
		"a record":          {[]store.Write{{Key: "k", Value: large}}, [][]store.Write{{{Key: "k"}}}, "k", ""},
		"deleted twice":     {[]store.Write{{Key: "k", Value: large}}, [][]store.Write{{{Key: "k"}}, {{Key: "k"}}}, "k", ""},
		"one that shrank":   {[]store.Write{{Key: "k", Value: large}}, [][]store.Write{{{Key: "k", Value: []byte("1")}}, {{Key: "k"}}}, "k", ""},
		"an entry of a log": {[]store.Write{{Key: logKey, Value: large}}, [][]store.Write{{{Key: logKey}}}, logKey, ""},
		"a settled page": {
			[]store.Write{{Key: "spent", Value: []byte("1"), Passing: true}, {Key: "other", Value: large, Passing: true}},
			[][]store.Write{{{Key: "spent", Value: []byte("2"), Passing: true}, {Key: "other", Value: noise(journalBytes), Passing: true}}}, "spent", "2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			// Closing moves what was written from memory to a table.
			inTable := func(commits ...[]store.Write) {
				d := mustOpen(t, dir)
				for _, writes := range commits {
					commit(t, d, writes)
				}
				must(d.Close())
			}
			inTable([]store.Write{{Key: "garbage", Value: noise(64 << 10)}}, []store.Write{{Key: "garbage"}}, c.first)
			// Unmanaged, Badger learns what it may discard only some time after opening.
			db, err := badger.OpenManaged(tuned(dir).WithLogger(nil).WithCompactL0OnClose(true))
			must(err)
			db.SetDiscardTs(db.MaxVersion())
			must(db.Close())
			inTable(c.later...)
			d := mustOpen(t, dir)
			must(errors.Join(d.db.RunValueLogGC(deadShare), d.db.Flatten(1), d.Close()))

			d = mustOpen(t, dir)
			defer d.Close()
			snapshot, err := d.Snapshot(t.Context())
			must(err)
			defer snapshot.Release()
			var scanned []byte
			must(snapshot.Scan(c.key, "", func(_ string, value []byte) error {
				scanned = append([]byte{}, value...)
				return nil
			}))
			got, err := snapshot.Get(c.key)
			if string(got) != c.want || string(scanned) != c.want || (got == nil && scanned == nil) != (c.want == "") || err != nil {
				t.Errorf("read %.8q and scanned %.8q: %v", got, scanned, err)
			}
		})
	}
}

// Every page of the console scans the pending approvals, whose keys are long.
func TestOnlyAValueOfTheValueLogLeavesAnItemBehind(t *testing.T) {
	d := mustOpen(t, t.TempDir())
	defer d.Close()
	for size, leaves := range map[int]bool{maxTreeValueBytes - 1: false, maxTreeValueBytes: true} {
		key := strings.Repeat("k", size)
		commit(t, d, []store.Write{{Key: key, Value: noise(size)}})
		commit(t, d, []store.Write{{Key: key}})
		txn := d.db.NewTransaction(false)
		if _, err := txn.Get([]byte(key)); (err == nil) != leaves {
			t.Errorf("after a value of %d bytes: %v", size, err)
		}
		txn.Discard()
	}
}
