// Package report answers the operator's questions about the audit chain: lists
// with filters, and totals of spending.
//
// It reads an index of blocks, each of which covers a fixed run of entries and is
// a pure function of them. So the paid path writes nothing for it, two processes
// may build it at once, and it can be built again at any time.
package report

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/safe4-proxy/safe4/internal/audit"
	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// A change to what a block holds needs a new number in these two names.
	cursorKey   = "report/1/blocks"
	blockPrefix = "report/1/block/"

	blockEntries = 1024
	followEvery  = 250 * time.Millisecond
)

// blockKey sorts the newest block first, which is the order that readers want.
func blockKey(number uint64) string {
	return fmt.Sprintf("%s%016x", blockPrefix, math.MaxUint64-number)
}

// Index is the index of one store's chain.
type Index struct {
	store *store.Store
	// building keeps the readers of one process from doing the same work.
	building chan struct{}
	cache    cache
}

// NewIndex returns the index of a store. It does no work yet.
func NewIndex(s *store.Store) *Index { return &Index{store: s, building: make(chan struct{}, 1)} }

// Follow keeps the index near the chain's head until the context ends, so that
// readers have little to catch up on.
func (x *Index) Follow(ctx context.Context, log *slog.Logger) {
	for wait := followEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = followEvery
		x.cache.expire(time.Now())
		if err := x.CatchUp(ctx); err != nil && ctx.Err() == nil {
			log.Error("indexing the audit chain", "error", err)
			wait = time.Minute
		}
	}
}

// CatchUp stores a block for each whole run of entries that has none.
func (x *Index) CatchUp(ctx context.Context) error {
	select {
	case x.building <- struct{}{}:
		defer func() { <-x.building }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The end is fixed now, or a busy chain would keep a reader here for ever.
	end := uint64(math.MaxUint64)
	for {
		var number uint64
		var data []byte
		err := x.store.Read(ctx, func(snapshot store.Snapshot) error {
			r, err := x.open(ctx, snapshot)
			if number, end = r.stored, min(end, r.Head.Sequence/blockEntries); err == nil && number < end {
				data, err = build(snapshot, number)
			}
			return err
		})
		if err != nil || data == nil {
			return err
		}
		if err := x.store.Update(ctx, func(tx *store.Tx) error { return saveBlock(tx, number, data) }); err != nil {
			return err
		}
	}
}

func saveBlock(tx *store.Tx, number uint64, data []byte) error {
	next, _, err := store.Load[uint64](tx, cursorKey)
	if err == nil && next == number { // or else another process was first
		tx.Save(blockKey(number), store.Raw(data))
		tx.Save(cursorKey, number+1)
	}
	return err
}

// Rebuild makes every block again from the chain.
func (x *Index) Rebuild(ctx context.Context) error {
	defer x.cache.clear()
	err := x.store.Update(ctx, func(tx *store.Tx) error {
		tx.Delete(cursorKey)
		return nil
	})
	if err != nil {
		return err
	}
	return x.CatchUp(ctx)
}

// Reader is the chain at one moment, with every entry that was queued before it.
type Reader struct {
	store.Snapshot
	Head audit.Link

	ctx   context.Context
	cache *cache
	// stored counts the blocks in the store. newest is the last block, if it is
	// not among them, so that several questions build it once.
	stored uint64
	newest []byte
}

// Read answers questions about the chain as it is now.
func (x *Index) Read(ctx context.Context, read func(*Reader) error) error {
	// A reader builds for itself any block that could not be stored, as on a full disk.
	_ = x.CatchUp(ctx)
	return x.store.View(ctx, func(snapshot store.Snapshot) error {
		r, err := x.open(ctx, snapshot)
		if err != nil {
			return err
		} else if x.store.Shared() {
			r.KeepBlocks()
		}
		return read(r)
	})
}

// KeepBlocks holds blocks in memory for a while, for a reader with many questions.
// For one or two, an embedded store is about as quick.
func (r *Reader) KeepBlocks() { r.cache.wanted.Store(new(time.Now())) }

func (x *Index) open(ctx context.Context, snapshot store.Snapshot) (r *Reader, err error) {
	r = &Reader{Snapshot: snapshot, ctx: ctx, cache: &x.cache}
	if r.Head, err = audit.Head(snapshot); err == nil {
		r.stored, _, err = store.Read[uint64](snapshot, cursorKey)
	}
	return r, err
}

func (r *Reader) blockCount() uint64 { return (r.Head.Sequence + blockEntries - 1) / blockEntries }

// load puts one block in b.
func (r *Reader) load(b *block, number uint64) (err error) {
	var data []byte
	switch {
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	case number < r.stored:
		data, err = r.Get(blockKey(number))
	case number+1 < r.blockCount():
		data, err = build(r, number)
	default:
		if r.newest == nil {
			r.newest, err = build(r, number)
		}
		data = r.newest
	}
	if err != nil {
		return err
	} else if !isWhole(data) {
		return errDamaged
	}
	b.open(number, data)
	return nil
}

// newestFirst visits the blocks. Each is valid only during its visit.
func (r *Reader) newestFirst(visit func(*block)) error {
	var b block
	number := r.blockCount()
	for ; number > r.stored; number-- {
		if err := r.load(&b, number-1); err != nil {
			return err
		}
		visit(&b)
	}
	for number > 0 {
		if data := r.cache.find(number - 1); data != nil {
			number--
			b.open(number, data)
			visit(&b)
		} else if err := r.scanUncached(&b, &number, visit); err != nil {
			return err
		}
	}
	return nil
}

// scanUncached visits the stored blocks below a number, as far as one that is
// in the cache, and counts the number down.
func (r *Reader) scanUncached(b *block, number *uint64, visit func(*block)) error {
	from := *number
	err := store.Visit(r, blockPrefix, blockKey(from-1), func(key string, data []byte) error {
		if *number--; key != blockKey(*number) || !isWhole(data) {
			return errDamaged
		}
		r.cache.offer(*number, data)
		b.open(*number, data)
		if visit(b); *number == 0 || r.cache.find(*number-1) != nil {
			return store.ErrStop
		}
		return r.ctx.Err()
	})
	if err == nil && *number == from {
		return errDamaged
	}
	return err
}
