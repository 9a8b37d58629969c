package badger

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

func mustOpen(t *testing.T, dir string) *driver {
	t.Helper()
	opened, err := Open(dir, quiet)
	if err != nil {
		t.Fatal(err)
	}
	return opened.(*driver)
}

func TestDriver(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Database {
		dir := t.TempDir()
		return func() store.Driver { return mustOpen(t, dir) }
	})
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	first := mustOpen(t, dir)
	defer first.Close()
	if !first.db.Opts().SyncWrites {
		t.Error("commits do not wait for the disk")
	}
	if _, err := Open(dir, quiet); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestNearlyFullDiskRefusesCommitsUntilThereIsRoom(t *testing.T) {
	d, free := mustOpen(t, t.TempDir()), uint64(MinFreeBytes)
	d.freeBytes = func(string) (uint64, error) { return free, nil }
	s := storetest.Open(t, d)
	write := func(tx *store.Tx) error { tx.Save("key", 1); return nil }
	free--
	if err := s.Update(t.Context(), write); err == nil || !strings.Contains(err.Error(), "95 MiB free") {
		t.Errorf("got %v", err)
	}
	free++
	storetest.Update(t, s, write)
}
