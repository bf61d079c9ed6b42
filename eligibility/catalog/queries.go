package catalog

import (
	"fmt"
	"strconv"

	"accelproxy/internal/replica"
)

// These run under the client's search_path, where a user's object may shadow a built-in one, so every name
// and operator is qualified.
const (
	eq = ` OPERATOR(pg_catalog.=) `
	// firstUserOID is where the objects that initdb did not create begin.
	firstUserOID = `16384::pg_catalog.oid`
	userMade     = ` OPERATOR(pg_catalog.>=) ` + firstUserOID
	builtIn      = ` OPERATOR(pg_catalog.<) ` + firstUserOID
	inCatalog    = eq + `11::pg_catalog.oid`
	liveColumn   = `a.attnum OPERATOR(pg_catalog.>) 0::pg_catalog.int2 AND NOT a.attisdropped`
)

// rivalrySQL gives the fields of a rivalry for the row r of a catalog whose columns have this prefix.
func rivalrySQL(r, catalog, prefix string) string {
	return fmt.Sprintf(`'Xmin', %[1]s.xmin::pg_catalog.text::pg_catalog.int8, 'Rivalled', %[1]s.oid`+userMade+` AND EXISTS (
    SELECT FROM pg_catalog.unnest(pg_catalog.current_schemas(true)) AS s WHERE (SELECT o.oid OPERATOR(pg_catalog.<>) %[1]s.oid
      FROM pg_catalog.%[2]s o WHERE o.%[3]sname`+eq+`%[1]s.%[3]sname
      AND o.%[3]snamespace`+eq+`pg_catalog.to_regnamespace(pg_catalog.quote_ident(s))::pg_catalog.oid LIMIT 1))`, r, catalog, prefix)
}

const typeFields = `'OID', t.oid::pg_catalog.int8,
  'SQL', pg_catalog.format('%s.%I', t.typnamespace::pg_catalog.regnamespace, t.typname),
  'Builtin', CASE WHEN t.oid` + builtIn + ` AND t.typnamespace` + inCatalog + ` THEN t.typname END,
  'Category', t.typcategory, 'Kind', t.typtype, 'Preferred', t.typispreferred,
  'Element', CASE WHEN t.typcategory` + eq + `'A' THEN t.typelem::pg_catalog.int8 END,
  'Array', t.typarray::pg_catalog.int8, 'Base', t.typbasetype::pg_catalog.int8, 'BaseMod', t.typtypmod,
  'Collation', t.typcollation::pg_catalog.int8, 'Subtype', g.rngsubtype::pg_catalog.int8, 'Range', g.rngtypid::pg_catalog.int8,
  'Multirange', g.rngmultitypid::pg_catalog.int8,
  'Labels', ARRAY(SELECT e.enumlabel FROM pg_catalog.pg_enum e WHERE e.enumtypid` + eq + `t.oid ORDER BY e.enumsortorder)`

const fromTypes = ` FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_range g ON t.oid` + eq + `ANY (ARRAY[g.rngtypid, g.rngmultitypid]) WHERE `

const (
	typesSQL        = `SELECT pg_catalog.json_build_object(` + typeFields + `)` + fromTypes
	builtinTypesSQL = typesSQL + `t.oid` + builtIn + ` AND t.typnamespace` + inCatalog
	typeByOIDSQL    = typesSQL + `t.oid` + eq + `$1::pg_catalog.oid`
)

var typeByNameSQL = `SELECT pg_catalog.json_build_object(` + typeFields + `, ` + rivalrySQL("t", "pg_type", "typ") + `)` +
	fromTypes + `t.oid` + eq + `pg_catalog.to_regtype($1)::pg_catalog.oid`

// Every aggregate is marked IMMUTABLE, whatever the functions that it is made of do.
const volatilitySQL = `CASE WHEN p.prokind` + eq + `'a' AND p.oid` + userMade + ` THEN (
    SELECT pg_catalog.max(f.provolatile::pg_catalog.text) FROM pg_catalog.pg_aggregate a JOIN pg_catalog.pg_proc f ON f.oid` + eq + `ANY (ARRAY[
      a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]::pg_catalog.oid[])
    WHERE a.aggfnoid::pg_catalog.oid` + eq + `p.oid) ELSE p.provolatile::pg_catalog.text END`

