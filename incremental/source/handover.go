package source

import "context"

// DROP INDEX CONCURRENTLY invalidates its index at once, and fails if a trigger has written before it. So the trigger
// cannot unpublish a table whose identity is that index. It claims the table with an advisory lock instead, and waits
// until we have. The lock ends with the commit that invalidates the index, and keeps us from publishing until then.

// claimKey is the first key of these locks. The second is the table's OID, or 0 for "some table".
const claimKey = "1633903468"

// handoverSQL finds the index by the statement's text, as the caller. A wrong guess costs a reload.
const handoverSQL = `CREATE FUNCTION accelproxy_guard.hand_over() RETURNS event_trigger LANGUAGE plpgsql SET jit = off AS $body$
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
    PERFORM pg_advisory_xact_lock_shared(` + claimKey + `, key) FROM unnest(ARRAY[doomed.rel::oid::int4, 0]) key;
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
`

// Claimed lists the tables that the guard waits for us to unpublish. It reads pg_locks only if there is one.
func (db *DB) Claimed(ctx context.Context) (oids []uint32, err error) {
	err = db.quick.QueryRow(ctx, `SELECT CASE WHEN NOT pg_try_advisory_xact_lock(`+claimKey+`, 0) THEN ARRAY(
		SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = `+claimKey+` AND objid <> 0 AND mode = 'ShareLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())) END`).Scan(&oids)
	return oids, err
}
