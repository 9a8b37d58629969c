package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	firewallTable = "safe4_records"
	accountPrefix = "safe4_mcp_"
	// setUpLock lets replicas start together. The number is "safe4" in ASCII.
	setUpLock = 0x7361666534
	setUpTime = time.Minute
	// notPermitted is PostgreSQL's insufficient_privilege.
	notPermitted = "42501"
)

func tableFor(account string) string {
	if account == "" {
		return firewallTable
	}
	return fmt.Sprintf("%s%.12x", accountPrefix, sha256.Sum256([]byte(account)))
}

type statements struct{ create, lock, getMany, scan, write, lastCommit, forget string }

func statementsFor(table string) statements {
	named := func(sql string) string { return strings.ReplaceAll(sql, "{t}", table) }
	return statements{
		create: named(`
			CREATE TABLE {t} (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (fillfactor = 90);
			ALTER TABLE {t} ALTER value SET STORAGE MAIN;
			CREATE TABLE {t}_commits (writer text PRIMARY KEY, serial bigint NOT NULL)`),
		// A replica that hangs loses the lock, and no setting of the server's makes
		// a commit return before it is on disk. A plan made while the table was small
		// must not scan it once it is large.
		lock: named(`
			SELECT set_config('idle_in_transaction_session_timeout', '10s', true),
				set_config('lock_timeout', '5s', true),
				set_config('enable_seqscan', 'off', true),
				set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
				pg_advisory_xact_lock('{t}'::regclass::oid::bigint)`),
		getMany: named(`SELECT key, value FROM {t} WHERE key = ANY($1)`),
		scan:    named(`SELECT key, value FROM {t} WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3`),
		write: named(`
			WITH saved AS (
				INSERT INTO {t} SELECT * FROM unnest($1::bytea[], $2::bytea[])
				ON CONFLICT (key) DO UPDATE SET value = excluded.value
			), deleted AS (DELETE FROM {t} WHERE key = ANY($3))
			INSERT INTO {t}_commits VALUES ($4, $5) ON CONFLICT (writer) DO UPDATE SET serial = excluded.serial`),
		lastCommit: named(`SELECT coalesce(max(serial), 0) FROM {t}_commits WHERE writer = $1`),
		forget:     named(`DELETE FROM {t}_commits WHERE writer = $1`),
	}
}

// views let people read the chain and the payments with plain SQL. They only
// read. jsonb cannot hold \u0000, which a seller's text may.
const views = `
	CREATE VIEW safe4_audit AS
	SELECT convert_from(substring(key FROM 7), 'UTF8')::bigint AS sequence_number, (entry->>'time')::timestamptz AS time,
		entry->>'kind' AS kind, entry->>'agent' AS agent, entry->>'task_id' AS task_id, entry->>'decision' AS decision,
		entry->>'reason_code' AS reason_code, entry->>'previous_hash' AS previous_hash, entry->>'entry_hash' AS entry_hash,
		entry, convert_from(value, 'UTF8') AS line
	FROM (
		SELECT key, value, replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb AS entry
		FROM safe4_records WHERE key >= 'audit/' AND key < 'audit0' OFFSET 0
	) entries;

	CREATE VIEW safe4_payments AS
	SELECT signed->>'identity' AS payment_id, (payment->>'at')::timestamptz AS time, payment->'use'->>'agent' AS agent,
		payment->'use'->>'task' AS task_id, payment->'use'->>'host' AS seller, signed->>'network' AS network,
		signed->>'payer' AS payer, signed->'payees'->>0 AS payee, (payment->>'amount')::numeric AS amount,
		payment->>'state' AS state, payment->>'transaction' AS transaction, (payment->>'entry')::bigint AS sequence_number
	FROM (
		SELECT replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb AS payment
		FROM safe4_records WHERE key >= 'payment/' AND key < 'payment0' OFFSET 0
	) payments, LATERAL (
		SELECT replace(convert_from(value, 'UTF8'), '\u0000', '\ufffd')::jsonb->'facts'->'payment' AS signed
		FROM safe4_records WHERE key = convert_to('audit/' || lpad(payment->>'entry', 20, '0'), 'UTF8') OFFSET 0
	) decisions`

func (d *driver) setUp(ctx context.Context, account string) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTime)
	defer cancel()
	return pgx.BeginTxFunc(ctx, d.writer, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, setUpLock); err != nil {
			return err
		}
		var made, firewalls, accounts bool
		// The catalog shows every schema's tables, to every role.
		err := tx.QueryRow(ctx, `
			SELECT count(*) FILTER (WHERE relname = $1 AND pg_table_is_visible(oid)) > 0,
				count(*) FILTER (WHERE relname = $2) > 0, count(*) FILTER (WHERE starts_with(relname, $3)) > 0
			FROM pg_class WHERE relkind = 'r'`, tableFor(account), firewallTable, accountPrefix).Scan(&made, &firewalls, &accounts)
		switch {
		case err != nil:
			return err
		case account != "" && firewalls:
			return errors.New("this database is a firewall's, and an agent's side must not hold its keys: give `safe4 mcp` a database of its own, or SAFE4_URL")
		case made:
			return nil
		case account == "" && accounts:
			return errors.New("agents hold the keys to this database, for `safe4 mcp`: give the firewall one of its own")
		}
		if _, err = tx.Exec(ctx, d.sql.create); err == nil && account == "" {
			_, err = tx.Exec(ctx, views)
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == notPermitted {
			return fmt.Errorf("%w: make the role the database's owner, or GRANT CREATE on the schema to it", err)
		}
		return err
	})
}
