package source

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/replica"
)

// Name is a schema and a table.
type Name [2]string

// SQL is the name, quoted.
func (n Name) SQL() string { return pgx.Identifier(n[:]).Sanitize() }

func (n Name) String() string { return n[0] + "." + n[1] }

// Obstacle is why a table cannot be copied.
type Obstacle string

// The obstacles that the catalog shows.
const (
	unlogged    Obstacle = "unlogged"
	unreadable  Obstacle = "unreadable"
	rowSecurity Obstacle = "row_security"
	noIdentity  Obstacle = "no_identity"
	generated   Obstacle = "generated_identity"
)

// Entry is a leaf table in the catalog.
type Entry struct {
	OID uint32
	// Names has the table's name, and then those of the partitioned tables above it.
	Names       []Name
	Fingerprint string
	// Member is set when the table is in the publication, and Published when that sends all of its changes.
	Member, Published bool
	Obstacle          Obstacle
}

// obstacleSQL is what makes the table c unfit for a publication, or NULL. With any of these, publishing it
// would fail the application's UPDATE and DELETE, or send changes that name no row.
const obstacleSQL = `CASE
    WHEN c.relpersistence <> 'p' THEN 'unlogged'
    WHEN c.relreplident = 'f' THEN
      (SELECT 'generated_identity' FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 'v' AND NOT a.attisdropped LIMIT 1)
    ELSE coalesce(
      (SELECT CASE WHEN current_setting('server_version_num')::int < 180000 AND EXISTS (
                SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated <> ''
                AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])) THEN 'generated_identity' ELSE 'none' END
       FROM pg_index i WHERE ` + identityIndexSQL + `), 'no_identity')
    END`

const identityIndexSQL = `i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
       AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END`

const membershipSQL = ` FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE r.prrelid = c.oid AND p.pubname = $1`

// soundSQL tests that the publication p has our options. JSON reaches columns that older versions lack.
const soundSQL = `(p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND NOT p.pubviaroot
      AND coalesce(to_jsonb(p) ->> 'pubgencols', 's') = 's')`

// entrySQL takes the publication's name as $1.
const entrySQL = `c.oid,
	to_json(ARRAY[ARRAY[n.nspname::text, c.relname::text]] || CASE WHEN c.relispartition THEN
	  (SELECT array_agg(ARRAY[pn.nspname::text, p.relname::text]) FROM pg_partition_ancestors(c.oid) up
	   JOIN pg_class p ON p.oid = up.relid JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE p.oid <> c.oid) END),
	` + replica.FingerprintSQL + `,
	EXISTS (SELECT` + membershipSQL + `),
	coalesce((SELECT ` + soundSQL + ` AND NOT jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}'` + membershipSQL + `), false),
	coalesce(nullif(` + obstacleSQL + `, 'none'), CASE
	  WHEN NOT (has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')) THEN 'unreadable'
	  WHEN row_security_active(c.oid) THEN 'row_security' END, '')`

const userTablesSQL = ` FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind = 'r' AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname <> 'information_schema'`

func (e *Entry) fields() []any {
	return []any{&e.OID, &e.Names, &e.Fingerprint, &e.Member, &e.Published, &e.Obstacle}
}

// List returns every user table.
func (db *DB) List(ctx context.Context) ([]Entry, error) {
	rows, _ := db.pool.Query(ctx, `SELECT `+entrySQL+userTablesSQL, db.Name)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (e Entry, err error) {
		err = row.Scan(e.fields()...)
		return e, err
	})
}

// Reason says why the table cannot be copied, and what to do; "" if it can be.
func (db *DB) Reason(e Entry) string {
	name, role := e.Names[0].SQL(), db.role()
	switch e.Obstacle {
	case unlogged:
		return "its changes are not logged; run: ALTER TABLE " + name + " SET LOGGED"
	case unreadable:
		return "the replication role cannot read it; run: GRANT USAGE ON SCHEMA " + pgx.Identifier(e.Names[0][:1]).Sanitize() +
			" TO " + role + "; GRANT SELECT ON " + name + " TO " + role
	case rowSecurity:
		return "row security would filter its copy; run: ALTER ROLE " + role + " BYPASSRLS"
	case noIdentity:
		return "it has no usable replica identity; add a primary key that is not deferrable, or run: ALTER TABLE " +
			name + " REPLICA IDENTITY FULL"
	case generated:
		return "its replica identity holds a generated column that PostgreSQL does not send; give it a unique index on " +
			"plain NOT NULL columns and run: ALTER TABLE " + name + " REPLICA IDENTITY USING INDEX <index>"
	}
	return ""
}

// Attribute is a column, dropped or not.
type Attribute struct {
	Number  int16
	Name    string
	Dropped bool
	// Declared is the type that the stream announces. Type and Modifier are what lies under its domains.
	Declared, Type uint32
	Modifier       int32
	// TypeName and Collation are SQL for the base type.
	TypeName, Collation string
	// Backfilled is set when old rows got a value without being rewritten.
	Backfilled bool
	Key        bool
	// Streamed is false for a generated column that the stream omits.
	Streamed bool
	// Expression computes an omitted column from its Inputs. It is empty unless only built-in functions run.
	Expression string
	Inputs     []int16
	// Unstable types print differently after DDL that no fingerprint covers: regclass and its kin, and a table's row.
	Unstable bool
	// Versions are those of the catalog rows that decide how the type prints.
	Versions string
}

