package source

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/replica"
)

// Name is a schema and a table.
type Name [2]string

// SQL is the name, quoted.
func (n Name) SQL() string { return pgx.Identifier(n[:]).Sanitize() }

func (n Name) String() string { return n[0] + "." + n[1] }

// Entry is a leaf table or a materialized view in the catalog.
type Entry struct {
	OID uint32
	// Names has the table's name, and then those of the partitioned tables above it.
	Names       []Name
	Fingerprint string
	// Member is set when the table is in the publication, and Published when that sends all of its changes.
	// A materialized view has no changes to send, so it counts as published.
	Member, Published bool
	Materialized      bool
	Obstacle          Obstacle
	// Identity is the best REPLICA IDENTITY that the table could have; "" if none would do.
	Identity string
	// Owner and Publisher are the roles, quoted, that own the table and the guard.
	Owner, Publisher string
}

const membershipSQL = ` FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE r.prrelid = c.oid AND p.pubname = $1`

// soundSQL tests that the publication p has our options. JSON reaches columns that older versions lack.
const soundSQL = `(p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot
      AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's')`

const publisherSQL = `(SELECT nspowner FROM pg_namespace WHERE nspname = 'accelproxy_guard')`

// entrySQL takes the publication's name as $1.
var entrySQL = `c.oid,
	to_json(ARRAY[ARRAY[n.nspname::text, c.relname::text]] || CASE WHEN c.relispartition THEN
	  (SELECT array_agg(ARRAY[pn.nspname::text, p.relname::text]) FROM pg_partition_ancestors(c.oid) up
	   JOIN pg_class p ON p.oid = up.relid JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE p.oid <> c.oid) END),
	` + replica.FingerprintSQL + `,
	EXISTS (SELECT` + membershipSQL + `),
	coalesce((SELECT ` + soundSQL + ` AND NOT jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}'` + membershipSQL + `), c.relkind = 'm'),
	c.relkind = 'm',
	coalesce(nullif(` + obstacleSQL(sendsGeneratedSQL) + `, ''), CASE
	  WHEN NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')) THEN 'unreadable'
	  WHEN row_security_active(c.oid) THEN 'row_security'
	  WHEN c.relkind = 'm' AND current_setting('server_version_num')::int < 180000 AND ` + replica.UnplannableSQL + ` THEN 'unplannable'
	  WHEN c.relkind = 'r' AND NOT (pg_has_role(` + publisherSQL + `, c.relowner, 'USAGE')
	    AND has_schema_privilege(` + publisherSQL + `, n.oid, 'USAGE')) THEN 'not_owned' END, ''),
	coalesce(CASE WHEN c.relkind = 'r' THEN ` + bestIdentitySQL + ` END, ''),
	c.relowner::regrole::text, concat(` + publisherSQL + `::regrole)`

const userTablesSQL = ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'm') AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname <> 'information_schema'`

func (e *Entry) fields() []any {
	return []any{&e.OID, &e.Names, &e.Fingerprint, &e.Member, &e.Published, &e.Materialized, &e.Obstacle, &e.Identity, &e.Owner, &e.Publisher}
}

// List returns every user table.
func (db *DB) List(ctx context.Context) ([]Entry, error) {
	rows, _ := db.pool.Query(ctx, `SELECT `+entrySQL+userTablesSQL, db.Name)
	entries, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (e Entry, err error) {
		err = row.Scan(e.fields()...)
		return e, err
	})
	if err != nil {
		return nil, err
	}
	extended, err := extensionObstacles(ctx, db.pool)
	for i, e := range entries {
		entries[i].Obstacle = cmp.Or(extended[e.OID], e.Obstacle)
	}
	return entries, err
}
