// Package reconcile asks the chain what became of the payments that safe4 let
// out, and what else left the agents' wallets. It reads finalized blocks only,
// and keeps its place in the store, so any number of workers may share one.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/safe4-proxy/safe4/internal/firewall"
)

const (
	defaultInterval = 30 * time.Second
	// catchUpPause parts the steps while there is a backlog.
	catchUpPause   = time.Second
	longestBackoff = 10 * time.Minute
)

// Reconciler works on one network.
type Reconciler struct {
	Firewall *firewall.Firewall
	RPC      *RPC
	Watch    Watch
	// Interval is the time between steps. Zero means 30 seconds.
	Interval time.Duration
	Log      *slog.Logger

	// pageBlocks is the range that the node is thought to take, and fullPages how often it has.
	pageBlocks uint64
	fullPages  int
	// dueSince is how far a backlog has been worked off. Reading on from there
	// spares each round the keys that the rounds before it deleted.
	dueSince time.Time
}

// Run takes steps until the context ends.
func (r *Reconciler) Run(ctx context.Context) {
	for failures := 0; ; {
		more, err := r.Step(ctx)
		if ctx.Err() != nil {
			return
		}
		if failures++; err == nil {
			failures = 0
		}
		wait := r.pause(more, failures)
		if err != nil {
			r.Log.Warn("reconciliation has to wait", "network", string(r.RPC.Network), "error", err.Error(), "retry_in", wait.String())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// pause doubles with each failure in a row.
func (r *Reconciler) pause(more bool, failures int) time.Duration {
	wait := cmp.Or(r.Interval, defaultInterval)
	if more && failures == 0 {
		return min(wait, catchUpPause)
	}
	for ; failures > 0 && wait < longestBackoff; failures-- {
		wait = min(2*wait, longestBackoff)
	}
	return wait
}

// Step does a bounded amount of work, and reports whether more is waiting.
func (r *Reconciler) Step(ctx context.Context) (more bool, err error) {
	if r.RPC.Network.ChainID() == 0 {
		if err := follow(ctx, r.Firewall.Store); err != nil {
			return false, err
		}
		return r.concludeDue(ctx, r.Firewall.Time(), func(due []payment) ([]*conclusion, error) { return r.judgeSolana(ctx, due) })
	}
	// A payment is on disk before it leaves. So by taking the block first, all
	// that were cashed by then are followed before their transfers are judged.
	head, err := r.RPC.finalized(ctx)
	if err == nil {
		err = follow(ctx, r.Firewall.Store)
	}
	if err != nil {
		return false, err
	}
	watched, watchErr := r.watch(ctx, head)
	if errors.Is(watchErr, errOvertaken) {
		return false, nil
	} else if errors.Is(watchErr, errThrottled) {
		return false, watchErr
	}
	// Releasing needs no logs, so a node that gives none does not hold it up.
	more, err = r.concludeDue(ctx, time.Unix(head.unix(), 0), func(due []payment) ([]*conclusion, error) {
		return r.judgeExpired(ctx, due, head, watched)
	})
	return more || !watched, errors.Join(watchErr, err)
}
