// Package postgres is the store driver that replicas share. They take turns to
// write, under one advisory lock, so the rules above need know nothing of them.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// stepTime bounds each round trip, the wait for the lock included, so that a
	// database that hangs gives payments a 503.
	stepTime    = 5 * time.Second
	readerConns = 8
)

type driver struct {
	// The writer has a connection of its own, so that no export can starve it.
	writer, readers *pgxpool.Pool
	sql             statements
	// name and serial mark this process's commits, for when one gets no answer.
	name   string
	serial int64
}

// Open connects, and sets up the schema if it is not there. An empty account
// is a firewall's store. Any other is the action queue of one `safe4 mcp` account.
func Open(ctx context.Context, url, account string) (store.SharedDriver, error) {
	settings, err := parse(url)
	if err != nil {
		return nil, err
	}
	d := &driver{sql: statementsFor(tableFor(account)), name: rand.Text()}
	writerSettings := settings.Copy()
	writerSettings.MaxConns, writerSettings.MinConns, settings.MaxConns = 1, 0, max(settings.MaxConns, readerConns)
	if d.writer, err = pgxpool.NewWithConfig(ctx, writerSettings); err != nil {
		return nil, err
	}
	if d.readers, err = pgxpool.NewWithConfig(ctx, settings); err != nil {
		d.writer.Close()
		return nil, err
	}
	if err := d.setUp(ctx, account); err != nil {
		d.writer.Close()
		d.readers.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", err)
	}
	return d, nil
}

func parse(url string) (*pgxpool.Config, error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil || spillsPassword(url, settings.ConnConfig) {
		// pgx's own message can quote the password.
		return nil, errors.New("the PostgreSQL address is not valid: write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, with special characters percent-encoded")
	}
	if settings.ConnConfig.RuntimeParams["application_name"] == "" {
		settings.ConnConfig.RuntimeParams["application_name"] = "safe4"
	}
	return settings, nil
}

// spillsPassword reports whether an @ or a / in the password has made its end
// part of the host or the database, which every error would then show.
func spillsPassword(url string, read *pgx.ConnConfig) bool {
	inHost := strings.Index(read.Host, "@") > 0 && !strings.HasPrefix(read.Host, "/")
	return inHost || strings.Contains(read.Database, "@") && strings.Contains(url, "/"+read.Database)
}

// Name tells one store from another, and holds no secret.
func Name(url, account string) (string, error) {
	settings, err := parse(url)
	if err != nil {
		return "", err
	}
	to := settings.ConnConfig
	return store.HashedKey("", fmt.Sprint(to.Host, " ", to.Port, " ", to.Database, " ", to.RuntimeParams["search_path"], " ", account)), nil
}

// Password is the one that a connection would use, from the URL or from PGPASSWORD.
func Password(url string) (string, error) {
	settings, err := parse(url)
	if err != nil {
		return "", err
	}
	return settings.ConnConfig.Password, nil
}

func (d *driver) Begin(ctx context.Context) (store.DriverTx, error) { return d.BeginReading(ctx, nil) }

func (d *driver) BeginReading(ctx context.Context, keys []string) (store.DriverTx, error) {
	began := time.Now()
	writing, err := d.lock(ctx, keys)
	if err != nil && time.Since(began) < stepTime/2 {
		// The connection may have died since its last use, as in a restart.
		writing, err = d.lock(ctx, keys)
	}
	if err != nil {
		return nil, err
	}
	return writing, nil
}

// lock takes the write lock and reads the keys, in one round trip. Each
// statement takes its own snapshot, so the read sees all earlier commits.
func (d *driver) lock(ctx context.Context, keys []string) (*tx, error) {
	t := &tx{driver: d, ctx: ctx, fetched: make(map[string][]byte, len(keys))}
	wanted := make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i], t.fetched[key] = []byte(key), nil
	}
	batch := new(pgx.Batch)
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	batch.Queue(d.sql.lock)
	batch.Queue(d.sql.getMany, wanted).Query(func(rows pgx.Rows) error {
		return eachRecord(rows, func(key string, value []byte) { t.fetched[key] = value })
	})
	return t, t.start(d.writer, batch)
}

func (d *driver) Snapshot(ctx context.Context) (store.Snapshot, error) {
	t := &tx{driver: d, ctx: ctx}
	start := func() error {
		batch := new(pgx.Batch) // one that was sent is tied to its connection
		batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		batch.Queue("SELECT set_config('enable_seqscan', 'off', true)") // being a query, it also fixes the snapshot
		return t.start(d.readers, batch)
	}
	began := time.Now()
	err := start()
	if err != nil && ctx.Err() == nil {
		// After a restart of the server, the other connections are as dead as this one.
		if d.readers.Reset(); time.Since(began) < stepTime/2 {
			err = start()
		}
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (d *driver) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = d.writer.Exec(ctx, d.sql.forget, d.name) // a row that stays does no harm
	d.writer.Close()
	d.readers.Close()
	return nil
}