const functionsSQL = `SELECT pg_catalog.json_build_object('OID', p.oid::pg_catalog.int8, 'Schema', n.nspname,
  'Name', p.proname, 'Builtin', p.oid` + builtIn + `, 'Kind', p.prokind, 'Volatility', ` + volatilitySQL + `,
  'Params', p.proargtypes::pg_catalog.oid[]::pg_catalog.int8[], 'ParamNames', p.proargnames,
  'Defaults', p.pronargdefaults, 'Variadic', p.provariadic::pg_catalog.int8, 'Result', p.prorettype::pg_catalog.int8,
  'ReturnsSet', p.proretset, 'Modes', p.proargmodes, 'AllTypes', p.proallargtypes::pg_catalog.int8[],
  'Visible', pg_catalog.pg_function_is_visible(p.oid), 'Xmin', p.xmin::pg_catalog.text::pg_catalog.int8)
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid` + eq + `p.pronamespace WHERE `

const (
	builtinFunctionsSQL = functionsSQL + `p.oid` + builtIn + ` AND p.pronamespace` + inCatalog
	userFunctionsSQL    = functionsSQL + `p.proname` + eq + `$1::pg_catalog.name AND p.oid` + userMade
)

const operatorsSQL = `SELECT pg_catalog.json_build_object('OID', o.oid::pg_catalog.int8, 'Schema', n.nspname,
  'Name', o.oprname, 'Operator', true, 'Builtin', o.oid` + builtIn + `, 'Kind', 'f', 'Volatility', p.provolatile,
  'Params', pg_catalog.array_remove(ARRAY[o.oprleft, o.oprright], 0::pg_catalog.oid)::pg_catalog.int8[],
  'Result', o.oprresult::pg_catalog.int8, 'Visible', pg_catalog.pg_operator_is_visible(o.oid),
  'Xmin', o.xmin::pg_catalog.text::pg_catalog.int8)
FROM pg_catalog.pg_operator o JOIN pg_catalog.pg_namespace n ON n.oid` + eq + `o.oprnamespace
JOIN pg_catalog.pg_proc p ON p.oid` + eq + `o.oprcode::pg_catalog.oid WHERE `

const (
	builtinOperatorsSQL = operatorsSQL + `o.oid` + builtIn
	userOperatorsSQL    = operatorsSQL + `o.oprname` + eq + `$1::pg_catalog.name AND o.oid` + userMade
)

const castsSQL = `SELECT pg_catalog.json_build_object('From', c.castsource::pg_catalog.int8, 'To', c.casttarget::pg_catalog.int8,
  'Implicit', c.castcontext` + eq + `'i', 'Unsafe', c.oid` + userMade + ` AND p.provolatile OPERATOR(pg_catalog.<>) 'i',
  'Xmin', c.xmin::pg_catalog.text::pg_catalog.int8)
FROM pg_catalog.pg_cast c LEFT JOIN pg_catalog.pg_proc p ON p.oid` + eq + `c.castfunc WHERE c.oid`

const (
	builtinCastsSQL = castsSQL + builtIn
	userCastsSQL    = castsSQL + userMade
)

// The columns of pg_database and pg_collation vary by version, so they are read as JSON.
var collationsSQL = `SELECT pg_catalog.json_build_object('OID', c.oid::pg_catalog.int8,
  'SQL', pg_catalog.format('%s.%I', c.collnamespace::pg_catalog.regnamespace, c.collname),
  'Deterministic', c.collisdeterministic, 'Provider', c.collprovider, 'Locale', c.collcollate, ` + rivalrySQL("c", "pg_collation", "coll") + `,
  'Database', (SELECT pg_catalog.to_json(d) FROM pg_catalog.pg_database d WHERE d.datname` + eq + `pg_catalog.current_database()))
FROM pg_catalog.pg_collation c WHERE c.oid` + eq

var (
	collationByOIDSQL  = collationsSQL + `$1::pg_catalog.oid`
	collationByNameSQL = collationsSQL + `pg_catalog.to_regcollation($1)::pg_catalog.oid`
)

// listedFunctions bounds the names that sessionSQL gives.
const listedFunctions = 64

// sessionSQL says which built-in objects hold, and which lookups can be skipped. The ORDER BY keeps each to one index probe.
var sessionSQL = `SELECT pg_catalog.json_build_object(
  'Instance', (SELECT pg_catalog.concat(EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()), '/', oid, '/', xmin)
    FROM pg_catalog.pg_database WHERE datname` + eq + `pg_catalog.current_database()),
  'Functions', ARRAY(SELECT proname FROM pg_catalog.pg_proc WHERE oid` + userMade + ` ORDER BY oid DESC LIMIT ` + strconv.Itoa(listedFunctions) + `),
  'Operators', (SELECT oid` + userMade + ` FROM pg_catalog.pg_operator ORDER BY oid DESC LIMIT 1),
  'Casts', (SELECT oid` + userMade + ` FROM pg_catalog.pg_cast ORDER BY oid DESC LIMIT 1),
  'CatalogFirst', pg_catalog.pg_type_is_visible(25::pg_catalog.oid) AND (pg_catalog.current_schemas(true))[1]` + eq + `'pg_catalog')`