// Description is a table's definition at one moment.
type Description struct {
	Entry
	// File changes with a rewrite, and Membership whenever the stream may have omitted changes.
	File         uint32
	Membership   string
	FullIdentity bool
	// Attributes[i] has the number i+1.
	Attributes []Attribute
	// Pages and Estimate are its size and the planner's count of its rows.
	Pages, Estimate int64  `json:"-"`
	Moment          Moment `json:"-"`
}

const describeSQL = `SELECT ` + entrySQL + `,
	c.relfilenode, concat((SELECT concat(r.oid, '/', p.xmin)` + membershipSQL + `)),
	c.relreplident = 'f',
	(SELECT json_agg(json_build_object(
	    'Number', a.attnum, 'Name', a.attname, 'Dropped', a.attisdropped, 'Declared', a.atttypid::int8,
	    'Type', base.type::int8, 'Modifier', base.modifier, 'TypeName', format_type(base.type, base.modifier),
	    'Collation', nullif(a.attcollation, 0)::regcollation::text, 'Backfilled', a.atthasmissing,
	    'Key', EXISTS (SELECT FROM pg_index i WHERE ` + identityIndexSQL + ` AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])),
	    'Streamed', a.attgenerated = '' OR a.attgenerated = 's' AND current_setting('server_version_num')::int >= 180000,
	    'Expression', g.expression, 'Inputs', g.inputs, 'Unstable', reach.unstable, 'Versions', reach.versions) ORDER BY a.attnum)
	 FROM pg_attribute a
	 LEFT JOIN LATERAL (
	   WITH RECURSIVE down(type, modifier, depth) AS (
	     SELECT a.atttypid, a.atttypmod, 0 UNION ALL
	     SELECT t.typbasetype, t.typtypmod, depth + 1 FROM down JOIN pg_type t ON t.oid = type AND t.typtype = 'd')
	   SELECT * FROM down ORDER BY depth DESC LIMIT 1) base ON true
	 LEFT JOIN LATERAL (
	   WITH RECURSIVE inside(type) AS (
	     SELECT a.atttypid UNION
	     SELECT part FROM inside, LATERAL (
	       SELECT unnest(ARRAY[t.typbasetype, t.typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)
	         || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))) part
	       FROM pg_type t WHERE t.oid = type) parts WHERE part <> 0)
	   SELECT bool_or(t.oid < 16384 AND (t.typname LIKE 'reg%' OR t.typname = 'aclitem')
	     OR EXISTS (SELECT FROM pg_class k WHERE k.oid = t.typrelid AND k.relkind <> 'c')) unstable,
	     string_agg(concat((SELECT string_agg(concat(e.oid, ':', e.xmin, ' '), '' ORDER BY e.oid) FROM pg_enum e WHERE e.enumtypid = t.oid),
	       (SELECT string_agg(concat(f.attnum, ':', f.xmin, ' '), '' ORDER BY f.attnum) FROM pg_attribute f WHERE f.attrelid = t.typrelid)),
	       '' ORDER BY t.oid) versions
	   FROM inside, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t) reach ON true
	 LEFT JOIN LATERAL (
	   SELECT pg_get_expr(d.adbin, d.adrelid) expression,
	     array_agg(DISTINCT dep.refobjsubid) FILTER (WHERE dep.refobjid = c.oid AND dep.refobjsubid NOT IN (0, a.attnum)) inputs
	   FROM pg_attrdef d LEFT JOIN pg_depend dep ON (dep.classid, dep.objid, dep.objsubid)
	     IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, c.oid, a.attnum))
	   WHERE a.attgenerated = 's' AND d.adrelid = c.oid AND d.adnum = a.attnum GROUP BY 1
	   HAVING bool_and(dep.refclassid IS NULL OR dep.refclassid IN ('pg_class'::regclass, 'pg_collation'::regclass)
	     OR dep.refclassid = 'pg_type'::regclass AND EXISTS (SELECT FROM pg_type WHERE oid = dep.refobjid AND typtype = 'e'))) g ON true
	 WHERE a.attrelid = c.oid AND a.attnum > 0),
	c.relpages::int8, c.reltuples::int8, ` + momentSQL + userTablesSQL + ` AND c.oid = $2`

type querier interface {
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Describe reads a table's definition. The error is pgx.ErrNoRows when the table is gone.
func (db *DB) Describe(ctx context.Context, oid uint32) (Description, error) {
	return db.describe(ctx, db.pool, oid)
}

func (s *Server) describe(ctx context.Context, q querier, oid uint32) (d Description, err error) {
	err = q.QueryRow(ctx, describeSQL, s.Name, oid).Scan(slices.Concat(d.fields(),
		[]any{&d.File, &d.Membership, &d.FullIdentity, &d.Attributes, &d.Pages, &d.Estimate}, d.Moment.fields())...)
	return d, err
}
