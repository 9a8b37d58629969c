package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestStoreInMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) storetest.Database {
		memory := new(storetest.Memory)
		return func() store.Driver { return memory }
	})
}

func TestFullQueueRefusesAtOnce(t *testing.T) {
	s := storetest.Open(t, new(storetest.Memory))
	working, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s.UpdateLater(nil, func(*store.Tx) error { close(working); <-release; return nil })
	<-working
	nothing := func(*store.Tx) error { return nil }
	for range store.QueueLength {
		s.UpdateLater(nil, nothing)
	}
	if err := s.Update(t.Context(), nothing); !errors.Is(err, store.ErrBusy) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedRecordIsAnErrorAndNeverZero(t *testing.T) {
	s := storetest.Open(t, new(storetest.Memory))
	storetest.Update(t, s, func(tx *store.Tx) error { tx.Save("spent", store.Raw("{")); return nil })
	err := s.Update(t.Context(), func(tx *store.Tx) error {
		_, _, _ = store.Load[int](tx, "spent")
		_, _, err := store.Load[int](tx, "spent")
		return err
	})
	if err == nil || !strings.Contains(err.Error(), `"spent" is damaged`) {
		t.Errorf("got %v", err)
	}
}

// The writer keeps records between batches. Whatever fails or is dropped, they must stay what the database holds.
func TestRecordsKeptInMemoryAreTheDatabases(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		driver := &storetest.Faulty{Driver: new(storetest.Memory)}
		s, keys := storetest.Open(t, driver), []string{"a", "b", "c"}
		for step := range rapid.IntRange(1, 20).Draw(t, "steps") {
			key, change := rapid.SampledFrom(keys).Draw(t, "key"), rapid.IntRange(0, 3).Draw(t, "change")
			failure := rapid.SampledFrom([]error{nil, nil, storetest.ErrDisk}).Draw(t, "failure")
			driver.Next(rapid.SampledFrom([]storetest.Fault{nil, nil, storetest.Lost, storetest.Kept}).Draw(t, "fault"))
			run := rapid.SampledFrom([]func(context.Context, func(*store.Tx) error) error{s.Update, s.Update, s.Peek}).Draw(t, "run")
			_ = run(t.Context(), func(tx *store.Tx) error {
				[]func(){
					func() { tx.Save(key, step) }, func() { tx.SaveLast(key, step) }, func() { tx.Delete(key) },
					func() { tx.Save(key, int64(step)) }, // it is read as another type
				}[change]()
				return failure
			})
			driver.Next(nil)
			stored, _ := driver.Snapshot(t.Context())
			key = rapid.SampledFrom(keys).Draw(t, "read")
			storetest.Update(t, s, func(tx *store.Tx) error {
				want, wanted, _ := store.Read[int](stored, key)
				if got, found, err := store.Load[int](tx, key); err != nil || got != want || found != wanted {
					return fmt.Errorf("%s: got %d, %t, %w; want %d, %t", key, got, found, err, want, wanted)
				}
				return nil
			})
		}
	})
}
