package source

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// guardVersion changes with functionsSQL, so that an older installation is replaced.
const guardVersion = "accelproxy guard 3"

// functionsSQL installs what manages the publications. The functions run as their owner, because only a
// table's owner may publish it, and any role's DDL may have to unpublish it.
const functionsSQL = `CREATE SCHEMA IF NOT EXISTS accelproxy_guard;
ALTER SCHEMA accelproxy_guard OWNER TO CURRENT_USER;
COMMENT ON SCHEMA accelproxy_guard IS '` + guardVersion + `';
DROP FUNCTION IF EXISTS accelproxy_guard.keep_writable(), accelproxy_guard.note_unlogged(), accelproxy_guard.hand_over() CASCADE;
DROP FUNCTION IF EXISTS accelproxy_guard.publish(name, oid[], boolean), accelproxy_guard.invalidate();

CREATE FUNCTION accelproxy_guard.publish(publication name, tables oid[], wanted boolean) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  rel regclass;
  options text := 'publish = ''insert, update, delete, truncate'', publish_via_partition_root = false' ||
    CASE WHEN current_setting('server_version_num')::int >= 180000 THEN ', publish_generated_columns = stored' ELSE '' END;
BEGIN
  IF NOT starts_with(publication, 'accelproxy') THEN
    RAISE 'publication % is not accelproxy''s', publication;
  ELSIF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication) THEN
    EXECUTE format('CREATE PUBLICATION %I WITH (%s)', publication, options);
  ELSIF NOT EXISTS (SELECT FROM pg_publication p WHERE pubname = publication AND ` + soundSQL + `) THEN
    EXECUTE format('ALTER PUBLICATION %I SET (%s)', publication, options);
  END IF;
  FOR rel IN SELECT oid FROM pg_class WHERE oid = ANY (tables) AND relkind = 'r' LOOP
    IF EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = rel AND pubname = publication) THEN
      EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, rel);
    END IF;
    CONTINUE WHEN NOT wanted OR NOT has_table_privilege(session_user, rel, 'SELECT');
    PERFORM pg_advisory_xact_lock(` + claimKey + `, rel::oid::int4) FROM pg_class WHERE oid = rel AND relreplident = 'i';
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', rel);
    IF (SELECT coalesce(` + obstacleSQL + `, 'none') = 'none' FROM pg_class c WHERE c.oid = rel) THEN
      EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', publication, rel);
    END IF;
  END LOOP;
END $body$;

CREATE FUNCTION accelproxy_guard.invalidate() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$
BEGIN
  EXECUTE format('CREATE PUBLICATION accelproxy_touch_%1$s; DROP PUBLICATION accelproxy_touch_%1$s', pg_backend_pid());
END $body$;

CREATE FUNCTION accelproxy_guard.keep_writable() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $body$
DECLARE
  unfit record;
  suspects oid[];
BEGIN
  IF tg_event = 'ddl_command_start' THEN
    suspects := nullif(current_setting('accelproxy.unlogged', true), '');
  ELSE
    suspects := ARRAY(SELECT relation FROM pg_locks WHERE pid = pg_backend_pid());
  END IF;
  FOR unfit IN
    SELECT p.pubname, c.oid::regclass AS rel
    FROM pg_class c JOIN pg_publication_rel r ON r.prrelid = c.oid JOIN pg_publication p ON p.oid = r.prpubid
    WHERE starts_with(p.pubname, 'accelproxy') AND c.oid = ANY (suspects)
    AND CASE tg_event WHEN 'ddl_command_start' THEN pg_has_role(session_user, c.relowner, 'MEMBER')
      ELSE ` + obstacleSQL + ` <> 'none' END
  LOOP
    EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', unfit.pubname, unfit.rel);
  END LOOP;
EXCEPTION WHEN OTHERS THEN
  RAISE LOG 'accelproxy could not check its publication: %', SQLERRM;
END $body$;

-- SET UNLOGGED is refused on a published table before any trigger learns its name, so this guesses from the text.
-- A wrong guess costs a reload. It runs as the caller, to resolve the name as the statement will.
CREATE FUNCTION accelproxy_guard.note_unlogged() RETURNS event_trigger LANGUAGE plpgsql AS $body$
DECLARE
  callers text;
BEGIN
  GET DIAGNOSTICS callers = PG_CONTEXT;
  PERFORM pg_catalog.set_config('accelproxy.unlogged', ARRAY(
    SELECT pg_catalog.to_regclass(m[1])::oid FROM pg_catalog.regexp_matches(pg_catalog.concat(callers, ';', pg_catalog.current_query()),
      $re$alter\s+table\s+(?:if\s+exists\s+)?(?:only\s+)?((?:"[^"]*"|[^\s";%])+)\s[^;]*\mset\s+unlogged\M$re$, 'gi') m)::text, true);
EXCEPTION WHEN OTHERS THEN
  NULL;
END $body$;

` + handoverSQL + `
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA accelproxy_guard FROM PUBLIC;
`