var relationSQL = `SELECT pg_catalog.json_build_object('OID', c.oid::pg_catalog.int8, 'Name', c.relname, 'Schema', ` + schemaOfC + `,
  'Kind', c.relkind, 'System', c.oid` + builtIn + `, 'Owner', c.relowner::pg_catalog.int8, 'HasPolicies', c.relrowsecurity,
  'PoliciesApply', c.relrowsecurity AND pg_catalog.row_security_active(c.oid),
  'Definition', CASE WHEN c.relkind` + eq + `'v' THEN pg_catalog.pg_get_viewdef(c.oid) END, 'Options', c.reloptions,
  'HasHeirs', c.relhassubclass, 'Fingerprint', ` + fingerprintOfC + `, ` + rivalrySQL("c", "pg_class", "rel") + `,
  'Columns', ARRAY(SELECT pg_catalog.json_build_object('Name', a.attname, 'Number', a.attnum, 'Type', a.atttypid::pg_catalog.int8,
      'Mod', a.atttypmod, 'Collation', a.attcollation::pg_catalog.int8,
      'Readable', pg_catalog.has_column_privilege(c.oid, a.attnum, 'SELECT') AND pg_catalog.has_schema_privilege(c.relnamespace, 'USAGE'),
      'Virtual', CASE WHEN a.attgenerated` + eq + `'v' THEN (SELECT pg_catalog.pg_get_expr(d.adbin, d.adrelid) FROM pg_catalog.pg_attrdef d
        WHERE d.adrelid` + eq + `c.oid AND d.adnum` + eq + `a.attnum) END,
      'Types', CASE WHEN a.atttypid` + userMade + ` THEN ARRAY(` + typesSQL + `t.oid` + eq + `ANY (
        (SELECT ARRAY[u.oid, u.typelem, u.typbasetype] FROM pg_catalog.pg_type u WHERE u.oid` + eq + `a.atttypid)::pg_catalog.oid[])) END)
    FROM pg_catalog.pg_attribute a WHERE a.attrelid` + eq + `c.oid AND ` + liveColumn + ` ORDER BY a.attnum))
FROM pg_catalog.pg_class c WHERE c.oid` + eq + relationNamed

// relationNamed finds a qualified name also in a schema that the session may not use, as a view or a policy does.
const relationNamed = `COALESCE((SELECT r.oid FROM pg_catalog.pg_class r WHERE r.relname` + eq + `(pg_catalog.parse_ident($1))[2]::pg_catalog.name
    AND r.relnamespace` + eq + `pg_catalog.to_regnamespace(pg_catalog.quote_ident((pg_catalog.parse_ident($1))[1]))::pg_catalog.oid),
  (SELECT pg_catalog.to_regclass($1)::pg_catalog.oid WHERE pg_catalog.cardinality(pg_catalog.parse_ident($1))` + eq + `1
    OR (pg_catalog.parse_ident($1))[1]` + eq + `'pg_temp'))`

const (
	schemaOfC      = `(SELECT n.nspname FROM pg_catalog.pg_namespace n WHERE n.oid` + eq + `c.relnamespace)`
	fingerprintOfC = `CASE WHEN c.relkind` + eq + `ANY ('{r,m}') THEN ` + replica.FingerprintSQL + ` END`
)

// heirsSQL gives a table's partitions or heirs at every level. The subqueries keep each step to an index probe,
// and only a parent's heirs are looked for: where one parent has them all, PostgreSQL would read all of pg_inherits each time.
const heirsSQL = `WITH RECURSIVE family(member) AS (SELECT $1::pg_catalog.oid
  UNION SELECT pg_catalog.unnest(ARRAY(SELECT i.inhrelid FROM pg_catalog.pg_inherits i
    WHERE i.inhparent` + eq + `member AND NOT i.inhdetachpending ORDER BY i.inhrelid)) FROM family
  WHERE (SELECT k.relhassubclass FROM pg_catalog.pg_class k WHERE k.oid` + eq + `member))
SELECT (SELECT pg_catalog.json_build_object('OID', c.oid::pg_catalog.int8, 'Name', pg_catalog.concat(` + schemaOfC + `, '.', c.relname),
    'Kind', c.relkind, 'Fingerprint', ` + fingerprintOfC + `,
    'Numbers', (SELECT pg_catalog.json_object_agg(a.attname, a.attnum) FROM pg_catalog.pg_attribute a
      WHERE a.attrelid` + eq + `c.oid AND ` + liveColumn + `))
  FROM pg_catalog.pg_class c WHERE c.oid` + eq + `member) FROM family OFFSET 1`
