package source

import (
	"context"
	"errors"
	"fmt"
)

// Finding is the result of one check of the source.
type Finding struct {
	Check string
	OK    bool
	// Detail says what was found. Fix is the statements that mend it, or else what to do.
	Detail, Fix string
}

// Requirements checks what replication cannot run without, apart from the guard.
func (db *DB) Requirements(ctx context.Context) ([]Finding, error) {
	var version, slots, freeSlots, senders, freeSenders int
	var standby, replicates bool
	var encoding, level string
	err := db.pool.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, pg_is_in_recovery(),
		current_setting('server_encoding'), current_setting('wal_level'),
		(SELECT rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles m WHERE m.rolname = 'rds_replication' AND pg_has_role(m.oid, 'MEMBER'))
		 FROM pg_roles WHERE rolname = current_user),
		slots, slots - (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> `+slotSQL+`),
		senders, senders - (SELECT count(*) FROM pg_stat_replication WHERE application_name <> $1)
		FROM (SELECT current_setting('max_replication_slots')::int slots, current_setting('max_wal_senders')::int senders) limits`,
		db.Name).Scan(&version, &standby, &encoding, &level, &replicates, &slots, &freeSlots, &senders, &freeSenders)
	if err != nil {
		return nil, err
	}
	host, err := db.service(ctx)
	if err != nil {
		return nil, err
	}
	raise := func(setting string, value int) string { return fmt.Sprintf(host.setting, setting, value+4) }
	findings := []Finding{
		{"version", version >= 14, fmt.Sprintf("the source is PostgreSQL %d", version), "upgrade to PostgreSQL 14 or later"},
		{"primary", !standby, fmt.Sprintf("pg_is_in_recovery() is %t", standby), "point the source URL at the primary"},
		{"encoding", encoding == "UTF8", "the database's encoding is " + encoding, "use a UTF8 database"},
		{"wal_level", level == "logical", "wal_level is " + level, host.logical},
		{"replication right", replicates, fmt.Sprintf("REPLICATION for %s is %t", db.role(), replicates), fmt.Sprintf(host.replicate, db.role())},
		{"replication slots", freeSlots > 0, fmt.Sprintf("%d of %d replication slots are free", freeSlots, slots), raise("max_replication_slots", slots)},
		{"WAL senders", freeSenders > 0, fmt.Sprintf("%d of %d WAL senders are free", freeSenders, senders), raise("max_wal_senders", senders)},
	}
	if host.name != "" {
		findings = append(findings, Finding{"service", true, host.name + "; run this script as a member of " + host.admin, ""})
	}
	for i := range findings {
		if findings[i].OK {
			findings[i].Fix = ""
		}
	}
	return findings, nil
}

// GuardFinding checks the guard. unguarded accepts its absence, and identify needs the right to set identities.
func (db *DB) GuardFinding(ctx context.Context, unguarded, identify bool) (Finding, error) {
	g, err := db.Guard(ctx)
	f, script := Finding{Check: "event trigger"}, db.GuardScript(identify)
	switch whole := g.Current() && g.Triggers; {
	case g.TriggersOff && !unguarded:
		f.Detail, f.Fix = "event_triggers is off, so the guard would not run", "reset event_triggers for the server and the database"
	case whole && (g.Identify || !identify):
		f.Detail = "it is installed"
	case whole:
		f.Detail, f.Fix = "it does not let "+db.role()+" assign replica identities; a superuser runs this once", script
	case g.Superuser:
		f.Detail = "it will be installed at the next start"
	case g.Outdated() && !g.Ours:
		f.Detail, f.Fix = "it is an older release's, which lets any role run code as a superuser; a superuser replaces it with this", script
	case unguarded:
		f.Detail = "it is not installed, by choice: UPDATE and DELETE fail for a moment on a table that loses its key"
	default:
		f.Detail, f.Fix = "it is not installed; a superuser runs this once", script
	}
	f.OK = f.Fix == ""
	return f, err
}

// AccessFinding says whether this role may read the rules by which the proxy judges clients. It always passes.
func (db *DB) AccessFinding(ctx context.Context) (Finding, error) {
	var readable bool
	err := db.pool.QueryRow(ctx, `SELECT has_function_privilege('pg_hba_file_rules()', 'EXECUTE')`).Scan(&readable)
	f := Finding{Check: "client access", OK: true, Detail: db.role() + " can read pg_hba.conf"}
	if !readable {
		f.Detail = db.role() + " cannot read pg_hba.conf; to listen beyond loopback, give serve --hba, or run: " +
			"GRANT EXECUTE ON FUNCTION pg_catalog.pg_hba_file_rules() TO " + db.role()
	}
	return f, err
}

// Check returns an error for each requirement that is not met.
func (db *DB) Check(ctx context.Context) error {
	findings, err := db.Requirements(ctx)
	for _, f := range findings {
		if !f.OK {
			err = errors.Join(err, fmt.Errorf("%s. To fix: %s", f.Detail, f.Fix))
		}
	}
	return err
}
