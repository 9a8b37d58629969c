// Package badger is the embedded store driver.
package badger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/safe4-proxy/safe4/internal/store"
)

// MinFreeBytes is the room that a commit needs. Badger writes through sparse
// memory-mapped files, so on a full disk the process would die instead of
// getting an error. This much covers its memtables and one compaction.
const MinFreeBytes = 96 << 20

const (
	// maxTreeValueBytes is the size from which a value goes to the value log.
	maxTreeValueBytes = 200
	// memTableBytes is small, since Badger keeps many times as much for building tables.
	memTableBytes = 8 << 20
)

// ErrInUse means that another process holds the store.
var ErrInUse = errors.New("the store is in use by a running safe4")

type driver struct {
	files
	db             *badger.DB
	logger         logger
	stopCollecting func()

	// moving is held while the tree and the journal move on, so a reader sees both or neither.
	moving sync.Mutex
	// journal is nil until it has been read.
	journal *journal

	// logEnd is a key that no record of the log lies after, or "" if none is known.
	logEnd string
	// These only spare each commit the making of its own.
	packer       packer
	logged, page []store.Write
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
	d := &driver{files: files{dir: folder, freeBytes: freeBytes}, logger: logger{log: log}}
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
		WithMemTableSize(max(memTableBytes, unflushedBytes(dir))).
		WithNumMemtables(2).
		// Audit entries and payments go to the value log, where they are written once.
		// In the tree, compaction would copy them again and again as the log grows.
		WithValueThreshold(maxTreeValueBytes).
		WithValueLogFileSize(64 << 20).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithNumCompactors(2).
		WithMetricsEnabled(false)
}

func (d *driver) Begin(context.Context) (store.DriverTx, error) {
	begun, err := d.begin(true)
	if err != nil {
		return nil, err
	}
	return &writeTx{begun, d}, nil
}

func (d *driver) Snapshot(context.Context) (store.Snapshot, error) { return d.begin(false) }

func (d *driver) begin(writes bool) (*tx, error) {
	d.moving.Lock()
	defer d.moving.Unlock()
	if d.journal == nil {
		read, err := readJournal(d.db)
		if err != nil {
			return nil, err
		}
		d.journal = read
	}
	return &tx{txn: d.db.NewTransaction(writes), journal: journalView{d.journal, len(d.journal.writes)}}, nil
}

func (d *driver) Close() error {
	d.stopCollecting()
	return errors.Join(d.db.Close(), d.dir.Close())
}