// triggerSQL needs a superuser. The list of tags keeps it from the many statements that cannot touch an identity.
const triggerSQL = `CREATE EVENT TRIGGER accelproxy_guard ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'ALTER INDEX', 'ALTER TYPE', 'ALTER DOMAIN', 'DROP INDEX', 'DROP TABLE', 'DROP TYPE', 'DROP DOMAIN',
    'DROP FUNCTION', 'DROP ROUTINE', 'DROP COLLATION', 'DROP OPERATOR', 'DROP OPERATOR CLASS', 'DROP OPERATOR FAMILY',
    'DROP ACCESS METHOD', 'DROP EXTENSION', 'DROP SCHEMA', 'DROP OWNED', 'DROP VIEW', 'DROP MATERIALIZED VIEW')
  EXECUTE FUNCTION accelproxy_guard.keep_writable();
CREATE EVENT TRIGGER accelproxy_guard_1 ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION accelproxy_guard.note_unlogged();
CREATE EVENT TRIGGER accelproxy_guard_2 ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION accelproxy_guard.keep_writable();
CREATE EVENT TRIGGER accelproxy_guard_3 ON ddl_command_start WHEN TAG IN ('DROP INDEX') EXECUTE FUNCTION accelproxy_guard.hand_over();
ALTER EVENT TRIGGER accelproxy_guard ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_1 ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_2 ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_3 ENABLE ALWAYS;
`

// GuardScript is what a superuser runs once, so that replication can run as another role.
func (s *Server) GuardScript() string {
	return "BEGIN;\n" + functionsSQL + triggerSQL + fmt.Sprintf(`GRANT USAGE ON SCHEMA accelproxy_guard TO %[1]s;
GRANT EXECUTE ON FUNCTION accelproxy_guard.publish(name, oid[], boolean), accelproxy_guard.invalidate() TO %[1]s;
COMMIT;`, s.role())
}

func (s *Server) role() string { return pgx.Identifier{s.config.ConnConfig.User}.Sanitize() }

// Guard is the state of what GuardScript installs.
type Guard struct {
	// Functions is set when they are current, callable, and owned by this role or a superuser.
	Functions, Trigger bool
	Superuser          bool
}

// Guard reads the guard's state.
func (db *DB) Guard(ctx context.Context) (g Guard, err error) {
	err = db.pool.QueryRow(ctx, `SELECT
		(SELECT count(*) = 2 FROM pg_namespace n JOIN pg_proc p ON p.pronamespace = n.oid AND p.proname IN ('publish', 'invalidate')
		 JOIN pg_roles o ON o.oid = n.nspowner AND o.oid = p.proowner
		 WHERE n.nspname = 'accelproxy_guard' AND obj_description(n.oid, 'pg_namespace') = $1 AND (o.rolsuper OR o.rolname = current_user)
		 AND has_schema_privilege(n.oid, 'USAGE') AND has_function_privilege(p.oid, 'EXECUTE')),
		EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'accelproxy_guard' AND evtenabled = 'A'),
		current_setting('is_superuser')::bool`, guardVersion).Scan(&g.Functions, &g.Trigger, &g.Superuser)
	return g, err
}

// EnsureGuard installs what this role may. It reports whether tables may be published.
func (db *DB) EnsureGuard(ctx context.Context, unguarded bool) (bool, error) {
	g, err := db.Guard(ctx)
	switch {
	case err != nil:
	case g.Functions && (g.Trigger || unguarded && !g.Superuser):
	case g.Superuser:
		_, err = db.pool.Exec(ctx, functionsSQL+triggerSQL)
	case unguarded:
		_, err = db.pool.Exec(ctx, functionsSQL)
	default:
		return false, nil
	}
	return err == nil, err
}
