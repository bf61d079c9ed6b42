package catalog

import (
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

const typesSQL = `SELECT pg_catalog.json_build_object('OID', t.oid::pg_catalog.int8,
  'SQL', pg_catalog.format('%s.%I', t.typnamespace::pg_catalog.regnamespace, t.typname),
  'Builtin', CASE WHEN t.oid` + builtIn + ` AND t.typnamespace` + inCatalog + ` THEN t.typname END,
  'Category', t.typcategory, 'Kind', t.typtype, 'Preferred', t.typispreferred,
  'Element', CASE WHEN t.typcategory` + eq + `'A' THEN t.typelem::pg_catalog.int8 END,
  'Array', t.typarray::pg_catalog.int8, 'Base', t.typbasetype::pg_catalog.int8, 'BaseMod', t.typtypmod,
  'Collation', t.typcollation::pg_catalog.int8,
  'Labels', ARRAY(SELECT e.enumlabel FROM pg_catalog.pg_enum e WHERE e.enumtypid` + eq + `t.oid ORDER BY e.enumsortorder))
FROM pg_catalog.pg_type t WHERE `

const (
	builtinTypesSQL = typesSQL + `t.oid` + builtIn + ` AND t.typnamespace` + inCatalog
	typeByOIDSQL    = typesSQL + `t.oid` + eq + `$1::pg_catalog.oid`
	typeByNameSQL   = typesSQL + `t.oid` + eq + `pg_catalog.to_regtype($1)::pg_catalog.oid`
)

const functionsSQL = `SELECT pg_catalog.json_build_object('OID', p.oid::pg_catalog.int8, 'Schema', n.nspname,
  'Name', p.proname, 'Builtin', p.oid` + builtIn + `, 'Kind', p.prokind, 'Volatility', p.provolatile,
  'Params', p.proargtypes::pg_catalog.oid[]::pg_catalog.int8[], 'ParamNames', p.proargnames,
  'Defaults', p.pronargdefaults, 'Variadic', p.provariadic::pg_catalog.int8, 'Result', p.prorettype::pg_catalog.int8,
  'ReturnsSet', p.proretset, 'Modes', p.proargmodes, 'AllTypes', p.proallargtypes::pg_catalog.int8[],
  'Visible', pg_catalog.pg_function_is_visible(p.oid))
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid` + eq + `p.pronamespace WHERE `

const (
	builtinFunctionsSQL = functionsSQL + `p.oid` + builtIn + ` AND p.pronamespace` + inCatalog
	userFunctionsSQL    = functionsSQL + `p.proname` + eq + `$1::pg_catalog.name AND p.oid` + userMade
)

const operatorsSQL = `SELECT pg_catalog.json_build_object('OID', o.oid::pg_catalog.int8, 'Schema', n.nspname,
  'Name', o.oprname, 'Operator', true, 'Builtin', o.oid` + builtIn + `, 'Kind', 'f', 'Volatility', p.provolatile,
  'Params', pg_catalog.array_remove(ARRAY[o.oprleft, o.oprright], 0::pg_catalog.oid)::pg_catalog.int8[],
  'Result', o.oprresult::pg_catalog.int8, 'Visible', pg_catalog.pg_operator_is_visible(o.oid))
FROM pg_catalog.pg_operator o JOIN pg_catalog.pg_namespace n ON n.oid` + eq + `o.oprnamespace
JOIN pg_catalog.pg_proc p ON p.oid` + eq + `o.oprcode::pg_catalog.oid WHERE `

const (
	builtinOperatorsSQL = operatorsSQL + `o.oid` + builtIn
	userOperatorsSQL    = operatorsSQL + `o.oprname` + eq + `$1::pg_catalog.name AND o.oid` + userMade
)

const castsSQL = `SELECT pg_catalog.json_build_object('From', c.castsource::pg_catalog.int8, 'To', c.casttarget::pg_catalog.int8,
  'Implicit', c.castcontext` + eq + `'i', 'Unsafe', c.oid` + userMade + ` AND p.provolatile OPERATOR(pg_catalog.<>) 'i')
FROM pg_catalog.pg_cast c LEFT JOIN pg_catalog.pg_proc p ON p.oid` + eq + `c.castfunc WHERE c.oid`

const (
	builtinCastsSQL = castsSQL + builtIn
	userCastsSQL    = castsSQL + userMade
)

// The columns of pg_database and pg_collation vary by version, so they are read as JSON.
const collationsSQL = `SELECT pg_catalog.json_build_object('OID', c.oid::pg_catalog.int8,
  'SQL', pg_catalog.format('%s.%I', c.collnamespace::pg_catalog.regnamespace, c.collname),
  'Deterministic', c.collisdeterministic, 'Provider', c.collprovider, 'Locale', c.collcollate,
  'Database', (SELECT pg_catalog.to_json(d) FROM pg_catalog.pg_database d WHERE d.datname` + eq + `pg_catalog.current_database()))
FROM pg_catalog.pg_collation c WHERE c.oid` + eq

const (
	collationByOIDSQL  = collationsSQL + `$1::pg_catalog.oid`
	collationByNameSQL = collationsSQL + `pg_catalog.to_regcollation($1)::pg_catalog.oid`
)

// listedFunctions bounds the names that userObjectsSQL gives.
const listedFunctions = 64

// userObjectsSQL says which lookups can be skipped. The ORDER BY keeps each to one index probe.
var userObjectsSQL = `SELECT pg_catalog.json_build_object(
  'Functions', ARRAY(SELECT proname FROM pg_catalog.pg_proc WHERE oid` + userMade + ` ORDER BY oid DESC LIMIT ` + strconv.Itoa(listedFunctions) + `),
  'Operators', (SELECT oid` + userMade + ` FROM pg_catalog.pg_operator ORDER BY oid DESC LIMIT 1),
  'Casts', (SELECT oid` + userMade + ` FROM pg_catalog.pg_cast ORDER BY oid DESC LIMIT 1),
  'CatalogFirst', pg_catalog.pg_type_is_visible(25::pg_catalog.oid) AND (pg_catalog.current_schemas(true))[1]` + eq + `'pg_catalog')`

const relationSQL = `SELECT pg_catalog.json_build_object('OID', r.oid::pg_catalog.int8, 'Name', r.relname,
  'Schema', (SELECT n.nspname FROM pg_catalog.pg_namespace n WHERE n.oid` + eq + `r.relnamespace),
  'Kind', r.relkind, 'System', r.oid` + builtIn + `, 'HasPolicies', r.relrowsecurity,
  'PoliciesApply', r.relrowsecurity AND pg_catalog.row_security_active(r.oid),
  'Definition', CASE WHEN r.relkind` + eq + `'v' THEN pg_catalog.pg_get_viewdef(r.oid) END, 'Options', r.reloptions,
  'OwnerBypasses', (SELECT o.rolsuper OR o.rolbypassrls FROM pg_catalog.pg_roles o WHERE o.oid` + eq + `r.relowner),
  'Children', ARRAY(SELECT i.inhrelid::pg_catalog.int8 FROM pg_catalog.pg_inherits i
    WHERE i.inhparent` + eq + `r.oid AND r.relhassubclass AND NOT i.inhdetachpending ORDER BY i.inhrelid),
  'Fingerprint', (SELECT ` + replica.FingerprintSQL + ` FROM pg_catalog.pg_class c WHERE c.oid` + eq + `r.oid AND c.relkind` + eq + `'r'),
  'Columns', ARRAY(SELECT pg_catalog.json_build_object('Name', a.attname, 'Number', a.attnum, 'Type', a.atttypid::pg_catalog.int8,
      'Mod', a.atttypmod, 'Collation', a.attcollation::pg_catalog.int8,
      'Readable', pg_catalog.has_column_privilege(r.oid, a.attnum, 'SELECT'))
    FROM pg_catalog.pg_attribute a WHERE a.attrelid` + eq + `r.oid AND ` + liveColumn + ` ORDER BY a.attnum))
FROM pg_catalog.pg_class r WHERE r.oid` + eq

const (
	relationByNameSQL = relationSQL + `pg_catalog.to_regclass($1)::pg_catalog.oid`
	relationByOIDSQL  = relationSQL + `$1::pg_catalog.oid`
)
