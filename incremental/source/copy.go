package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
)

// Reader is a transaction with one snapshot.
type Reader struct {
	tx pgx.Tx
}

var errRenamed = errors.New("it was renamed")

var readerOptions = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Read takes a snapshot for a table's first copy, and describes the table in it. The lock comes first, because
// a table that is rewritten after a snapshot reads as empty. A materialized view cannot be locked so, but a refresh
// since the snapshot shows in its Membership before the copy is used.
func (db *DB) Read(ctx context.Context, e Entry) (*Reader, Description, error) {
	lock := "LOCK TABLE ONLY " + e.Names[0].SQL() + " IN ACCESS SHARE MODE"
	if e.Materialized {
		lock = "SELECT"
	}
	r, err := db.begin(ctx, lock)
	if err != nil {
		return nil, Description{}, err
	}
	d, err := db.describe(ctx, r.tx, e.OID)
	if err == nil && d.Names[0] != e.Names[0] {
		err = errRenamed
	}
	if err == nil {
		err = r.tx.QueryRow(ctx, pagesSQL, e.OID).Scan(&d.Pages)
	}
	if err != nil {
		r.Close()
		return nil, d, err
	}
	return r, d, nil
}

const pagesSQL = `SELECT coalesce(pg_relation_size($1::oid), 0) / current_setting('block_size')::int`

// Pages is a table's present size. Unlike Describe, it waits for an exclusive lock to end.
func (db *DB) Pages(ctx context.Context, oid uint32) (pages int64, err error) {
	err = db.pool.QueryRow(ctx, pagesSQL, oid).Scan(&pages)
	return pages, err
}

// Join starts another reader of an exported snapshot.
func (db *DB) Join(ctx context.Context, exported string) (*Reader, error) {
	return db.begin(ctx, "SET TRANSACTION SNAPSHOT "+literal(exported))
}

func (db *DB) begin(ctx context.Context, first string) (*Reader, error) {
	tx, err := db.pool.BeginTx(ctx, readerOptions)
	if err != nil {
		return nil, err
	}
	r := &Reader{tx}
	if _, err := tx.Exec(ctx, first); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Export names the snapshot for other transactions.
func (r *Reader) Export(ctx context.Context) (name string, err error) {
	err = r.tx.QueryRow(ctx, `SELECT pg_export_snapshot()`).Scan(&name)
	return name, err
}

// Close ends the transaction.
func (r *Reader) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	_ = r.tx.Rollback(ctx) // A failure closes the connection, which ends the transaction too.
}

// printed is a column's output text. A cast to text could be a user's, and differs from that for some types.
func printed(column string) string {
	return fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", column)
}

// Format is that of the values that Copy writes.
func (d Description) Format() table.Format {
	if d.Unplannable {
		return table.Text
	}
	return table.Binary
}

// Copy writes the rows on some pages, framed as in COPY's binary format. An end of zero is the table's end.
// An Unplannable table is copied whole, by the form of COPY that makes no plan.
func (r *Reader) Copy(ctx context.Context, w io.Writer, d Description, columns []table.Column, start, end int64) error {
	name, list := d.Names[0].SQL(), make([]string, len(columns))
	for i, c := range columns {
		list[i] = pgx.Identifier{d.Attributes[c.Number-1].Name}.Sanitize()
		if c.Storage().Kind == replica.Varchar && !c.IsText() && !d.Unplannable {
			list[i] = printed(list[i])
		}
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM ONLY " + name + " WHERE true"
	if start > 0 {
		query += fmt.Sprintf(" AND ctid >= '(%d,0)'", start)
	}
	if end > 0 {
		query += fmt.Sprintf(" AND ctid < '(%d,0)'", end)
	}
	statement := "COPY (" + query + ") TO STDOUT (FORMAT binary)"
	if d.Unplannable {
		statement, w = "COPY "+name+" ("+strings.Join(list, ", ")+") TO STDOUT", &reframer{w, []byte(CopyHeader)}
	}
	if _, err := r.tx.Exec(ctx, "SET LOCAL enable_seqscan = on"); err != nil {
		return err
	}
	if _, err := r.tx.Conn().PgConn().CopyTo(ctx, w, statement); err != nil {
		return err
	}
	// No lock keeps a schema from being renamed, and another from taking its name.
	var same bool
	err := r.tx.QueryRow(ctx, `SELECT to_regclass($1)::oid IS NOT DISTINCT FROM $2::oid`, name, d.OID).Scan(&same)
	if err == nil && !same {
		err = errRenamed
	}
	return err
}

// Blocking lists the tables on which a statement waits for a lock that a reader of ours holds.
func (db *DB) Blocking(ctx context.Context) (oids []uint32, err error) {
	err = db.quick.QueryRow(ctx, `SELECT ARRAY(SELECT relation FROM pg_locks WHERE locktype = 'relation' AND NOT granted
		AND mode = 'AccessExclusiveLock' AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`).Scan(&oids)
	return oids, err
}

// Export is an exported snapshot.
type Export struct {
	Name   string
	Moment Moment
	conn   *pgx.Conn
}

// Export holds a snapshot on a connection of its own, since it may be held for long.
func (db *DB) Export(ctx context.Context) (*Export, error) {
	conn, err := pgx.ConnectConfig(ctx, db.config.ConnConfig)
	if err != nil {
		return nil, err
	}
	e := &Export{conn: conn}
	if _, err = conn.BeginTx(ctx, readerOptions); err == nil {
		err = conn.QueryRow(ctx, `SELECT `+momentSQL+`, pg_export_snapshot()`).Scan(append(e.Moment.fields(), &e.Name)...)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close releases the snapshot.
func (e *Export) Close() { _ = e.conn.Close(context.Background()) }

// LimitRows makes a larger row an error before it takes any memory, until lift is called.
func (r *Reader) LimitRows(bytes int) (lift func()) {
	frontend := r.tx.Conn().PgConn().Frontend()
	frontend.SetMaxBodyLen(bytes)
	return func() { frontend.SetMaxBodyLen(0) }
}
