package store

import "time"

// OnCommit has the writer call watch after each batch that wrote something, or
// failed to. It replaces any earlier one, and must be quick.
func (s *Store) OnCommit(watch func(took time.Duration, err error)) { s.watch.Store(&watch) }

func (s *Store) committed(began time.Time, err error) {
	if watch := s.watch.Load(); watch != nil {
		(*watch)(time.Since(began), err)
	}
}

// Waiting counts the transactions that have not started.
func (s *Store) Waiting() int { return len(s.queue) }
