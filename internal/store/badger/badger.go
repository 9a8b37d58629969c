// Package badger is the embedded store driver.
package badger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/safe4-proxy/safe4/internal/store"
)

// MinFreeBytes is the room that a commit needs. Badger writes through sparse
// memory-mapped files, so on a full disk the process would die instead of
// getting an error. This much covers its memtables and one compaction.
const MinFreeBytes = 96 << 20

// ErrInUse means that another process holds the store.
var ErrInUse = errors.New("the store is in use by a running safe4")

type driver struct {
	db  *badger.DB
	dir *os.File
	// dirSynced is the directory's modification time when it was last synced.
	dirSynced      time.Time
	recent         recent
	logger         logger
	stopCollecting func()
	freeBytes      func(dir string) (uint64, error)
}

// Open opens the database in dir, and makes it if there is none.
func Open(dir string, log *slog.Logger) (store.Driver, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir) //nolint:gosec // the operator's own data folder
	if err != nil {
		return nil, err
	}
	d := &driver{dir: folder, logger: logger{log: log}, freeBytes: freeBytes}
	if err = d.checkRoom(); err == nil {
		d.db, err = badger.Open(tuned(dir).WithLogger(&d.logger))
	}
	if err != nil {
		_ = folder.Close()
		// Badger does not wrap the cause in a way that errors.Is can see.
		if strings.Contains(err.Error(), "Another process is using this Badger database") {
			err = ErrInUse
		}
		return nil, fmt.Errorf("opening the store in %s: %w", dir, err)
	}
	d.stopCollecting = d.collectGarbage()
	return d, nil
}

func tuned(dir string) badger.Options {
	return badger.DefaultOptions(dir).
		WithSyncWrites(true).
		WithDetectConflicts(false). // there is one writer
		WithMemTableSize(16 << 20).
		WithNumMemtables(2).
		// Audit entries go to the value log, where they are written once. In the
		// tree, compaction would copy them again and again as the log grows.
		WithValueThreshold(maxRecentBytes).
		WithValueLogFileSize(64 << 20).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithNumCompactors(2).
		WithMetricsEnabled(false)
}

func (d *driver) Begin(context.Context) (store.DriverTx, error) {
	return &writeTx{tx{d.db.NewTransaction(true)}, d}, nil
}

func (d *driver) Snapshot(context.Context) (store.Snapshot, error) {
	return &tx{d.db.NewTransaction(false)}, nil
}

func (d *driver) Close() error {
	d.stopCollecting()
	return errors.Join(d.db.Close(), d.dir.Close())
}

func (d *driver) checkRoom() error {
	free, err := d.freeBytes(d.dir.Name())
	if err == nil && free < MinFreeBytes {
		err = fmt.Errorf("the disk has %d MiB free and the store needs %d MiB", free>>20, MinFreeBytes>>20)
	}
	return err
}

// syncNewFiles makes the names of new log files durable, which Badger does not.
func (d *driver) syncNewFiles() error {
	info, err := d.dir.Stat()
	if err != nil || info.ModTime().Equal(d.dirSynced) || runtime.GOOS == "windows" {
		return err
	}
	if err := d.dir.Sync(); err != nil {
		return err
	}
	d.dirSynced = info.ModTime()
	return nil
}

type tx struct{ txn *badger.Txn }

func (t *tx) Get(key string) ([]byte, error) {
	item, err := t.txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return item.ValueCopy([]byte{})
}

func (t *tx) Scan(prefix, from string, visit func(key string, value []byte) error) error {
	items := t.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(prefix)})
	defer items.Close()
	for items.Seek([]byte(max(prefix, from))); items.Valid(); items.Next() {
		item := items.Item()
		if err := item.Value(func(value []byte) error { return visit(string(item.Key()), value) }); err != nil {
			return err
		}
	}
	return nil
}

// writeTx is the one writer's transaction.
type writeTx struct {
	tx
	driver *driver
}

func (t *writeTx) Get(key string) (value []byte, err error) {
	value, known := t.driver.recent.find(key)
	if !known {
		if value, err = t.tx.Get(key); err == nil {
			t.driver.recent.keep(key, value)
		}
	}
	return bytes.Clone(value), err
}

func (t *writeTx) Commit(writes []store.Write) error {
	if err := t.commit(writes); err != nil {
		t.driver.recent = recent{} // only Badger knows what it holds now
		return err
	}
	for _, write := range writes {
		t.driver.recent.keep(write.Key, write.Value)
	}
	return nil
}

func (t *writeTx) commit(writes []store.Write) error {
	if err := errors.Join(t.driver.logger.syncError(), t.driver.checkRoom()); err != nil {
		return err
	}
	for _, write := range writes {
		var err error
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
	return errors.Join(t.driver.logger.syncError(), t.driver.syncNewFiles())
}

func (t *tx) Release() { t.txn.Discard() }
