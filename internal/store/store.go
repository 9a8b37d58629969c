// Package store runs transactions one after another on any Driver, and lets
// those that wait together share one write to disk.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Format is the version of the stored data that this build writes. It reads the
// earlier ones as they are: format 2 only adds packed items to Badger.
const Format = 2

func readable(format int) bool { return 1 <= format && format <= Format }

const (
	formatKey = "format"
	// queueLength is how many transactions may wait. Past it, callers get ErrBusy.
	queueLength = 8192
	// maxBatchBytes keeps a batch well inside what a driver takes at once.
	maxBatchBytes = 512 << 10
	// lingerTime is how long a write that nobody waits for may wait for company.
	lingerTime = 20 * time.Millisecond
)

// Reasons why a transaction did not run.
var (
	ErrBusy   = errors.New("too many writes are waiting for the store")
	ErrClosed = errors.New("the store is closed")
)

// Store is a database with one writer. It is safe for concurrent use.
type Store struct {
	driver Driver
	log    *slog.Logger
	queue  chan *job
	// stopped is closed when the writer has ended.
	stopped chan struct{}
	watch   atomic.Pointer[func(time.Duration, error)]

	// mu guards closed, and with it every send on queue.
	mu      sync.RWMutex
	closed  bool
	readers sync.WaitGroup
}

type job struct {
	work func(*Tx) error
	// done is nil when nobody waits for the result.
	done chan error
	// peek asks for the result before the commit.
	peek bool
	// keys lists what work is likely to read.
	keys []string
}

// Open starts a store on the driver, which it then owns. It refuses data of
// another format, and leaves that untouched.
func Open(ctx context.Context, driver Driver, log *slog.Logger) (*Store, error) {
	s := &Store{driver: driver, log: log, queue: make(chan *job, queueLength), stopped: make(chan struct{})}
	go s.write()
	if err := s.Update(ctx, markFormat); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func markFormat(tx *Tx) error {
	format, err := checkFormat(tx.base)
	if format != Format && err == nil {
		tx.Save(formatKey, Format)
	}
	return err
}

var errUnfinished = errors.New("a restore into this store did not finish: run `safe4 restore` again")

// checkFormat refuses data that this build must not touch. A new database has format zero.
func checkFormat(in Snapshot) (format int, err error) {
	format, found, err := Read[int](in, formatKey)
	switch {
	case !found || readable(format):
		return format, err
	case format == unfinishedFormat:
		return format, errUnfinished
	}
	return format, fmt.Errorf("the store has format %d and this safe4 reads format %d: use a newer safe4", format, Format)
}

// Update runs work after all the transactions before it, and returns nil only
// once its writes, and all that it read, are on disk. If work fails, none of
// its writes is kept. Work must be quick: every other transaction waits for it.
func (s *Store) Update(ctx context.Context, work func(*Tx) error) error {
	return s.await(ctx, nil, work, false)
}

// UpdateReading is Update for work on a hot path. Where the database is far
// away, the records that reads loads are fetched ahead, with those of the whole
// batch. Reads is run once more for that, on an empty database.
func (s *Store) UpdateReading(ctx context.Context, reads, work func(*Tx) error) error {
	return s.await(ctx, s.keysOf(reads), work, false)
}

// Shared reports whether other processes may be at work on the same store.
func (s *Store) Shared() bool {
	_, shared := s.driver.(SharedDriver)
	return shared
}

func (s *Store) keysOf(reads func(*Tx) error) []string {
	if !s.Shared() || reads == nil {
		return nil
	}
	var trial Scratch
	_ = trial.Update(reads) // a failure only costs round trips
	return slices.Collect(maps.Keys(trial.tx.records.young))
}

// Peek is Update for advice: work sees every earlier transaction, on disk or
// not, its own writes are dropped, and it does not wait for the disk.
func (s *Store) Peek(ctx context.Context, work func(*Tx) error) error {
	return s.await(ctx, nil, work, true)
}

// PeekReading is Peek, with reads as in UpdateReading.
func (s *Store) PeekReading(ctx context.Context, reads, work func(*Tx) error) error {
	return s.await(ctx, s.keysOf(reads), work, true)
}

func (s *Store) await(ctx context.Context, keys []string, work func(*Tx) error, peek bool) error {
	next := &job{done: make(chan error, 1), peek: peek, keys: keys, work: func(tx *Tx) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return work(tx)
	}}
	if err := s.enqueue(next, false); err != nil {
		return err
	}
	// Once work may have run, the caller must learn whether it was committed.
	return <-next.done
}

// UpdateLater queues work and returns. Every later transaction sees its writes,
// which reach the disk with the next commit. A crash before then loses them.
// Reads is as in UpdateReading, and may be nil.
func (s *Store) UpdateLater(reads, work func(*Tx) error) {
	next := &job{work: work, keys: s.keysOf(reads)}
	if err := s.enqueue(next, true); err != nil {
		s.finish(next, err)
	}
}

func (s *Store) enqueue(next *job, wait bool) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return ErrClosed
	}
	if wait {
		s.queue <- next
		return nil
	}
	select {
	case s.queue <- next:
		return nil
	default:
		return ErrBusy
	}
}

// View is Read after the writes that linger have reached the disk.
func (s *Store) View(ctx context.Context, read func(Snapshot) error) error {
	// If they cannot be committed, what is on disk can still be read.
	_ = s.Update(ctx, func(*Tx) error { return nil })
	return s.Read(ctx, read)
}

// Read reads what is on disk, for as long as it likes, beside the writer.
func (s *Store) Read(ctx context.Context, read func(Snapshot) error) error {
	s.mu.RLock()
	if s.closed {
		s.mu.RUnlock()
		return ErrClosed
	}
	s.readers.Add(1)
	s.mu.RUnlock()
	defer s.readers.Done()

	snapshot, err := s.driver.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Release()
	return read(snapshot)
}

// Close commits what is queued, waits for readers and closes the driver.
func (s *Store) Close() error {
	s.mu.Lock()
	wasClosed := s.closed
	s.closed = true
	s.mu.Unlock()
	if wasClosed {
		return nil
	}
	close(s.queue)
	<-s.stopped
	s.readers.Wait()
	return s.driver.Close()
}
