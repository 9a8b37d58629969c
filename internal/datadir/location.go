package datadir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/badger"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
)

// Location is where a deployment keeps its books.
type Location struct {
	Dir Dir
	// Postgres is a database's URL. Without one, the store is in Dir.
	Postgres string
	// Account names a `safe4 mcp` queue in that database, in place of a firewall's store.
	Account string
	// CheckpointKey is from audit.NewKey. Without one, a key is made in Dir.
	CheckpointKey string
}

func (l Location) driver(ctx context.Context, log *slog.Logger) (store.Driver, error) {
	if l.Postgres != "" {
		return postgres.Open(ctx, l.Postgres, l.Account)
	}
	return badger.Open(l.Dir.Path(storeFolder), log)
}

func (l Location) checkpointFile() string {
	if l.Postgres == "" {
		return checkpointFile
	}
	name, _ := postgres.Name(l.Postgres, l.Account) // the driver has opened, so it parses
	return checkpointFile + "-" + name
}

// visit opens the store for a command. An embedded one must not be in use.
func (l Location) visit(ctx context.Context, log *slog.Logger, use func(*Books) error) (err error) {
	var books *Books
	if l.Postgres == "" {
		books, err = l.Dir.OpenStopped(ctx, log)
	} else {
		books, err = l.open(ctx, log)
	}
	if err != nil {
		return err
	}
	return errors.Join(use(books), books.Close())
}

// Check opens the store as a server would, and counts its entries.
func (l Location) Check(ctx context.Context, log *slog.Logger) (entries uint64, err error) {
	err = l.visit(ctx, log, func(books *Books) error {
		if _, err := books.checkAgainstCheckpoint(ctx); err != nil {
			return err
		}
		head, _, err := books.Checkpoint(ctx)
		entries = head.Sequence
		return err
	})
	return entries, err
}

// Backup writes a backup straight from the store.
func (l Location) Backup(ctx context.Context, to io.Writer, log *slog.Logger) error {
	return l.visit(ctx, log, func(books *Books) error {
		// Opening the wrong database makes an empty store, whose backup must not replace a real one.
		if head, _, err := books.Checkpoint(ctx); err != nil || head.Sequence == 0 {
			return cmp.Or(err, errors.New("the store has no entries, so there is nothing to back up: check that it is the right one"))
		}
		return books.Backup(ctx, to)
	})
}

// Backup writes the store as it is now, while it goes on working.
func (b *Books) Backup(ctx context.Context, to io.Writer) error {
	return b.Store.View(ctx, func(snapshot store.Snapshot) error { return store.Backup(snapshot, to) })
}

// Restore fills a store that has no audit entries from a backup, and returns
// the head of its chain, which it has verified.
func (l Location) Restore(ctx context.Context, backup io.Reader, log *slog.Logger) (head audit.Link, err error) {
	if err := l.Dir.Create(); err != nil {
		return head, err
	}
	driver, err := l.driver(ctx, log)
	if err != nil {
		return head, err
	}
	unused := func(old store.Snapshot) error {
		if head, err := audit.Head(old); err != nil || head.Sequence == 0 {
			return err
		}
		return errors.New("the store has audit entries, which a restore would erase: restore into an empty folder or database")
	}
	verify := func(restored store.Snapshot) (err error) {
		if head, err = audit.Head(restored); err == nil {
			entries := func(visit func([]byte) error) error { return audit.Entries(restored, 0, visit) }
			_, err = audit.Verify(entries, audit.Checkpoint{Sequence: head.Sequence, Hash: head.Hash})
		}
		return err
	}
	err = errors.Join(store.Restore(ctx, driver, backup, unused, verify), driver.Close())
	return head, err
}
