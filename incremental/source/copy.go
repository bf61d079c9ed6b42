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

var readerOptions = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Read takes a snapshot for a table's first copy, and describes the table in it. The lock comes first, because
// a table that is rewritten after a snapshot reads as empty.
func (db *DB) Read(ctx context.Context, e Entry) (*Reader, Description, error) {
	r, err := db.begin(ctx, "LOCK TABLE ONLY "+e.Names[0].SQL()+" IN ACCESS SHARE MODE")
	if err != nil {
		return nil, Description{}, err
	}
	d, err := db.describe(ctx, r.tx, e.OID)
	if err == nil && d.Names[0] != e.Names[0] {
		err = errors.New("it was renamed")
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
	return db.begin(ctx, "SET TRANSACTION SNAPSHOT '"+strings.ReplaceAll(exported, "'", "''")+"'")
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

// Copy writes the rows on some pages in COPY's binary format. An end of zero is the table's end.
func (r *Reader) Copy(ctx context.Context, w io.Writer, d Description, columns []table.Column, start, end int64) error {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = pgx.Identifier{d.Attributes[c.Number-1].Name}.Sanitize()
		if c.Storage().Kind == replica.Varchar && !c.IsText() {
			// A cast to text would differ from the output function for some types.
			list[i] = fmt.Sprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%[1]s) END", list[i])
		}
	}
	query := "SELECT " + strings.Join(list, ", ") + " FROM ONLY " + d.Names[0].SQL() + " WHERE true"
	if start > 0 {
		query += fmt.Sprintf(" AND ctid >= '(%d,0)'", start)
	}
	if end > 0 {
		query += fmt.Sprintf(" AND ctid < '(%d,0)'", end)
	}
	if _, err := r.tx.Exec(ctx, "SET LOCAL enable_seqscan = on"); err != nil {
		return err
	}
	_, err := r.tx.Conn().PgConn().CopyTo(ctx, w, "COPY ("+query+") TO STDOUT (FORMAT binary)")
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
