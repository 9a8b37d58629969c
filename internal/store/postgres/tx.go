package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/safe4-proxy/safe4/internal/store"
)

const (
	// A scan reads pages that grow, since most callers want only a few records.
	firstPage, largestPage = 64, 2048
	// resolveTime is how long a commit that got no answer is asked after.
	resolveTime  = 15 * time.Second
	resolvePause = 100 * time.Millisecond
)

type tx struct {
	driver *driver
	ctx    context.Context
	conn   *pgxpool.Conn
	// fetched holds the keys that were read ahead. An absent one is nil.
	fetched map[string][]byte
}

func (t *tx) start(pool *pgxpool.Pool, batch *pgx.Batch) (err error) {
	ctx, cancel := context.WithTimeout(t.ctx, stepTime)
	defer cancel()
	if t.conn, err = pool.Acquire(ctx); err != nil {
		return err
	}
	if err = t.conn.SendBatch(ctx, batch).Close(); err != nil {
		t.drop()
	}
	return err
}

// drop gives back the connection. The pool closes one that is in a transaction.
func (t *tx) drop() {
	if t.conn != nil {
		t.conn.Release()
		t.conn = nil
	}
}

func (t *tx) Release() {
	if t.conn != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), stepTime)
		defer cancel()
		_, _ = t.conn.Exec(ctx, "ROLLBACK") // if it fails, so does the connection
	}
	t.drop()
}

func eachRecord(rows pgx.Rows, take func(key string, value []byte)) error {
	var key, value []byte
	_, err := pgx.ForEachRow(rows, []any{&key, &value}, func() error {
		take(string(key), value)
		return nil
	})
	return err
}

func (t *tx) query(sql string, args ...any) (records []store.Write, err error) {
	ctx, cancel := context.WithTimeout(t.ctx, stepTime)
	defer cancel()
	rows, _ := t.conn.Query(ctx, sql, args...) // rows holds the error too
	err = eachRecord(rows, func(key string, value []byte) { records = append(records, store.Write{Key: key, Value: value}) })
	return records, err
}

func (t *tx) Get(key string) ([]byte, error) {
	if value, known := t.fetched[key]; known {
		return value, nil
	}
	records, err := t.query(t.driver.sql.getMany, [][]byte{[]byte(key)})
	if len(records) == 0 {
		return nil, err
	}
	return records[0].Value, err
}

func (t *tx) Scan(prefix, from string, visit func(key string, value []byte) error) error {
	from = max(prefix, from)
	// No key is as long as this, so every key with the prefix sorts below it.
	end := []byte(prefix + strings.Repeat("\xff", 1024))
	for size := firstPage; ; size = min(4*size, largestPage) {
		page, err := t.query(t.driver.sql.scan, []byte(from), end, size)
		if err != nil {
			return err
		}
		for _, record := range page {
			if err := visit(record.Key, record.Value); err != nil {
				return err
			}
		}
		if len(page) < size {
			return nil
		}
		from = page[len(page)-1].Key + "\x00"
	}
}

// Commit takes one round trip.
func (t *tx) Commit(writes []store.Write) error {
	var keys, values, deleted [][]byte
	for _, write := range writes {
		if write.Value == nil {
			deleted = append(deleted, []byte(write.Key))
		} else {
			keys, values = append(keys, []byte(write.Key)), append(values, write.Value)
		}
	}
	d := t.driver
	d.serial++
	batch := new(pgx.Batch)
	batch.Queue(d.sql.write, keys, values, deleted, d.name, d.serial)
	batch.Queue("COMMIT")
	ctx, cancel := context.WithTimeout(t.ctx, stepTime)
	defer cancel()
	err := t.conn.SendBatch(ctx, batch).Close()
	t.drop()
	if err == nil {
		return nil
	}
	return d.resolve(t.ctx, err)
}

// resolve finds out whether the commit that failed took effect after all. Once
// the lock is had again that transaction has ended, and its mark is there or not.
func (d *driver) resolve(ctx context.Context, cause error) error {
	for deadline := time.Now().Add(resolveTime); time.Now().Before(deadline); time.Sleep(resolvePause) {
		var serial int64
		batch := new(pgx.Batch)
		batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
		batch.Queue(d.sql.lock)
		batch.Queue(d.sql.lastCommit, d.name).QueryRow(func(row pgx.Row) error { return row.Scan(&serial) })
		t := &tx{driver: d, ctx: ctx}
		if t.start(d.writer, batch) != nil {
			continue
		}
		t.Release()
		if serial == d.serial {
			return nil
		}
		return cause
	}
	return fmt.Errorf("PostgreSQL went away during a commit, whose result is unknown: %w", cause)
}
