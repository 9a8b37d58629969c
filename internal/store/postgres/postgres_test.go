package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func connect(t *testing.T, url, account string) store.Driver {
	t.Helper()
	driver, err := postgres.Open(t.Context(), url, account)
	if err != nil {
		t.Fatal(err)
	}
	return driver
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Database {
		url := postgrestest.Database(t)
		return func() store.Driver { return connect(t, url, "") }
	})
}

func increment(tx *store.Tx) error {
	count, _, err := store.Load[int](tx, "count")
	tx.Save("count", count+1)
	return err
}

func count(t *testing.T, s *store.Store) (count int) {
	t.Helper()
	storetest.Update(t, s, func(tx *store.Tx) (err error) {
		count, _, err = store.Load[int](tx, "count")
		return err
	})
	return count
}

func TestReplicasStartTogetherAndLoseNoUpdate(t *testing.T) {
	url := postgrestest.Database(t)
	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() {
			driver, err := postgres.Open(t.Context(), url, "")
			if err != nil {
				t.Error(err)
				return
			}
			s := storetest.Open(t, driver)
			for range 50 {
				if err := s.UpdateReading(t.Context(), increment, increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	replicas.Wait()
	if got := count(t, storetest.Open(t, connect(t, url, ""))); got != 200 {
		t.Errorf("200 updates gave %d", got)
	}
}

func TestACommitWithNoAnswerIsResolved(t *testing.T) {
	const mark = "the marked write"
	relay := postgrestest.NewRelay(t, postgrestest.Database(t), mark)
	s := storetest.Open(t, connect(t, relay.URL, ""))
	marked := func(tx *store.Tx) error {
		tx.Save("mark", mark)
		return increment(tx)
	}
	relay.Set(postgrestest.LoseAnswer)
	if err := s.Update(t.Context(), marked); err != nil || count(t, s) != 1 {
		t.Errorf("a commit that was kept gave %v, and the count %d", err, count(t, s))
	}
	relay.Set(postgrestest.LoseCommit)
	if err := s.Update(t.Context(), marked); err == nil || strings.Contains(err.Error(), "unknown") || count(t, s) != 1 {
		t.Errorf("a commit that was lost gave %v, and the count %d", err, count(t, s))
	}
}

func TestACommitTakesTwoRoundTrips(t *testing.T) {
	relay := postgrestest.NewRelay(t, postgrestest.Database(t), "")
	s := storetest.Open(t, connect(t, relay.URL, ""))
	work := func(tx *store.Tx) error {
		for i := range 50 {
			if _, _, err := store.Load[int](tx, fmt.Sprint("key", i)); err != nil {
				return err
			}
		}
		return increment(tx)
	}
	before := relay.Requests.Load()
	if err := s.UpdateReading(t.Context(), work, work); err != nil {
		t.Fatal(err)
	}
	// The pool pings a connection that has been idle for a second.
	if trips := relay.Requests.Load() - before; trips > 3 {
		t.Errorf("51 reads and a write took %d round trips", trips)
	}
}

func TestAScanPagesThroughEverything(t *testing.T) {
	s := storetest.Open(t, connect(t, postgrestest.Database(t), ""))
	storetest.Update(t, s, func(tx *store.Tx) error {
		for i := range 1000 {
			tx.Save(fmt.Sprintf("k/%04d", i), i)
		}
		return nil
	})
	next := 0
	err := s.View(t.Context(), func(snapshot store.Snapshot) error {
		return snapshot.Scan("k/", "", func(key string, _ []byte) error {
			if got, _, err := store.Read[int](snapshot, key); err != nil || got != next {
				return fmt.Errorf("%s holds %d in place %d: %w", key, got, next, err)
			}
			next++
			return nil
		})
	})
	if err != nil || next != 1000 {
		t.Errorf("the scan saw %d records: %v", next, err)
	}
}

func TestAgentsAndFirewallsNeverShareADatabase(t *testing.T) {
	for first, second := range map[string]string{"": "alice", "alice": ""} {
		url := postgrestest.Database(t)
		storetest.Open(t, connect(t, url, first))
		if _, err := postgres.Open(t.Context(), url, second); err == nil || !strings.Contains(err.Error(), "of its own") {
			t.Errorf("opening %q after %q gave %v", second, first, err)
		}
	}
}

func TestAccountsAreApart(t *testing.T) {
	url := postgrestest.Database(t)
	storetest.Update(t, storetest.Open(t, connect(t, url, "alice")), increment)
	if got := count(t, storetest.Open(t, connect(t, url, "bob'; --"))); got != 0 {
		t.Errorf("another account sees %d", got)
	}
}

func TestABadAddressKeepsItsPassword(t *testing.T) {
	for _, password := range []string{"hunter2%zz", "pa@hunter2", "12/hunter2", "pa@x/hunter2"} {
		_, err := postgres.Name("postgres://safe4:"+password+"@127.0.0.1:1/db", "")
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", password, err)
		}
	}
	if got, err := postgres.Password("postgres://safe4:a%40b%2Fc@127.0.0.1:1/d%40b"); got != "a@b/c" {
		t.Errorf("an encoded one is read as %q: %v", got, err)
	}
}
