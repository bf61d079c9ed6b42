package source

import "context"

// DROP INDEX CONCURRENTLY invalidates its index at once, and fails if a trigger has written before it. So the trigger
// cannot unpublish a table whose identity is that index. It claims the table with an advisory lock instead, and waits
// until we have. The lock ends with the commit that invalidates the index, and keeps us from publishing until then.

// claimKey is the first key of these locks. The second is the table's OID, 0 for "some table", or 1 for the event
// triggers and the guard itself.
const claimKey = "1633903468"

const handoverSQL = `CREATE FUNCTION accelproxy_guard.hand_over() RETURNS event_trigger
` + definerSQL + ` AS $body$
DECLARE
  began timestamptz := clock_timestamp();
  doomed record;
  memberships oid[];
BEGIN
  IF pg_current_xact_id_if_assigned() IS NOT NULL THEN
    RETURN;
  END IF;
  FOR doomed IN
    SELECT i.indexrelid::regclass AS index, i.indrelid::regclass AS rel
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_namespace n ON n.oid = x.relnamespace
    WHERE i.indexrelid = ANY (ARRAY(
      SELECT accelproxy_guard.resolve(unnest(accelproxy_guard.names('concurrently', $re$` + dropConcurrentlyRE + `$re$)))))
    AND i.indisreplident AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = i.indrelid AND conindid = x.oid)
    AND (pg_has_role(current_setting('accelproxy.caller'), x.relowner, 'USAGE') OR pg_has_role(current_setting('accelproxy.caller'), n.nspowner, 'USAGE'))
  LOOP
    PERFORM pg_advisory_xact_lock_shared(` + claimKey + `, key) FROM unnest(ARRAY[doomed.rel::oid::int4, 0]) key;
    memberships := ARRAY(SELECT r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
      WHERE r.prrelid = doomed.rel AND starts_with(p.pubname, 'accelproxy'));
    -- These two functions see past a repeatable-read snapshot: the first refreshes the cache that the second reads.
    WHILE pg_relation_size(doomed.index) IS NOT NULL AND EXISTS (
      SELECT FROM unnest(memberships) m WHERE pg_describe_object('pg_publication_rel'::regclass, m, 0) IS NOT NULL)
    LOOP
      IF clock_timestamp() - began > (SELECT CASE WHEN count(*) = 0 THEN interval '2 s' ELSE interval '1 min' END
        FROM pg_replication_slots WHERE active AND database = current_database() AND starts_with(slot_name, 'accelproxy'))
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
