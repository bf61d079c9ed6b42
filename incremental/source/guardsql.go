package source

// The guard's functions run as their owner, because only a table's owner may publish it, and any role's DDL may have
// to unpublish it. So they must run no code of a user's: they have a fixed search_path, name nothing outside
// pg_catalog and their own schema, and mute other event triggers.

// definerSQL heads each function. The plans suit catalogs of any size, and are made once.
const definerSQL = `LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
SET jit = off SET plan_cache_mode = force_generic_plan SET enable_seqscan = off`

// logErrorsSQL ends a trigger function that must never fail a user's statement.
const logErrorsSQL = `EXCEPTION WHEN OTHERS THEN
  RAISE LOG 'accelproxy could not check its publication: %', SQLERRM;
END $body$;`

// otherTriggersSQL are the event triggers that our DDL could fire.
const otherTriggersSQL = ` FROM pg_event_trigger WHERE evtenabled <> 'D' AND evtevent IN ('ddl_command_start', 'ddl_command_end', 'sql_drop')
      AND NOT starts_with(evtname, 'accelproxy_guard')`

// muted is a PL/pgSQL block that runs statements without firing other event triggers. Those would run with our rights,
// and by failing could keep a table published. A trigger that no setting stops is disabled and enabled again, which
// no other transaction sees.
func muted(statements string) string {
	return `DECLARE
  switch text := CASE WHEN current_setting('event_triggers', true) IS NULL THEN 'session_replication_role' ELSE 'event_triggers' END;
  previous text;
  other record;
  unmute text := '';
BEGIN
  IF EXISTS (SELECT` + otherTriggersSQL + `) THEN
    BEGIN
      previous := current_setting(switch);
      PERFORM set_config(switch, CASE switch WHEN 'event_triggers' THEN 'off' ELSE 'replica' END, true);
    EXCEPTION WHEN insufficient_privilege THEN
      previous := NULL;
    END;
    FOR other IN SELECT evtname, evtenabled` + otherTriggersSQL + `
      AND current_setting('event_triggers', true) IS DISTINCT FROM 'off' AND pg_has_role(evtowner, 'USAGE')
      AND (evtenabled = 'A' OR (evtenabled = 'R') = (current_setting('session_replication_role') = 'replica'))
    LOOP
      PERFORM pg_advisory_xact_lock(` + claimKey + `, 1);
      EXECUTE format('ALTER EVENT TRIGGER %I DISABLE', other.evtname);
      unmute := unmute || format('ALTER EVENT TRIGGER %I ENABLE %s;', other.evtname,
        CASE other.evtenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END);
    END LOOP;
  END IF;
` + statements + `
  EXECUTE unmute;
  IF previous IS NOT NULL THEN
    PERFORM set_config(switch, previous, true);
  END IF;
END`
}

// mutedSQL is the same as a statement, for a session whose search_path is fixed.
func mutedSQL(statements string) string { return "DO $guard$\n" + muted(statements) + " $guard$;\n" }

// publishSQL is what replication calls.
var publishSQL = `CREATE FUNCTION accelproxy_guard.run(statement text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
` + muted("  EXECUTE statement;") + ` $body$;

CREATE FUNCTION accelproxy_guard.publish(publication name, tables oid[], wanted boolean) RETURNS void
` + definerSQL + ` AS $body$
DECLARE
  rel regclass;
  options text := 'publish = ''insert, update, delete, truncate'', publish_via_partition_root = false' ||
    CASE WHEN ` + sendsGeneratedSQL + ` THEN ', publish_generated_columns = stored' ELSE '' END;
BEGIN
  IF NOT starts_with(publication, 'accelproxy') THEN
    RAISE 'publication % is not accelproxy''s', publication;
  ELSIF wanted AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = publication) THEN
    PERFORM accelproxy_guard.run(format('CREATE PUBLICATION %I WITH (%s)', publication, options));
  ELSIF wanted AND NOT EXISTS (SELECT FROM pg_publication p WHERE pubname = publication AND ` + soundSQL + `) THEN
    PERFORM accelproxy_guard.run(format('ALTER PUBLICATION %I SET (%s)', publication, options));
  END IF;
  FOR rel IN SELECT oid FROM pg_class WHERE oid = ANY (tables) AND relkind = 'r' LOOP
    IF EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = rel AND pubname = publication) THEN
      PERFORM accelproxy_guard.run(format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, rel));
    END IF;
    CONTINUE WHEN NOT wanted OR NOT has_table_privilege(session_user, rel, 'SELECT');
    PERFORM pg_advisory_xact_lock(` + claimKey + `, rel::oid::int4) FROM pg_class WHERE oid = rel AND relreplident = 'i';
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', rel);
    IF (SELECT ` + obstacleSQL(sendsGeneratedSQL) + ` = '' FROM pg_class c WHERE c.oid = rel) THEN
      PERFORM accelproxy_guard.run(format('ALTER PUBLICATION %I ADD TABLE ONLY %s', publication, rel));
    END IF;
  END LOOP;
END $body$;

CREATE FUNCTION accelproxy_guard.invalidate() RETURNS void
` + definerSQL + ` AS $body$
BEGIN
  PERFORM accelproxy_guard.run(format('CREATE PUBLICATION accelproxy_touch_%1$s; DROP PUBLICATION accelproxy_touch_%1$s', pg_backend_pid()));
END $body$;

CREATE FUNCTION accelproxy_guard.identify(rel oid) RETURNS text
` + definerSQL + ` AS $body$
DECLARE
  best text;
BEGIN
  SELECT ` + bestIdentitySQL + ` INTO best FROM pg_class c WHERE c.oid = rel AND c.relkind = 'r' AND c.oid >= 16384
  AND has_table_privilege(session_user, rel, 'SELECT') AND (c.relreplident = 'f' OR ` + obstacleSQL(sendsGeneratedSQL) + ` = 'no_identity');
  IF best IS NOT NULL THEN
    PERFORM accelproxy_guard.run(format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', rel::regclass, best));
  END IF;
  RETURN best;
END $body$;
`

