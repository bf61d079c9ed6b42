package source

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// slotSQL is the slot's name. Slots belong to the whole server, so it holds the database's OID.
const slotSQL = `(SELECT concat($1::text, '_', oid) FROM pg_database WHERE datname = current_database())`

// TooManyConnections is the SQLSTATE of a server, database or role that has no connection free.
const TooManyConnections = "53300"

// spareSuffix names a temporary copy of the slot, which keeps its place from one connection to the next.
const spareSuffix = "_spare"

// Slot is the state of our replication slot.
type Slot struct {
	Name   string
	Origin string
	// Started is when the server started.
	Started                         int64
	Exists, Active, Lost, Temporary bool
	// Holder is the process that uses it.
	Holder    int32
	Confirmed uint64
	// Retained is the bytes of WAL that it keeps on the source.
	Retained int64
	// Synchronous is set when synchronous_standby_names would count our acknowledgements.
	Synchronous bool
	// Unbounded is set when the server lets a slot keep any amount of WAL.
	Unbounded bool
	// Spare is set while there is a copy from Sender.Reserve.
	Spare bool
	// CanFailOver is set when the server has failover slots, and Failover when this is one. Synced is set when it
	// came from the primary while this server was a standby.
	CanFailOver, Failover, Synced bool
}

// Slot reads the slot's state. JSON reaches columns that older versions lack.
func (db *DB) Slot(ctx context.Context) (s Slot, err error) {
	var standbys string
	err = db.quick.QueryRow(ctx, `SELECT name, `+originSQL+`, `+startedSQL+`, slot_name IS NOT NULL, coalesce(active_pid, 0),
		coalesce(wal_status = 'lost' OR plugin IS DISTINCT FROM 'pgoutput', false) AND slot_name IS NOT NULL, coalesce(temporary, false),
		coalesce(confirmed_flush_lsn - '0/0', 0)::int8, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::int8,
		current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size') = '-1',
		EXISTS (SELECT FROM pg_replication_slots c WHERE c.slot_name = concat(name, '`+spareSuffix+`') AND c.wal_status <> 'lost'),
		current_setting('server_version_num')::int >= 170000,
		coalesce(to_jsonb(s) ->> 'failover' = 'true', false), coalesce(to_jsonb(s) ->> 'synced' = 'true', false)
		FROM `+slotSQL+` ours(name) LEFT JOIN pg_replication_slots s ON slot_name = name`, db.Name).
		Scan(&s.Name, &s.Origin, &s.Started, &s.Exists, &s.Holder, &s.Lost, &s.Temporary, &s.Confirmed, &s.Retained,
			&standbys, &s.Unbounded, &s.Spare, &s.CanFailOver, &s.Failover, &s.Synced)
	s.Active = s.Holder != 0
	s.Synchronous = strings.Contains(standbys, "*") || strings.Contains(strings.ToLower(standbys), db.Name)
	return s, err
}

// DropSlot drops the slot, which must not be in use.
func (db *DB) DropSlot(ctx context.Context) error {
	_, err := db.pool.Exec(ctx, `SELECT pg_drop_replication_slot(`+slotSQL+`)`, db.Name)
	return err
}

// WALLimit is the finding on max_slot_wal_keep_size. limit is our own, in bytes, and accepted that the user
// takes the risk of having none on the source.
func (db *DB) WALLimit(ctx context.Context, limit int64, accepted bool) (Finding, error) {
	var setting string
	err := db.pool.QueryRow(ctx, `SELECT current_setting('max_slot_wal_keep_size')`).Scan(&setting)
	f := Finding{Check: "WAL limit", OK: true, Detail: "max_slot_wal_keep_size is " + setting}
	switch {
	case setting != "-1":
	case accepted:
		f.Detail += ", by choice: while accelproxy is stopped, its slot can fill the source's disk"
	default:
		f.OK, f.Detail = false, f.Detail+", so the slot is temporary, and each restart of accelproxy or the source copies every table again"
		f.Fix = fmt.Sprintf("ALTER SYSTEM SET max_slot_wal_keep_size = '%dMB'; -- or what the WAL's disk can spare; it bounds every slot\n"+
			"SELECT pg_reload_conf();", max(limit>>20, 1))
		if host, _ := db.service(ctx); host.name != "" {
			f.Fix = fmt.Sprintf(host.setting, "max_slot_wal_keep_size", max(limit>>20, 1)) + " (in MB); where the service does not allow that, use --unbounded-slot"
		}
	}
	return f, err
}

