package badger

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

// tx reads the tree, the runs of the log and the journal as one set of records.
type tx struct {
	txn     *badger.Txn
	journal journalView
	// lastRun spares a reader of neighbouring entries the unpacking of each.
	lastRun atomic.Pointer[run]
}

func (t *tx) Get(key string) ([]byte, error) {
	if inLog(key) {
		held, err := t.runAt(key)
		return bytes.Clone(held.find(key)), err
	} else if value, found := t.journal.find(key); found {
		return bytes.Clone(value), nil
	}
	item, err := t.txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) || err == nil && erased(item) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return item.ValueCopy([]byte{})
}

func (t *tx) Scan(prefix, from string, visit func(key string, value []byte) error) error {
	newer := t.journal.list(prefix, from)
	// catchUp visits the journal's records up to a key, and reports whether it has that key.
	catchUp := func(key string) (replaced bool, err error) {
		for ; err == nil && len(newer) > 0 && newer[0].Key <= key; newer = newer[1:] {
			if replaced = newer[0].Key == key; newer[0].Value != nil {
				err = visit(newer[0].Key, newer[0].Value)
			}
		}
		return replaced, err
	}
	err := t.scanTree(prefix, max(prefix, from), func(key string, value []byte) error {
		if replaced, err := catchUp(key); replaced || err != nil {
			return err
		}
		return visit(key, value)
	})
	if err == nil {
		_, err = catchUp(journalPrefix)
	}
	return err
}

func (t *tx) scanTree(prefix, from string, visit func(key string, value []byte) error) error {
	stored := prefix
	if inLog(prefix) {
		stored = store.LogPrefix // a run's own key may lie past the prefix
	}
	items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(stored)})
	defer items.Close()
	var reader packer
	past := false
	within := func(key string, value []byte) error {
		if past = key >= from && !strings.HasPrefix(key, prefix); past || key < from {
			return nil
		}
		return visit(key, value)
	}
	for items.Seek([]byte(from)); items.Valid() && !past && !items.ValidForPrefix([]byte(journalPrefix)); items.Next() {
		if err := reader.each(items.Item(), within); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Release() { t.txn.Discard() }
