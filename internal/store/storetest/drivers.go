// Package storetest holds the suite that every store driver must pass, and
// drivers for other packages' tests.
package storetest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/safe4-proxy/safe4/internal/store"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Cleanup(func())
	Fatal(args ...any)
}

// Open starts a store on a driver, and closes it when the test ends.
func Open(t T, driver store.Driver) *store.Store {
	t.Helper()
	s, err := store.Open(context.Background(), driver, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Update runs a transaction that must succeed.
func Update(t T, s *store.Store, work func(*store.Tx) error) {
	t.Helper()
	must(t, s.Update(context.Background(), work))
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Memory is a driver with no disk, for one store at a time. Its data outlasts
// Close. The zero value is an empty database.
type Memory struct {
	mu sync.Mutex
	// data is replaced at each commit, so a snapshot can keep it.
	data map[string][]byte
	// Reads counts the keys that were looked up or scanned.
	Reads atomic.Int64
}

// Begin implements store.Driver.
func (m *Memory) Begin(context.Context) (store.DriverTx, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return memoryTx{m, m.data}, nil
}

// Snapshot implements store.Driver.
func (m *Memory) Snapshot(ctx context.Context) (store.Snapshot, error) { return m.Begin(ctx) }

// Close implements store.Driver.
func (*Memory) Close() error { return nil }

type memoryTx struct {
	owner *Memory
	data  map[string][]byte
}

func (tx memoryTx) Get(key string) ([]byte, error) {
	tx.owner.Reads.Add(1)
	return slices.Clone(tx.data[key]), nil
}

func (tx memoryTx) Scan(prefix, from string, visit func(string, []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(tx.data)) {
		if strings.HasPrefix(key, prefix) && key >= from {
			tx.owner.Reads.Add(1)
			if err := visit(key, tx.data[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx memoryTx) Commit(writes []store.Write) error {
	data := make(map[string][]byte, len(tx.data))
	maps.Copy(data, tx.data)
	for _, write := range writes {
		if data[write.Key] = slices.Clone(write.Value); write.Value == nil {
			delete(data, write.Key)
		}
	}
	tx.owner.mu.Lock()
	defer tx.owner.mu.Unlock()
	tx.owner.data = data
	return nil
}

func (memoryTx) Release() {}

// ErrDisk is the error of a commit that a test has broken.
var ErrDisk = errors.New("the disk failed")

// Fault stands in for one commit. Calling commit makes the real one.
type Fault func(commit func() error) error

// The two ways in which a commit can fail.
var (
	Lost Fault = func(func() error) error { return ErrDisk }
	Kept Fault = func(commit func() error) error { return errors.Join(commit(), ErrDisk) }
)

// Faulty is a driver whose commits a test can break or hold up.
type Faulty struct {
	store.Driver
	Commits atomic.Int64
	next    atomic.Pointer[Fault]
}

// Next sets the fault for the next commit, or none.
func (f *Faulty) Next(fault Fault) { f.next.Store(&fault) }

// Begin implements store.Driver.
func (f *Faulty) Begin(ctx context.Context) (store.DriverTx, error) {
	tx, err := f.Driver.Begin(ctx)
	return faultyTx{tx, f}, err
}

type faultyTx struct {
	store.DriverTx
	owner *Faulty
}

func (tx faultyTx) Commit(writes []store.Write) error {
	tx.owner.Commits.Add(1)
	commit := func() error { return tx.DriverTx.Commit(writes) }
	if fault := tx.owner.next.Swap(nil); fault != nil && *fault != nil {
		return (*fault)(commit)
	}
	return commit()
}
