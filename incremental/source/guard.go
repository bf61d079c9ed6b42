package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// guardFormat changes with the guard's SQL. An older guard is replaced. A newer one is used as it is, so the functions
// that replication calls must keep their meaning.
const guardFormat = 2

// The guard's state, where it keeps tables from being published.
var (
	ErrUnguarded = errors.New("the event triggers that keep published tables writable are not installed. " +
		"To fix: run the script that `accelproxy doctor` prints, as a superuser or your service's administrator")
	ErrGuardOutdated = errors.New("the guard on the source is an older release's, which lets any role run code as a superuser. " +
		"No more tables are published until it is replaced. " +
		"To fix: run the script that `accelproxy doctor` prints, as a superuser or your service's administrator")
	errTriggersOff = fmt.Errorf("event_triggers is off for this database or server; switch it on. Until then %w", ErrUnguarded)
)

// installSQL makes the guard anew, and keeps the rights that roles had on it. Nothing else of the old schema is
// kept, since anyone may have made one of that name.
func installSQL(triggers string) string {
	return mutedSQL(`DECLARE
  grants text;
BEGIN
PERFORM pg_advisory_xact_lock(` + claimKey + `, 1);
SELECT string_agg(format('GRANT USAGE ON SCHEMA accelproxy_guard TO %1$s; GRANT EXECUTE ON FUNCTION accelproxy_guard.%2$I TO %1$s;',
  granted.grantee::regrole, p.proname), '') INTO grants
FROM pg_namespace n JOIN pg_proc p ON p.pronamespace = n.oid, aclexplode(p.proacl) granted
WHERE n.nspname = 'accelproxy_guard' AND ` + privilegedSQL("n.nspowner") + ` AND p.proname IN ('publish', 'invalidate', 'identify')
AND granted.grantee NOT IN (0, p.proowner);
DROP SCHEMA IF EXISTS accelproxy_guard CASCADE;
CREATE SCHEMA accelproxy_guard;
COMMENT ON SCHEMA accelproxy_guard IS 'accelproxy guard, format ` + fmt.Sprint(guardFormat) + `';

` + publishSQL + "\n" + keepWritableSQL + "\n" + resolveSQL + "\n" + beforeAlterSQL + "\n" + handoverSQL + `
-- Default privileges may have let other roles in.
EXECUTE (SELECT format('REVOKE ALL ON SCHEMA accelproxy_guard FROM %1$s; REVOKE ALL ON ALL FUNCTIONS IN SCHEMA accelproxy_guard FROM %1$s',
  concat_ws(', ', 'PUBLIC', string_agg(DISTINCT granted.grantee::regrole::text, ', ')))
  FROM pg_default_acl, aclexplode(defaclacl) granted WHERE granted.grantee NOT IN (0, ` + publisherSQL + `));
EXECUTE coalesce(grants, '');
` + triggers + `END;`)
}

// GuardScript is what a superuser runs once, so that replication can run as another role. With identify, that role
// may also set replica identities.
func (s *Server) GuardScript(identify bool) string {
	functions := "accelproxy_guard.publish, accelproxy_guard.invalidate"
	if identify {
		functions += ", accelproxy_guard.identify"
	}
	return "BEGIN;\nSET LOCAL search_path = pg_catalog, pg_temp;\nSET LOCAL client_min_messages = warning;\n" + installSQL(triggersSQL) +
		fmt.Sprintf("SELECT accelproxy_guard.run(%s);\nCOMMIT;", literal(
			fmt.Sprintf("GRANT USAGE ON SCHEMA accelproxy_guard TO %[1]s; GRANT EXECUTE ON FUNCTION %[2]s TO %[1]s", s.role(), functions)))
}

func (s *Server) role() string { return pgx.Identifier{s.config.ConnConfig.User}.Sanitize() }

// Guard is the state of what GuardScript installs.
type Guard struct {
	// Schema is set when there is one of the guard's name, and Ours when this role owns it.
	Schema, Ours bool
	format       int
	// Functions is set when they are callable, and their owner is this role or one that may create event triggers.
	Functions, Triggers bool
	// Identify is set when this role may set replica identities through it.
	Identify bool
	// Privileged is set for a superuser, and for a managed service's administrator.
	Superuser, Privileged bool
	// TriggersOff is set when no event trigger fires.
	TriggersOff bool
}

// Current reports a guard that needs no replacing, if it is whole.
func (g Guard) Current() bool { return g.Functions && g.format >= guardFormat }

// Outdated reports a guard of an earlier format.
func (g Guard) Outdated() bool { return g.format > 0 && g.format < guardFormat }

