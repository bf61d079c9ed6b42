package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"accelproxy/internal/replica"
)

// Snapshot says which transactions a statement saw.
type Snapshot struct {
	Next    uint64
	Running []uint64
}

// Sees reports whether a committed transaction was visible. The stream gives only an id's low 32 bits.
func (s Snapshot) Sees(xid uint32) bool {
	back := int32(uint32(s.Next) - xid)
	if back <= 0 {
		return false
	}
	_, running := slices.BinarySearch(s.Running, s.Next-uint64(back))
	return !running
}

// Covers reports that s sees every transaction that an earlier snapshot saw.
func (s Snapshot) Covers(earlier Snapshot) bool {
	return s.Next >= earlier.Next && !slices.ContainsFunc(s.Running, func(xid uint64) bool {
		_, running := slices.BinarySearch(earlier.Running, xid)
		return xid < earlier.Next && !running
	})
}

// Through narrows a snapshot to what it must see: a transaction that it sees, and all that an earlier one saw.
func (s Snapshot) Through(xid uint32, earlier Snapshot) Snapshot {
	next := max(earlier.Next, s.Next-uint64(uint32(s.Next)-xid)+1)
	running, _ := slices.BinarySearch(s.Running, next)
	return Snapshot{next, s.Running[:running]}
}

// ParseSnapshot reads xmin:xmax:running, as PostgreSQL prints it.
func ParseSnapshot(text string) (Snapshot, error) {
	fields := strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
	xids, err := make([]uint64, len(fields)), error(nil)
	for i := 0; i < len(fields) && err == nil; i++ {
		xids[i], err = strconv.ParseUint(fields[i], 10, 64)
	}
	if err != nil || len(xids) < 2 {
		return Snapshot{}, fmt.Errorf("%.40q is not a snapshot", text)
	}
	slices.Sort(xids[2:])
	return Snapshot{xids[1], xids[2:]}, nil
}

const snapshotSQL = `pg_snapshot_xmax(pg_current_snapshot())::text::int8,
	ARRAY(SELECT x::text::int8 FROM pg_snapshot_xip(pg_current_snapshot()) x ORDER BY 1)`

// originSQL names one history of one database. Positions from two origins cannot be compared.
const originSQL = `concat((SELECT system_identifier FROM pg_control_system()), '/',
	left(pg_walfile_name(pg_current_wal_lsn()), 8), '/', (SELECT oid FROM pg_database WHERE datname = current_database()))`

// startedSQL names one run of a server. Its files can only have been replaced between two runs.
const startedSQL = `(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::int8`

// Moment is the source's state at one statement.
type Moment struct {
	Snapshot
	Origin  string
	Started int64
	// Insert lies past the commit of every transaction that the snapshot sees.
	Insert uint64
	// Page and Segment are the sizes in which the WAL is laid out.
	Page, Segment uint64
	Clock         time.Time
}

const momentSQL = snapshotSQL + `, ` + originSQL + `, ` + startedSQL + `, (pg_current_wal_insert_lsn() - '0/0')::int8,
	current_setting('wal_block_size')::int8, pg_size_bytes(current_setting('wal_segment_size')), clock_timestamp()`

func (m *Moment) fields() []any {
	return []any{&m.Next, &m.Running, &m.Origin, &m.Started, &m.Insert, &m.Page, &m.Segment, &m.Clock}
}

// Now reads the present moment.
func (db *DB) Now(ctx context.Context) (m Moment, err error) {
	err = db.quick.QueryRow(ctx, `SELECT `+momentSQL).Scan(m.fields()...)
	return m, err
}

// RecordEnd turns an insert position into the end of the last record, which is all that a stream can reach.
// They differ when that record fills its page, since the next then starts behind a page header.
func (m Moment) RecordEnd(insert uint64) uint64 {
	const shortHeader, longHeader = 24, 40
	switch {
	case m.Segment == 0:
	case insert%m.Segment == longHeader:
		return insert - longHeader
	case insert%m.Page == shortHeader:
		return insert - shortHeader
	}
	return insert
}

// Fingerprints reads a snapshot, and the tables' fingerprints in it. A table that is gone has "".
func (db *DB) Fingerprints(ctx context.Context, oids []uint32) (s Snapshot, fingerprints []string, err error) {
	err = db.quick.QueryRow(ctx, `SELECT `+snapshotSQL+`, ARRAY(
		SELECT coalesce((SELECT `+replica.FingerprintSQL+` FROM pg_class c WHERE c.oid = wanted), '')
		FROM unnest($1::oid[]) WITH ORDINALITY u(wanted, place) ORDER BY place)`, oids).Scan(&s.Next, &s.Running, &fingerprints)
	return s, fingerprints, err
}

// Stamp is the present value of replica.StampSQL.
func (db *DB) Stamp(ctx context.Context, scope replica.Scope) (value string, err error) {
	err = db.quick.QueryRow(ctx, replica.StampSQL, scope.Relations, scope.Types, scope.Routines).Scan(&value)
	return value, err
}

// FlushWAL flushes the WAL up to a position, unless that is done. Only flushed WAL is streamed.
func (db *DB) FlushWAL(ctx context.Context, position uint64) error {
	_, err := db.quick.Exec(ctx, `SELECT pg_logical_emit_message(true, 'accelproxy', '')
		WHERE (pg_current_wal_flush_lsn() - '0/0')::int8 < $1`, position)
	return err
}

// Mark commits an empty transaction that the stream shows.
func (db *DB) Mark(ctx context.Context) error {
	_, err := db.quick.Exec(ctx, `SELECT pg_logical_emit_message(true, 'accelproxy', '')`)
	return err
}
