package postgres_test

import (
	"bytes"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/safe4-proxy/safe4/internal/store"
	"github.com/safe4-proxy/safe4/internal/store/postgres"
	"github.com/safe4-proxy/safe4/internal/store/postgres/postgrestest"
	"github.com/safe4-proxy/safe4/internal/store/storetest"
)

func TestARunningReplicaWritesNothingDuringARestore(t *testing.T) {
	var backup bytes.Buffer
	source := storetest.Open(t, new(storetest.Memory))
	storetest.Update(t, source, increment)
	err := source.View(t.Context(), func(snapshot store.Snapshot) error { return store.Backup(snapshot, &backup) })

	database := postgrestest.Database(t)
	replica, into := storetest.Open(t, connect(t, database, "")), connect(t, database, "")
	var midway error
	err = errors.Join(err, store.Restore(t.Context(), into, &backup, func(store.Snapshot) error { return nil }, func(store.Snapshot) error {
		midway = replica.Update(t.Context(), increment)
		return nil
	}), into.Close())
	if err != nil || midway == nil || count(t, replica) != 1 {
		t.Errorf("the restore gave %v, a write during it %v, and the count is %d", err, midway, count(t, replica))
	}
}

func TestARunningReplicaLeavesANewerFormatAlone(t *testing.T) {
	database := postgrestest.Database(t)
	replica := storetest.Open(t, connect(t, database, ""))
	postgrestest.Exec(t, database, `UPDATE safe4_records SET value = '999' WHERE key = 'format'`)
	if err := replica.Update(t.Context(), increment); err == nil || !strings.Contains(err.Error(), "use a newer safe4") {
		t.Errorf("got %v", err)
	}
}

func TestAReadOutlivesItsConnections(t *testing.T) {
	database := postgrestest.Database(t)
	s := storetest.Open(t, connect(t, database, ""))
	for range 3 {
		if err := s.Read(t.Context(), func(store.Snapshot) error { return nil }); err != nil {
			t.Fatal(err)
		}
		postgrestest.Exec(t, database, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	}
}

func TestAPlainRoleNeedsOnlyTheRightToCreate(t *testing.T) {
	server, database := postgrestest.Need(t, postgrestest.URLVariable), postgrestest.Database(t)
	address, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	role := strings.TrimPrefix(address.Path, "/")
	postgrestest.Exec(t, server, "CREATE ROLE "+role+" LOGIN PASSWORD 'hunter2'")
	t.Cleanup(func() {
		postgrestest.Exec(t, database, "REASSIGN OWNED BY "+role+" TO CURRENT_USER; DROP OWNED BY "+role+"; DROP ROLE "+role)
	})
	postgrestest.Exec(t, database, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; ALTER SCHEMA public OWNER TO CURRENT_USER")
	address.User = url.UserPassword(role, "hunter2")
	if _, err := postgres.Open(t.Context(), address.String(), ""); err == nil || !strings.Contains(err.Error(), "GRANT CREATE") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with no right to create, got %v", err)
	}
	postgrestest.Exec(t, database, "GRANT CREATE ON SCHEMA public TO "+role)
	storetest.Update(t, storetest.Open(t, connect(t, address.String(), "")), increment)
}
