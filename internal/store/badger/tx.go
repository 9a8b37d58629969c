package badger

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/safe4-proxy/safe4/internal/store"
)

type tx struct {
	txn *badger.Txn
	// lastRun spares a reader of neighbouring entries the unpacking of each.
	lastRun atomic.Pointer[run]
}

func (t *tx) Get(key string) ([]byte, error) {
	if inLog(key) {
		held, err := t.runAt(key)
		return bytes.Clone(held.find(key)), err
	}
	item, err := t.txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return item.ValueCopy([]byte{})
}

// runAt returns the first run that ends at or after a key of the log. It is empty if none does.
func (t *tx) runAt(key string) (held run, err error) {
	if last := t.lastRun.Load(); last != nil && last.spans(key) {
		return *last, nil
	}
	items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(store.LogPrefix)})
	defer items.Close()
	if items.Seek([]byte(key)); !items.Valid() {
		return nil, nil
	}
	item := items.Item()
	err = new(unpacker).each(item, func(key string, value []byte) error {
		if item.UserMeta() != runMark {
			value = append([]byte{}, value...) // this memory is Badger's
		}
		held = append(held, store.Write{Key: key, Value: value})
		return nil
	})
	if err == nil {
		t.lastRun.Store(&held)
	}
	return held, err
}

func (t *tx) Scan(prefix, from string, visit func(key string, value []byte) error) error {
	from = max(prefix, from)
	stored := prefix
	if inLog(prefix) {
		stored = store.LogPrefix // a run's own key may lie past the prefix
	}
	items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(stored)})
	defer items.Close()
	var reader unpacker
	past := false
	within := func(key string, value []byte) error {
		if past = key >= from && !strings.HasPrefix(key, prefix); past || key < from {
			return nil
		}
		return visit(key, value)
	}
	for items.Seek([]byte(from)); items.Valid() && !past; items.Next() {
		if err := reader.each(items.Item(), within); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) Release() { t.txn.Discard() }

// writeTx is the one writer's transaction.
type writeTx struct {
	tx
	driver *driver
}

func (t *writeTx) Commit(writes []store.Write) error {
	d := t.driver
	if err := errors.Join(d.logger.syncError(), d.checkRoom()); err != nil {
		return err
	}
	single, err := d.log.pack(&t.tx, writes)
	if err != nil {
		return err
	}
	for _, write := range single {
		if write.Value == nil {
			err = t.txn.Delete([]byte(write.Key))
		} else {
			err = t.txn.Set([]byte(write.Key), write.Value)
		}
		if err != nil {
			return err
		}
	}
	if err := t.txn.Commit(); err != nil {
		return err
	}
	return errors.Join(d.logger.syncError(), d.syncNewFiles())
}
