// Package postgrestest gives tests a PostgreSQL database of their own.
package postgrestest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// URLVariable names a server on which tests may create databases.
const URLVariable = "SAFE4_TEST_POSTGRES"

// Need returns a variable that tests with PostgreSQL need. Without it the test
// is skipped, except in CI.
func Need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not set", variable)
	} else if value == "" {
		t.Skipf("set %s to test with PostgreSQL", variable)
	}
	return value
}

// Database makes an empty database that lasts as long as the test, and returns its URL.
func Database(t testing.TB) string {
	t.Helper()
	server, name := Need(t, URLVariable), "safe4_test_"+strings.ToLower(rand.Text())
	Exec(t, server, "CREATE DATABASE "+name)
	t.Cleanup(func() { Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	address.Path = name
	return address.String()
}

// Exec runs a statement, and scans the one row that it returns, if any is asked for.
func Exec(t testing.TB, database, sql string, into ...any) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if len(into) == 0 {
		_, err = conn.Exec(ctx, sql)
	} else {
		err = conn.QueryRow(ctx, sql).Scan(into...)
	}
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}