// keepWritableSQL unpublishes the tables that a statement has made unfit.
// Under an older snapshot, only pg_get_publication_tables shows a table that has been published since.
var keepWritableSQL = `CREATE FUNCTION accelproxy_guard.unpublish(rel oid, only_unfit boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $body$
DECLARE
  publication name;
BEGIN
  FOR publication IN SELECT p.pubname FROM pg_publication p, pg_class c WHERE c.oid = rel AND starts_with(p.pubname, 'accelproxy')
    AND CASE WHEN only_unfit AND ` + obstacleSQL(`to_jsonb(p) ->> 'pubgencols' IS NOT DISTINCT FROM 's'`) + ` = '' THEN false
      WHEN current_setting('transaction_isolation') = 'read committed'
      THEN EXISTS (SELECT FROM pg_publication_rel r WHERE r.prrelid = rel AND r.prpubid = p.oid)
      ELSE EXISTS (SELECT FROM pg_get_publication_tables(p.pubname) member WHERE member.relid = rel) END
  LOOP
    PERFORM accelproxy_guard.run(format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, rel::regclass));
  END LOOP;
END $body$;

CREATE FUNCTION accelproxy_guard.after_alter() RETURNS event_trigger
` + definerSQL + ` AS $body$
BEGIN
  PERFORM accelproxy_guard.unpublish(member, true) FROM (WITH RECURSIVE family(member) AS (
    SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass UNION ALL
    SELECT inhrelid FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = member OFFSET 0) heirs) TABLE family) altered
  WHERE (SELECT true FROM pg_publication_rel WHERE prrelid = member LIMIT 1) OR current_setting('transaction_isolation') <> 'read committed';
` + logErrorsSQL + `

-- Being STABLE, this sees the catalog from before the statement, and so a dropped index's table. Failing that, it checks every table.
CREATE FUNCTION accelproxy_guard.after_drop() RETURNS event_trigger STABLE
` + definerSQL + ` AS $body$
DECLARE
  suspects oid[];
BEGIN
  suspects := ARRAY(SELECT CASE object_type WHEN 'table column' THEN objid
      ELSE (SELECT CASE WHEN indisprimary OR indisreplident THEN indrelid ELSE 0 END FROM pg_index WHERE indexrelid = objid) END
    FROM pg_event_trigger_dropped_objects() WHERE object_type IN ('table column', 'index') AND NOT is_temporary);
  IF array_position(suspects, NULL) > 0 THEN
    suspects := suspects || ARRAY(SELECT prrelid FROM pg_publication_rel);
  END IF;
  PERFORM accelproxy_guard.unpublish(rel, true) FROM unnest(suspects) rel WHERE rel <> 0;
` + logErrorsSQL + `
`

// triggersSQL needs a superuser, or a managed service's administrator. Those of one event fire in order of name.
const triggersSQL = `CREATE EVENT TRIGGER accelproxy_guard ON ddl_command_end WHEN TAG IN ('ALTER TABLE', 'ALTER FOREIGN TABLE')
  EXECUTE FUNCTION accelproxy_guard.after_alter();
CREATE EVENT TRIGGER accelproxy_guard_1 ON ddl_command_start WHEN TAG IN ('ALTER TABLE', 'DROP INDEX') EXECUTE FUNCTION accelproxy_guard.note_caller();
CREATE EVENT TRIGGER accelproxy_guard_2 ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION accelproxy_guard.before_alter();
CREATE EVENT TRIGGER accelproxy_guard_3 ON ddl_command_start WHEN TAG IN ('DROP INDEX') EXECUTE FUNCTION accelproxy_guard.hand_over();
CREATE EVENT TRIGGER accelproxy_guard_4 ON sql_drop EXECUTE FUNCTION accelproxy_guard.after_drop();
ALTER EVENT TRIGGER accelproxy_guard ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_1 ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_2 ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_3 ENABLE ALWAYS;
ALTER EVENT TRIGGER accelproxy_guard_4 ENABLE ALWAYS;
`
