package badger

import (
	"bytes"

	"github.com/dgraph-io/badger/v4"
)

// erasedMark is the user metadata of an empty item that stands for none.
//
// Badger can bring back a value that was deleted from its value log: the collector
// moves it while it is still in the tree, and a compaction that misses the moved
// copy drops the tombstone. An item is never dropped, so it hides such a copy for good.
const erasedMark = 2

func erased(item *badger.Item) bool { return item.UserMeta() == erasedMark }

// eraser stages the deletions of one commit.
type eraser struct {
	txn *badger.Txn
	// versions is made for the first deletion.
	versions *badger.Iterator
}

func (e *eraser) erase(key []byte) error {
	if e.versions == nil {
		e.versions = e.txn.NewIterator(badger.IteratorOptions{AllVersions: true})
	}
	for e.versions.Seek(key); e.versions.Valid() && bytes.Equal(e.versions.Item().Key(), key); e.versions.Next() {
		if e.versions.Item().EstimatedSize() >= maxTreeValueBytes {
			return e.txn.SetEntry(badger.NewEntry(key, nil).WithMeta(erasedMark))
		}
	}
	// A tombstone will do, and leaves nothing for scans to step over.
	return e.txn.Delete(key)
}

func (e *eraser) close() {
	if e.versions != nil {
		e.versions.Close()
	}
}
