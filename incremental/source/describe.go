package source

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"accelproxy/internal/replica"
)

// Attribute is a column, dropped or not.
type Attribute struct {
	Number  int16
	Name    string
	Dropped bool
	// Version is that of its catalog row.
	Version string
	// Declared is the type that the stream announces. Type and Modifier are what lies under its domains.
	Declared, Type uint32
	Modifier       int32
	// TypeName and Collation are SQL for the base type.
	TypeName, Collation string
	// Backfilled is set when old rows got a value without being rewritten, and Backfill is its text.
	Backfilled bool
	Backfill   string
	Key        bool
	// Streamed is false for a generated column that the stream omits.
	Generated, Streamed bool
	// Expression computes an omitted column from its Inputs. It is empty unless only built-in functions and types
	// take part, since the others can run a user's code.
	Expression string
	Inputs     []int16
	// Unstable types print differently after DDL that no fingerprint covers: regclass and its kin, and a table's row.
	Unstable bool
	// Versions are those of the catalog rows that decide how the type prints.
	Versions string
	// Labels are those of an enum, or of the elements of an Array of one. They are nil for every other type.
	Labels map[uint32]Label
	Array  bool
	// TypeVersion is that of the enum's own catalog row.
	TypeVersion string
}

// Label is a value of an enum, and the version of its catalog row.
type Label struct{ Text, Version string }

// Before reports a label that was written before a Horizon. It may miss one that is billions of transactions old.
func (l Label) Before(horizon uint64) bool {
	xid, err := strconv.ParseUint(l.Version, 10, 32)
	return err == nil && horizon > 0 && int32(uint32(xid)-uint32(horizon)) < 0
}

// Description is a table's definition at one moment.
type Description struct {
	Entry
	// File changes with a rewrite, and Membership whenever the stream may have omitted changes.
	File         uint32
	Membership   string
	FullIdentity bool
	// Unplannable is the value of replica.UnplannableSQL.
	Unplannable bool
	// Horizon is the oldest transaction that had not ended.
	Horizon uint64
	// Attributes[i] has the number i+1.
	Attributes []Attribute
	// Pages and Estimate are its size and the planner's count of its rows.
	Pages, Estimate int64  `json:"-"`
	Moment          Moment `json:"-"`
}

// Omitted says why each column that is not copied is left out.
func (d Description) Omitted(excluded []int16) map[int16]string {
	omitted := map[int16]string{}
	for _, a := range d.Attributes {
		switch {
		case a.Dropped:
		case slices.Contains(excluded, a.Number):
			omitted[a.Number] = "it is excluded by --exclude-columns"
		case a.Unstable:
			omitted[a.Number] = "its values print names from the catalog"
		case a.Generated && d.Unplannable:
			omitted[a.Number] = "it is generated, and reading it could run a user's function that an index of the table calls"
		}
	}
	for _, a := range d.Attributes {
		lacksInput := slices.ContainsFunc(a.Inputs, func(number int16) bool { return number < 0 || omitted[number] != "" })
		if !a.Dropped && !a.Streamed && omitted[a.Number] == "" && (a.Expression == "" || lacksInput) {
			omitted[a.Number] = "it is generated, and the copy cannot compute it"
		}
	}
	return omitted
}

const attributesSQL = `(SELECT coalesce(json_agg(json_build_object(
	    'Number', a.attnum, 'Name', a.attname, 'Dropped', a.attisdropped, 'Version', a.xmin, 'Declared', a.atttypid::int8,
	    'Type', base.type::int8, 'Modifier', base.modifier, 'TypeName', format_type(base.type, base.modifier),
	    'Collation', nullif(a.attcollation, 0)::regcollation::text,
	    'Backfilled', a.atthasmissing, 'Backfill', CASE WHEN NOT a.attisdropped THEN array_to_string(a.attmissingval, '') END,
	    'Key', c.relkind = 'r' AND EXISTS (SELECT FROM pg_index i WHERE ` + identityIndexSQL + ` AND ` + inKeySQL + `),
	    'Generated', a.attgenerated <> '', 'Streamed', a.attgenerated = '' OR a.attgenerated = 's' AND ` + sendsGeneratedSQL + `,
	    'Expression', g.expression, 'Inputs', g.inputs, 'Unstable', reach.unstable, 'Versions', reach.versions,
	    'Labels', enum.labels, 'Array', enum.elements, 'TypeVersion', enum.version) ORDER BY a.attnum), '[]')
	 FROM pg_attribute a
	 LEFT JOIN LATERAL (
	   WITH RECURSIVE down(type, modifier, depth) AS (
	     SELECT a.atttypid, a.atttypmod, 0 UNION ALL
	     SELECT t.typbasetype, t.typtypmod, depth + 1 FROM down JOIN pg_type t ON t.oid = type AND t.typtype = 'd')
	   SELECT * FROM down ORDER BY depth DESC LIMIT 1) base ON true
	 LEFT JOIN LATERAL (
	   SELECT t.typelem <> 0 elements, (SELECT xmin FROM pg_type WHERE oid = coalesce(nullif(t.typelem, 0), t.oid)) version,
	     (SELECT json_object_agg(e.oid, json_build_object('Text', e.enumlabel, 'Version', e.xmin))
	     FROM pg_enum e WHERE e.enumtypid = coalesce(nullif(t.typelem, 0), t.oid)) labels
	   FROM pg_type t WHERE t.oid = base.type AND t.oid >= 16384) enum ON true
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
	   HAVING bool_and(dep.refclassid IS NULL OR dep.refclassid IN ('pg_class'::regclass, 'pg_collation'::regclass))) g ON true
	 WHERE a.attrelid = c.oid AND a.attnum > 0)`

// A materialized view has no stream, so each refresh counts as a break in it. Either kind of refresh writes its row in pg_class.
var describeSQL = `SELECT ` + entrySQL + `,
	c.relfilenode, CASE c.relkind WHEN 'm' THEN c.xmin::text ELSE concat((SELECT concat(r.oid, '/', p.xmin)` + membershipSQL + `)) END,
	c.relreplident = 'f' OR c.relkind = 'm', ` + replica.UnplannableSQL + `, pg_snapshot_xmin(pg_current_snapshot())::text::int8, ` + attributesSQL + `,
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
		[]any{&d.File, &d.Membership, &d.FullIdentity, &d.Unplannable, &d.Horizon, &d.Attributes, &d.Pages, &d.Estimate}, d.Moment.fields())...)
	if err != nil {
		return d, err
	}
	const firstUserOID = 16384
	for i, a := range d.Attributes {
		if slices.ContainsFunc(a.Inputs, func(n int16) bool { return n < 0 || d.Attributes[n-1].Type >= firstUserOID }) {
			d.Attributes[i].Expression, d.Attributes[i].Inputs = "", nil
		}
	}
	extended, err := extensionObstacles(ctx, q)
	d.Obstacle = cmp.Or(extended[oid], d.Obstacle)
	return d, err
}
