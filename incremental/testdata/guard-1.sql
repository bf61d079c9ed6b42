BEGIN;
CREATE SCHEMA IF NOT EXISTS accelproxy_guard;
ALTER SCHEMA accelproxy_guard OWNER TO CURRENT_USER;
COMMENT ON SCHEMA accelproxy_guard IS 'accelproxy guard 3';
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
  ELSIF NOT EXISTS (SELECT FROM pg_publication p WHERE pubname = publication AND (p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot
      AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's')) THEN
    EXECUTE format('ALTER PUBLICATION %I SET (%s)', publication, options);
  END IF;
  FOR rel IN SELECT oid FROM pg_class WHERE oid = ANY (tables) AND relkind = 'r' LOOP
    IF EXISTS (SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = rel AND pubname = publication) THEN
      EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', publication, rel);
    END IF;
    CONTINUE WHEN NOT wanted OR NOT has_table_privilege(session_user, rel, 'SELECT');
    PERFORM pg_advisory_xact_lock(1633903468, rel::oid::int4) FROM pg_class WHERE oid = rel AND relreplident = 'i';
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', rel);
    IF (SELECT coalesce(CASE
    WHEN c.relpersistence <> 'p' THEN 'unlogged'
    WHEN c.relreplident = 'f' THEN
      (SELECT 'generated_identity' FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 'v' AND NOT a.attisdropped LIMIT 1)
    ELSE coalesce(
      (SELECT CASE WHEN current_setting('server_version_num')::int < 180000 AND EXISTS (
                SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> ''
                AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])) THEN 'generated_identity' ELSE 'none' END
       FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
       AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END), 'no_identity')
    END, 'none') = 'none' FROM pg_class c WHERE c.oid = rel) THEN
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
      ELSE CASE
    WHEN c.relpersistence <> 'p' THEN 'unlogged'
    WHEN c.relreplident = 'f' THEN
      (SELECT 'generated_identity' FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 'v' AND NOT a.attisdropped LIMIT 1)
    ELSE coalesce(
      (SELECT CASE WHEN current_setting('server_version_num')::int < 180000 AND EXISTS (
                SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> ''
                AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])) THEN 'generated_identity' ELSE 'none' END
       FROM pg_index i WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
       AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END), 'no_identity')
    END <> 'none' END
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

CREATE FUNCTION accelproxy_guard.hand_over() RETURNS event_trigger LANGUAGE plpgsql SET jit = off AS $body$
DECLARE
  statement text COLLATE "C" := pg_catalog.current_query();
  began timestamptz := pg_catalog.clock_timestamp();
  doomed record;
  memberships oid[];
BEGIN
  IF statement !~* 'concurrently' OR pg_catalog.pg_current_xact_id_if_assigned() IS NOT NULL THEN
    RETURN;
  END IF;
  FOR doomed IN
    SELECT i.indexrelid::regclass AS index, i.indrelid::regclass AS rel
    FROM pg_catalog.pg_index i JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid JOIN pg_catalog.pg_namespace n ON n.oid = x.relnamespace
    WHERE i.indisreplident AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE conindid = x.oid)
    AND (pg_has_role(x.relowner, 'USAGE') OR pg_has_role(n.nspowner, 'USAGE'))
    AND (statement ~* 'u&"' OR (
      SELECT bool_and(statement ~* concat($re$(?<![\w$])$re$, regexp_replace(replace(part, '"', '""'), $re$\W$re$, $re$\\\&$re$, 'g'),
        CASE WHEN octet_length(part) < 60 THEN $re$(?![\w$])$re$ END))
      FROM unnest(ARRAY[x.relname, CASE WHEN NOT pg_table_is_visible(x.oid) THEN n.nspname END]) part WHERE part IS NOT NULL))
  LOOP
    PERFORM pg_advisory_xact_lock_shared(1633903468, key) FROM unnest(ARRAY[doomed.rel::oid::int4, 0]) key;
    memberships := ARRAY(SELECT r.oid FROM pg_catalog.pg_publication_rel r JOIN pg_catalog.pg_publication p ON p.oid = r.prpubid
      WHERE r.prrelid = doomed.rel AND starts_with(p.pubname, 'accelproxy'));
    -- These two functions see past a repeatable-read snapshot: the first refreshes the cache that the second reads.
    WHILE pg_relation_size(doomed.index) IS NOT NULL AND EXISTS (
      SELECT FROM unnest(memberships) m WHERE pg_describe_object('pg_catalog.pg_publication_rel'::regclass, m, 0) IS NOT NULL)
    LOOP
      IF clock_timestamp() - began > (SELECT CASE WHEN count(*) = 0 THEN interval '2 s' ELSE interval '1 min' END
        FROM pg_catalog.pg_replication_slots WHERE active AND database = current_database() AND starts_with(slot_name, 'accelproxy'))
      THEN
        RAISE object_in_use USING MESSAGE = format('%s is the replica identity of %s, which accelproxy has published', doomed.index, doomed.rel),
          DETAIL = 'The table would refuse updates meanwhile, and accelproxy has not answered the request to unpublish it.',
          HINT = format('Start accelproxy, or first run: ALTER TABLE %s REPLICA IDENTITY DEFAULT', doomed.rel);
      END IF;
      PERFORM pg_sleep(0.02);
    END LOOP;
  END LOOP;
END $body$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA accelproxy_guard FROM PUBLIC;
CREATE EVENT TRIGGER accelproxy_guard ON ddl_command_end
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
GRANT USAGE ON SCHEMA accelproxy_guard TO "service";
GRANT EXECUTE ON FUNCTION accelproxy_guard.publish(name, oid[], boolean), accelproxy_guard.invalidate() TO "service";
COMMIT;
