package replica

// Stamp vouches for the catalog rows that a query was bound from. Under REPEATABLE READ the client's session reads
// them as of its snapshot, while PostgreSQL runs the query by the newest. So both must give the same value of StampSQL.
type Stamp struct {
	Scope
	Value string
}

// Scope holds the parameters of StampSQL, each the text of an array: OIDs of relations and of types, and the names of
// functions and operators.
type Scope struct{ Relations, Types, Routines string }

const (
	is     = ` OPERATOR(pg_catalog.=) `
	among  = is + `ANY `
	byUser = ` OPERATOR(pg_catalog.>=) 16384::pg_catalog.oid`
)

// StampSQL hashes the versions of the rows in a Scope. Any role gets the same value.
const StampSQL = `SELECT pg_catalog.hashtextextended(pg_catalog.concat(ARRAY(SELECT pg_catalog.concat(o, ':', n, ':', v) FROM (
  SELECT oid, 0, xmin FROM pg_catalog.pg_class WHERE oid` + among + `($1::pg_catalog.oid[])
  UNION ALL SELECT attrelid, attnum, xmin FROM pg_catalog.pg_attribute WHERE attrelid` + among + `(pg_catalog.array_cat($1::pg_catalog.oid[],
    ARRAY(SELECT typrelid FROM pg_catalog.pg_type WHERE oid` + among + `($2::pg_catalog.oid[]))))
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_attrdef WHERE adrelid` + among + `($1::pg_catalog.oid[])
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_rewrite WHERE ev_class` + among + `($1::pg_catalog.oid[])
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_policy WHERE polrelid` + among + `($1::pg_catalog.oid[])
  UNION ALL SELECT inhrelid, 0, xmin FROM pg_catalog.pg_inherits WHERE inhparent` + among + `($1::pg_catalog.oid[])
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_type WHERE oid` + among + `($2::pg_catalog.oid[])
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_enum WHERE enumtypid` + among + `($2::pg_catalog.oid[])
  UNION ALL SELECT p.oid, 0, pg_catalog.unnest(ARRAY[p.xmin, (SELECT s.xmin FROM pg_catalog.pg_namespace s WHERE s.oid` + is + `p.pronamespace)])
    FROM pg_catalog.pg_proc p WHERE p.proname` + among + `($3::pg_catalog.name[]) AND p.oid` + byUser + `
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_operator WHERE oprname` + among + `($3::pg_catalog.name[]) AND oid` + byUser + `
  UNION ALL SELECT oid, 0, xmin FROM pg_catalog.pg_cast WHERE oid` + byUser + `
  UNION ALL SELECT oid, 0, NULL FROM pg_catalog.pg_roles WHERE rolsuper OR rolbypassrls
) AS versions(o, n, v) ORDER BY o, n, v::pg_catalog.text COLLATE pg_catalog."C")) COLLATE pg_catalog."C", 0)::pg_catalog.text`