// A replication connection takes no parameters. A slot's name has only letters, digits and _, so it needs no quoting.
func (s *Sender) exec(ctx context.Context, format string, args ...any) error {
	return s.conn.Exec(ctx, fmt.Sprintf(format, args...)).Close()
}

// EndWhenSilent has the source end the session, and so drop its temporary slots, once we have been silent for 20 s.
func (s *Sender) EndWhenSilent(ctx context.Context) error {
	return s.exec(ctx, `SELECT set_config(name, '20000', false) FROM pg_settings
		WHERE name IN ('wal_sender_timeout', 'idle_session_timeout') AND (setting = '0' OR setting::int > 20000)`)
}

// Create reserves WAL, waits for the transactions that are writing, and creates the slot. It waits for each no
// longer than patience, unless that is zero.
func (s *Sender) Create(ctx context.Context, slot Slot, temporary bool, patience time.Duration) error {
	// Without this the wait would outlive a killed process. Some operating systems refuse it.
	_ = s.exec(ctx, `SET client_connection_check_interval = '1s'`)
	return s.exec(ctx, `SET lock_timeout = %d; SELECT pg_create_logical_replication_slot('%s', 'pgoutput', %t)`,
		patience.Milliseconds(), slot.Name, temporary)
}

// Reserve copies the slot, even while it is in use, to a spare that lasts as long as this session.
func (s *Sender) Reserve(ctx context.Context, slot Slot) error {
	return s.exec(ctx, `SELECT pg_copy_logical_replication_slot('%s', '%[1]s%s', true)`, slot.Name, spareSuffix)
}

// Spare reports the bytes of WAL that the spare keeps, and the process that uses the slot itself.
func (s *Sender) Spare(ctx context.Context, slot Slot) (retained int64, holder int32, err error) {
	results, err := s.conn.Exec(ctx, fmt.Sprintf(`SELECT concat(
		(SELECT pg_current_wal_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = '%s%s'), ' ',
		(SELECT coalesce(max(active_pid), 0) FROM pg_replication_slots WHERE slot_name = '%[1]s' AND confirmed_flush_lsn IS NOT NULL))`,
		slot.Name, spareSuffix)).ReadAll()
	if err == nil {
		_, err = fmt.Sscan(string(results[0].Rows[0][0]), &retained, &holder)
	}
	return retained, holder, err
}

// Restore makes the slot from its spare.
func (s *Sender) Restore(ctx context.Context, slot Slot, temporary bool) error {
	return s.exec(ctx, `SELECT pg_copy_logical_replication_slot('%s%s', '%[1]s', %[3]t)`, slot.Name, spareSuffix, temporary)
}

// Advance acknowledges a position without a stream.
func (s *Sender) Advance(ctx context.Context, slot Slot, position uint64) error {
	return s.exec(ctx, `SELECT pg_replication_slot_advance('%s', greatest('0/0'::pg_lsn + %d, confirmed_flush_lsn))
		FROM pg_replication_slots WHERE slot_name = '%[1]s'`, slot.Name, position)
}

// EnableFailover lets standbys keep a copy of the slot.
func (s *Sender) EnableFailover(ctx context.Context, slot Slot) error {
	return s.exec(ctx, `ALTER_REPLICATION_SLOT %s (FAILOVER true)`, slot.Name)
}