// Guard reads the guard's state. Format 1 called itself "accelproxy guard 3", and had four triggers.
func (db *DB) Guard(ctx context.Context) (g Guard, err error) {
	var triggers int
	var callable, trusted bool
	err = db.pool.QueryRow(ctx, `SELECT n.oid IS NOT NULL, coalesce(pg_get_userbyid(n.nspowner) = current_user, false),
		CASE WHEN note = 'accelproxy guard 3' THEN 1 ELSE coalesce(substring(note FROM '^accelproxy guard, format (\d{1,4})$')::int, 0) END,
		coalesce(callable @> '{publish,invalidate}', false), coalesce(callable @> '{identify}', false), `+privilegedSQL("n.nspowner")+`,
		(SELECT count(*) FROM pg_event_trigger e JOIN pg_proc p ON p.oid = e.evtfoid
		 WHERE p.pronamespace = n.oid AND p.proowner = n.nspowner AND e.evtenabled = 'A'),
		current_setting('is_superuser')::bool, `+privilegedSQL("(SELECT oid FROM pg_roles WHERE rolname = current_user)")+`, current_setting('event_triggers', true) IS NOT DISTINCT FROM 'off'
		FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = 'accelproxy_guard', obj_description(n.oid, 'pg_namespace') note,
		LATERAL (SELECT array_agg(proname) FROM pg_proc WHERE proname IN ('publish', 'invalidate', 'identify') AND pronamespace = n.oid
		  AND proowner = n.nspowner AND prosecdef AND has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(oid, 'EXECUTE')) f(callable)`).
		Scan(&g.Schema, &g.Ours, &g.format, &callable, &g.Identify, &trusted, &triggers, &g.Superuser, &g.Privileged, &g.TriggersOff)
	g.Triggers = triggers >= 5 || triggers == 4 && g.format == 1
	g.Functions = callable && g.format > 0 && (g.Ours || trusted || g.Triggers)
	return g, err
}

// EnsureGuard installs what this role may. It returns nil if tables may be published.
func (db *DB) EnsureGuard(ctx context.Context, unguarded bool) error {
	g, err := db.Guard(ctx)
	g.Privileged = g.Superuser || g.Privileged && !db.refused.Load()
	switch {
	case err != nil:
		return err
	case g.TriggersOff && !unguarded:
		return errTriggersOff
	case g.Current() && (g.Triggers || unguarded && !g.Privileged):
		return nil
	}
	if err := db.awaitNoRestore(ctx, g.Schema && !g.Triggers); err != nil {
		return err
	}
	if g.Privileged {
		if _, err := db.pool.Exec(ctx, installSQL(triggersSQL)); !HasCode(err, insufficientPrivilege) {
			return err
		}
		db.refused.Store(true)
	}
	switch {
	case unguarded && g.Current():
		return nil
	case unguarded && (!g.Schema || g.Ours):
		_, err = db.pool.Exec(ctx, installSQL(""))
		return err
	case g.Outdated() && g.Functions && (g.Triggers || unguarded):
		return ErrGuardOutdated
	}
	return ErrUnguarded
}

// awaitNoRestore fails while a dump is being restored, which may bring its own guard and publication. A parallel
// restore has no connection for a moment after it has made the guard's schema, so in that state we look twice.
func (db *DB) awaitNoRestore(ctx context.Context, partial bool) error {
	if err := db.Restoring(ctx); err != nil || !partial {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(500 * time.Millisecond):
		return db.Restoring(ctx)
	}
}

// ErrRestoring is what Restoring finds.
var ErrRestoring = errors.New("waiting for the restore of a dump to end")

// Restoring returns an error while pg_restore is connected, or psql is running the kind of statement that a dump holds.
func (db *DB) Restoring(ctx context.Context) error {
	var pid int
	err := db.pool.QueryRow(ctx, `SELECT coalesce(min(pid), 0) FROM pg_stat_activity WHERE datname = current_database()
		AND (`+privilegedSQL("usesysid")+` OR pg_has_role(usesysid, (SELECT datdba FROM pg_database WHERE oid = datid), 'USAGE'))
		AND (application_name = 'pg_restore' OR application_name = 'psql' AND (state = 'active' OR state_change > now() - interval '3 s')
		  AND query ~ '^\s*(CREATE|ALTER|DROP|COPY|INSERT INTO|COMMENT|GRANT|REVOKE|SET|SECURITY|REFRESH|SELECT (\* FROM )?pg_catalog)\M')`).Scan(&pid)
	if err == nil && pid != 0 {
		err = fmt.Errorf("%w (process %d)", ErrRestoring, pid)
	}
	return err
}
