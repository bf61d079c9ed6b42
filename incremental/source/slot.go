package source

import (
	"context"
	"strings"
)

// slotSQL is the slot's name. Slots belong to the whole server, so it holds the database's OID.
const slotSQL = `(SELECT concat($1::text, '_', oid) FROM pg_database WHERE datname = current_database())`

// Slot is the state of our replication slot.
type Slot struct {
	Name                 string
	Origin               string
	Exists, Active, Lost bool
	Confirmed            uint64
	// Retained is the bytes of WAL that it keeps on the source.
	Retained int64
	// Synchronous is set when synchronous_standby_names would count our acknowledgements.
	Synchronous bool
}

// Slot reads the slot's state.
func (db *DB) Slot(ctx context.Context) (s Slot, err error) {
	var standbys string
	err = db.quick.QueryRow(ctx, `SELECT name, `+originSQL+`, slot_name IS NOT NULL, coalesce(active, false),
		coalesce(wal_status = 'lost' OR plugin IS DISTINCT FROM 'pgoutput', false) AND slot_name IS NOT NULL,
		coalesce(confirmed_flush_lsn - '0/0', 0)::int8, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::int8,
		current_setting('synchronous_standby_names')
		FROM `+slotSQL+` ours(name) LEFT JOIN pg_replication_slots ON slot_name = name`, db.Name).
		Scan(&s.Name, &s.Origin, &s.Exists, &s.Active, &s.Lost, &s.Confirmed, &s.Retained, &standbys)
	s.Synchronous = strings.Contains(standbys, "*") || strings.Contains(strings.ToLower(standbys), db.Name)
	return s, err
}

// CreateSlot waits for the transactions that are writing, and creates the slot.
func (db *DB) CreateSlot(ctx context.Context) error {
	_, err := db.pool.Exec(ctx, `SELECT pg_create_logical_replication_slot(`+slotSQL+`, 'pgoutput')
		FROM set_config('lock_timeout', '0', true)`, db.Name)
	return err
}

// DropSlot drops the slot, which must not be in use.
func (db *DB) DropSlot(ctx context.Context) error {
	_, err := db.pool.Exec(ctx, `SELECT pg_drop_replication_slot(`+slotSQL+`)`, db.Name)
	return err
}

// AdvanceSlot acknowledges a position while the slot is not in use.
func (db *DB) AdvanceSlot(ctx context.Context, position uint64) error {
	_, err := db.pool.Exec(ctx, `SELECT pg_replication_slot_advance(`+slotSQL+`, '0/0'::pg_lsn + $2::int8)`, db.Name, position)
	return err
}
