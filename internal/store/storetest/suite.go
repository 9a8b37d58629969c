package storetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
)

// Database opens one database, as often as it is called. The first time it is empty.
type Database func() store.Driver

// Run holds a driver, and the store on top of it, to their promises.
func Run(t *testing.T, newDatabase func(*testing.T) Database) {
	for name, test := range map[string]func(*testing.T, Database){
		"writes outlast a close":            writesOutlastClose,
		"scans keep order and bounds":       scansKeepOrderAndBounds,
		"a snapshot stands still":           snapshotStandsStill,
		"no update is lost":                 noUpdateIsLost,
		"failed work spoils no neighbour":   failedWorkSpoilsNoNeighbour,
		"a failed commit fails its callers": failedCommitFailsItsCallers,
		"a large backlog is split":          largeBacklogIsSplit,
		"another format is refused":         anotherFormatIsRefused,
	} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t)) })
	}
}

func increment(tx *store.Tx) error {
	count, _, err := store.Load[int](tx, "count")
	tx.Save("count", count+1)
	return err
}

func save(key, value string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		tx.Save(key, store.Raw(value))
		return nil
	}
}

func list(t *testing.T, snapshot store.Snapshot, prefix, from string) string {
	var found []string
	must(t, snapshot.Scan(prefix, from, func(key string, value []byte) error {
		found = append(found, key+"="+string(value))
		return nil
	}))
	return strings.Join(found, " ")
}

func expectStored(t *testing.T, s *store.Store, prefix, from, want string) {
	t.Helper()
	must(t, s.View(t.Context(), func(snapshot store.Snapshot) error {
		if got := list(t, snapshot, prefix, from); got != want {
			t.Errorf("under %q from %q: got %q, want %q", prefix, from, got, want)
		}
		return nil
	}))
}

func writesOutlastClose(t *testing.T, open Database) {
	s := Open(t, open())
	for _, key := range []string{"k/kept", "k/deleted"} {
		Update(t, s, save(key, "\x00\xff"))
	}
	Update(t, s, func(tx *store.Tx) error { tx.Delete("k/deleted"); return nil })
	must(t, s.Peek(t.Context(), save("k/peeked", "1")))
	s.UpdateLater(nil, save("k/later", "1"))
	must(t, s.Close())
	if err := s.Update(t.Context(), increment); !errors.Is(err, store.ErrClosed) {
		t.Errorf("an update after Close gave %v", err)
	}
	expectStored(t, Open(t, open()), "k/", "", "k/kept=\x00\xff k/later=1")
}

func scansKeepOrderAndBounds(t *testing.T, open Database) {
	s := Open(t, open())
	for _, key := range []string{"a/2", "a/10", "a/B", "a/a", "a", "a0", "b/1", "a_%"} {
		Update(t, s, save(key, "v"))
	}
	expectStored(t, s, "a/", "", "a/10=v a/2=v a/B=v a/a=v")
	expectStored(t, s, "a/", "a/2", "a/2=v a/B=v a/a=v")
	expectStored(t, s, "a/", "a/2+", "a/B=v a/a=v")
	expectStored(t, s, "a/", "b", "")
	expectStored(t, s, "a_", "", "a_%=v")
	if err := s.View(t.Context(), func(snapshot store.Snapshot) error {
		return snapshot.Scan("a/", "", func(string, []byte) error { return ErrDisk })
	}); !errors.Is(err, ErrDisk) {
		t.Errorf("a visitor's error came back as %v", err)
	}
}

func snapshotStandsStill(t *testing.T, open Database) {
	s := Open(t, open())
	Update(t, s, increment)
	must(t, s.View(t.Context(), func(snapshot store.Snapshot) error {
		Update(t, s, increment)
		if got := list(t, snapshot, "count", ""); got != "count=1" {
			t.Errorf("the snapshot moved to %s", got)
		}
		return nil
	}))
}

func noUpdateIsLost(t *testing.T, open Database) {
	s := Open(t, open())
	var writers sync.WaitGroup
	for range 32 {
		writers.Go(func() {
			for range 10 {
				s.UpdateLater(nil, increment)
				if err := errors.Join(s.Update(t.Context(), increment), s.Peek(t.Context(), increment)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	expectStored(t, s, "count", "", "count=640")
}

// holdWriter keeps the writer in a commit, so that all work queued until its
// release gathers.
func holdWriter(s *store.Store, driver *Faulty) (release func()) {
	holding, released := make(chan struct{}), make(chan struct{})
	driver.Next(func(commit func() error) error {
		close(holding)
		<-released
		return commit()
	})
	s.UpdateLater(nil, save("held", "1"))
	<-holding
	return func() { close(released) }
}

func failedWorkSpoilsNoNeighbour(t *testing.T, open Database) {
	driver := &Faulty{Driver: open()}
	s := Open(t, driver)
	release := holdWriter(s, driver)
	before := driver.Commits.Load()
	s.UpdateLater(nil, increment)
	s.UpdateLater(nil, func(tx *store.Tx) error { return errors.Join(increment(tx), save("count/x", "1")(tx), ErrDisk) })
	s.UpdateLater(nil, func(tx *store.Tx) error { tx.Delete("count"); panic("a bug") })
	s.UpdateLater(nil, increment)
	release()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Update(gone, increment); !errors.Is(err, context.Canceled) {
		t.Errorf("work for a caller that has gone gave %v", err)
	}
	expectStored(t, s, "count", "", "count=2")
	if commits := driver.Commits.Load() - before; commits != 1 {
		t.Errorf("work that waited together took %d commits", commits)
	}
}

func failedCommitFailsItsCallers(t *testing.T, open Database) {
	driver := &Faulty{Driver: open()}
	s := Open(t, driver)
	for _, step := range []struct {
		fault Fault
		want  string
	}{{Lost, "count=1"}, {Kept, "count=3"}} {
		driver.Next(step.fault)
		if err := s.Update(t.Context(), increment); !errors.Is(err, ErrDisk) {
			t.Errorf("a failed commit gave %v", err)
		}
		// The next one starts from what the database really holds.
		Update(t, s, increment)
		expectStored(t, s, "count", "", step.want)
	}
	must(t, s.Close())
	expectStored(t, Open(t, open()), "count", "", "count=3")
}

func largeBacklogIsSplit(t *testing.T, open Database) {
	driver := &Faulty{Driver: open()}
	s := Open(t, driver)
	release := holdWriter(s, driver)
	value := strings.Repeat("x", 64<<10)
	for i := range 100 {
		s.UpdateLater(nil, func(tx *store.Tx) error { return errors.Join(increment(tx), save(fmt.Sprint("large/", i), value)(tx)) })
	}
	release()
	expectStored(t, s, "count", "", "count=100")
}

func anotherFormatIsRefused(t *testing.T, open Database) {
	s := Open(t, open())
	Update(t, s, save("format", fmt.Sprint(store.Format+1)))
	must(t, s.Close())
	for range 2 { // the first refusal leaves the data as it was
		if _, err := store.Open(t.Context(), open(), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "newer safe4") {
			t.Errorf("opening gave %v", err)
		}
	}
}
