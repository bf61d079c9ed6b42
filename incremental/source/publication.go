package source

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"accelproxy/internal/background"
)

// The SQLSTATEs that replication acts on.
const (
	LockNotAvailable = "55P03"
	UndefinedObject  = "42704"
	NotInState       = "55000"
	InUse            = "55006"

	insufficientPrivilege = "42501"
)

// HasCode reports whether PostgreSQL raised err with one of the SQLSTATEs.
func HasCode(err error, codes ...string) bool {
	pg, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pg.Code)
}

// Publish adds tables to the publication or removes them, and creates it if need be. It waits for their locks no
// longer than patience. Ours block no write, but they do block DDL and VACUUM.
func (db *DB) Publish(ctx context.Context, oids []uint32, wanted bool, patience time.Duration) error {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('lock_timeout', $1::int8::text, true)`, patience.Milliseconds())
	batch.Queue(`SELECT accelproxy_guard.publish($1::name, $2::oid[], $3::bool)`, db.Name, oids, wanted)
	return db.pool.SendBatch(ctx, &batch).Close()
}

// AssignIdentity gives a table that has no replica identity, or FULL, the best that it can have, and returns that.
// It needs an exclusive lock, for which it waits so briefly that hardly anyone queues behind it.
func (db *DB) AssignIdentity(ctx context.Context, oid uint32) (identity string, err error) {
	var batch pgx.Batch
	batch.Queue(`SELECT set_config('lock_timeout', '20ms', true)`)
	batch.Queue(`SELECT concat(accelproxy_guard.identify($1::oid))`, oid).QueryRow(func(row pgx.Row) error { return row.Scan(&identity) })
	err = db.pool.SendBatch(ctx, &batch).Close()
	return identity, err
}

// HasPublication reports whether the publication exists.
func (db *DB) HasPublication(ctx context.Context) (exists bool, err error) {
	err = db.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`, db.Name).Scan(&exists)
	return exists, err
}

// AwaitWriters returns when every transaction that has written the table so far has ended. Such a transaction may
// have written before the table was published, or have been streamed while no snapshot sees it yet.
func (db *DB) AwaitWriters(ctx context.Context, oid uint32) error {
	const writersSQL = `SELECT ARRAY(SELECT virtualtransaction FROM pg_locks
		WHERE locktype = 'relation' AND relation = $1 AND granted AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND (virtualtransaction = ANY ($2) OR $2 IS NULL AND (pid IS NULL OR NOT $3)))`
	// A transaction takes a new name when it is prepared, so a second round waits for the prepared ones.
	for _, prepared := range []bool{false, true} {
		var writers []string
		for pauses := (backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: 250 * time.Millisecond}); ; {
			first := writers == nil
			if err := db.pool.QueryRow(ctx, writersSQL, oid, writers, prepared).Scan(&writers); err != nil {
				return err
			}
			if len(writers) == 0 && first && !prepared {
				return nil
			}
			if len(writers) == 0 {
				break
			}
			if !background.Sleep(ctx, pauses.NextBackOff()) {
				return ctx.Err()
			}
		}
	}
	return nil
}

// Invalidate makes the decoder forget which tables are published. Releases before May 2025 keep a stale answer
// after decoding a transaction that was open while its table was published, and then omit the table's changes.
func (db *DB) Invalidate(ctx context.Context) error {
	_, err := db.pool.Exec(ctx, `SELECT accelproxy_guard.invalidate()
		WHERE current_setting('server_version_num')::int < CASE current_setting('server_version_num')::int / 10000
		  WHEN 14 THEN 140018 WHEN 15 THEN 150013 WHEN 16 THEN 160009 ELSE 170005 END`)
	return err
}

// Teardown removes the slot and the publication, and with the last publication the guard. It lists what it did.
func (db *DB) Teardown(ctx context.Context) (done []string, err error) {
	slot, err := db.Slot(ctx)
	if err != nil {
		return nil, err
	}
	if slot.Active {
		return nil, errors.New("the replication slot " + slot.Name + " is in use: stop accelproxy first")
	}
	if slot.Exists {
		if err := db.DropSlot(ctx); err != nil {
			return nil, err
		}
		done = append(done, "dropped the replication slot "+slot.Name)
	}
	for _, step := range []struct{ when, statement, done string }{
		{`SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`,
			`DROP PUBLICATION ` + pgx.Identifier{db.Name}.Sanitize(), "dropped the publication " + db.Name},
		{`SELECT to_regnamespace('accelproxy_guard') IS NOT NULL AND NOT EXISTS (SELECT FROM pg_publication WHERE starts_with(pubname, 'accelproxy') OR pubname = $1)`,
			`DROP SCHEMA accelproxy_guard CASCADE`, "dropped the event triggers and the schema accelproxy_guard"},
	} {
		var needed bool
		if err := db.pool.QueryRow(ctx, step.when, db.Name).Scan(&needed); err != nil {
			return done, err
		}
		if !needed {
			continue
		}
		if _, err := db.pool.Exec(ctx, mutedSQL(step.statement+";")); err != nil {
			return done, errors.Join(err, errors.New("as a superuser, run: "+step.statement))
		}
		done = append(done, step.done)
	}
	return done, nil
}
