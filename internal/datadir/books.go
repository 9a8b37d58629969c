package datadir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/badger"
)

// checkpointEvery is how often a chain that has grown is signed.
const checkpointEvery = time.Minute

// ErrNoStore means that a folder is not the one that was meant.
var ErrNoStore = errors.New("holds no safe4 store")

// Books is an open store, with the key that signs its chain.
type Books struct {
	Store  *store.Store
	Signer *audit.Signer
	dir    Dir
	// checkpointFile is this store's own, since a folder may serve another later.
	checkpointFile string
	log            *slog.Logger
	// stop ends the signing of checkpoints. It is nil if that never began.
	stop func()
}

// Open opens the store for a server, making it if there is none. It refuses one
// that has lost entries, since that would also have lost spending.
func (d Dir) Open(ctx context.Context, log *slog.Logger) (*Books, error) {
	return Location{Dir: d}.Open(ctx, log)
}

// Open is Dir.Open for a store anywhere.
func (l Location) Open(ctx context.Context, log *slog.Logger) (*Books, error) {
	if err := l.Dir.Create(); err != nil {
		return nil, err
	}
	books, err := l.open(ctx, log)
	if err != nil {
		return nil, err
	}
	last, err := books.checkAgainstCheckpoint(ctx)
	if err != nil {
		return nil, errors.Join(err, books.Close())
	}
	books.keepCheckpoints(last.Sequence)
	return books, nil
}

func (b *Books) checkAgainstCheckpoint(ctx context.Context) (audit.Checkpoint, error) {
	last, err := b.LastCheckpoint()
	if err == nil {
		err = b.Store.View(ctx, last.Holds)
	}
	if err != nil {
		err = fmt.Errorf("the store does not agree with %s: %w. Restore the store; or, to accept the loss, move that file away", b.dir.Path(b.checkpointFile), err)
	}
	return last, err
}

// OpenStopped opens the store of a server that is not running, for a command.
func (d Dir) OpenStopped(ctx context.Context, log *slog.Logger) (*Books, error) {
	if settings, _ := d.Settings(); settings.Postgres {
		return nil, fmt.Errorf("the safe4 of %s keeps its store in PostgreSQL: leave out --data to ask its console", d)
	} else if !d.hasStore() {
		return nil, fmt.Errorf("%s %w: name the folder of the Caddyfile's data option", d, ErrNoStore)
	}
	books, err := Location{Dir: d}.open(ctx, log)
	if errors.Is(err, badger.ErrInUse) {
		err = fmt.Errorf("%w: stop it, or leave out --data to ask its console", err)
	}
	return books, err
}

func (l Location) open(ctx context.Context, log *slog.Logger) (*Books, error) {
	driver, err := l.driver(ctx, log)
	if err != nil {
		return nil, err
	}
	books := &Books{dir: l.Dir, checkpointFile: l.checkpointFile(), log: log}
	if books.Store, err = store.Open(ctx, driver, log); err != nil {
		return nil, err
	}
	pair := l.CheckpointKey
	if pair == "" {
		pair, err = l.Dir.secret(keyFile, audit.NewKey)
	}
	if err == nil {
		books.Signer, err = audit.NewSigner(pair)
	}
	if err != nil {
		return nil, errors.Join(err, books.Close())
	}
	return books, nil
}

// LastCheckpoint reads the checkpoint that the server last kept beside its
// store. With none, it covers no entry.
func (b *Books) LastCheckpoint() (audit.Checkpoint, error) {
	signed, err := os.ReadFile(b.dir.Path(b.checkpointFile))
	if errors.Is(err, fs.ErrNotExist) {
		return audit.Checkpoint{}, nil
	} else if err != nil {
		return audit.Checkpoint{}, err
	}
	// It may be signed by a key that has since been replaced.
	return audit.ReadCheckpoint(bytes.NewReader(signed), "")
}

// Checkpoint signs the chain's head.
func (b *Books) Checkpoint(ctx context.Context) (head audit.Link, signed []byte, err error) {
	err = b.Store.View(ctx, func(snapshot store.Snapshot) (err error) {
		head, err = audit.Head(snapshot)
		return err
	})
	if err == nil {
		signed, err = b.Signer.Sign(head)
	}
	return head, signed, err
}

// keepCheckpoints signs the head now and then, and once more at the end. The
// copy in the log leaves the machine wherever logs are shipped.
func (b *Books) keepCheckpoints(signedUpTo uint64) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	b.stop = func() { close(stopping); <-stopped }
	go func() {
		defer close(stopped)
		for running := true; running; {
			select {
			case <-time.After(checkpointEvery):
			case <-stopping:
				running = false
			}
			head, signed, err := b.Checkpoint(context.Background())
			if err == nil && head.Sequence > signedUpTo {
				b.log.Info("audit checkpoint", "entries", head.Sequence, "checkpoint", string(signed))
				if err = b.dir.Write(b.checkpointFile, signed, 0o600); err == nil {
					signedUpTo = head.Sequence
				}
			}
			if err != nil {
				b.log.Error("signing an audit checkpoint", "error", err)
			}
		}
	}()
}

// Close closes the store, once what is queued is on disk.
func (b *Books) Close() error {
	if b.stop != nil {
		b.stop()
	}
	return b.Store.Close()
}
