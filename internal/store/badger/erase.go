package badger

import "github.com/dgraph-io/badger/v4"

// erasedMark is the user metadata of an empty item that stands for none.
//
// Badger can bring back a value that was deleted from its value log: the collector
// moves it while it is still in the tree, and a compaction that misses the moved
// copy drops the tombstone. An item is never dropped, so it hides such a copy for good.
const erasedMark = 2

func erased(item *badger.Item) bool { return item.UserMeta() == erasedMark }

// erase stages a deletion. Where a tombstone will do, scans have no item to step over later.
func (t *writeTx) erase(key []byte) error {
	if t.driver.wasLarge(key) {
		return t.txn.SetEntry(badger.NewEntry(key, nil).WithMeta(erasedMark))
	}
	return t.txn.Delete(key)
}

// wasLarge reports whether the tree has a version of a key that may lie in the value log.
func (d *driver) wasLarge(key []byte) bool {
	// In the writer's transaction, each iterator would sort all that is staged.
	reader := d.db.NewTransaction(false)
	defer reader.Discard()
	versions := reader.NewKeyIterator(key, badger.IteratorOptions{})
	defer versions.Close()
	for versions.Rewind(); versions.Valid(); versions.Next() {
		if item := versions.Item(); item.EstimatedSize()-item.KeySize() >= maxTreeValueBytes {
			return true
		}
	}
	return false
}
