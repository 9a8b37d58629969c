package store

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"
)

// write is the one writer. While it waits for the disk, the next batch gathers.
func (s *Store) write() {
	defer close(s.stopped)
	tx := &Tx{shared: s.Shared()}
	var jobs []*job
	for first := range s.queue {
		jobs = s.gather(append(jobs[:0], first))
		for rest := jobs; len(rest) > 0; {
			rest = s.commit(tx, rest)
		}
		clear(jobs)
	}
}

// gather adds the jobs that are waiting. A job that nobody waits for lingers,
// so that it costs no sync of its own.
func (s *Store) gather(jobs []*job) []*job {
	if jobs[0].done == nil {
		linger := time.NewTimer(lingerTime)
		defer linger.Stop()
		for jobs[len(jobs)-1].done == nil {
			select {
			case next, open := <-s.queue:
				if !open {
					return jobs
				}
				jobs = append(jobs, next)
			case <-linger.C:
				return jobs
			}
		}
	}
	// Callers that are ready to run get the chance to join, and share the sync.
	runtime.Gosched()
	for range len(s.queue) {
		jobs = append(jobs, <-s.queue)
	}
	return jobs
}

// commit runs as many jobs as fit in one batch, and returns the rest. After a
// commit that failed, lost or not, the next batch starts from what the database
// really holds.
func (s *Store) commit(tx *Tx, jobs []*job) (rest []*job) {
	base, err := s.begin(jobs)
	if err != nil {
		s.committed(time.Now(), err)
		s.finishAll(jobs, fmt.Errorf("the store cannot be used: %w", err))
		return nil
	}
	defer base.Release()
	tx.base = base

	applied := make([]*job, 0, len(jobs))
	for rest = jobs; len(rest) > 0 && tx.size < maxBatchBytes; rest = rest[1:] {
		next := rest[0]
		switch err := tx.run(next.work); {
		case err != nil:
			s.finish(next, err)
		case next.peek:
			tx.rollBack()
			s.finish(next, nil)
		default:
			applied = append(applied, next)
		}
	}
	writes, err := tx.writes()
	if err == nil && len(writes) > 0 {
		began := time.Now()
		err = base.Commit(writes)
		s.committed(began, err)
	}
	if tx.endBatch(err == nil); err != nil {
		err = fmt.Errorf("the store cannot commit: %w", err)
	}
	s.finishAll(applied, err)
	return rest
}

func (s *Store) begin(jobs []*job) (DriverTx, error) {
	remote, shared := s.driver.(SharedDriver)
	if !shared {
		return s.driver.Begin(context.Background())
	}
	keys := []string{formatKey}
	for _, next := range jobs[:min(len(jobs), maxBatchBytes/recordSize)] {
		keys = append(keys, next.keys...)
	}
	slices.Sort(keys)
	base, err := remote.BeginReading(context.Background(), slices.Compact(keys))
	if err != nil {
		return nil, err
	}
	// Since the last batch, another process may have begun a restore or an upgrade.
	if _, err := checkFormat(base); err != nil {
		base.Release()
		return nil, err
	}
	return base, nil
}

func (s *Store) finishAll(jobs []*job, err error) {
	for _, done := range jobs {
		s.finish(done, err)
	}
}

func (s *Store) finish(done *job, err error) {
	if done.done != nil {
		done.done <- err
	} else if err != nil {
		s.log.Error("a queued write was lost", "error", err)
	}
}
