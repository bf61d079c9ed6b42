package catalog

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// roleSQL is the row u of the role whose OID is $2, or of the current one for 0.
const roleSQL = `pg_catalog.pg_roles u WHERE u.rolname` + eq +
	`CASE WHEN $2` + eq + `'0' THEN CURRENT_USER ELSE pg_catalog.pg_get_userbyid($2::pg_catalog.oid) END`

// policiesSQL follows check_enable_rls and get_policies_for_relation. The role 0 in a policy is PUBLIC.
const policiesSQL = `ARRAY(SELECT pg_catalog.pg_get_expr(p.polqual, p.polrelid) FROM pg_catalog.pg_policy p
    WHERE p.polrelid` + eq + `c.oid AND p.polcmd` + eq + `ANY ('{r,*}') AND p.polqual IS NOT NULL AND EXISTS (
      SELECT FROM pg_catalog.unnest(p.polroles::pg_catalog.oid[]) AS g
      WHERE CASE WHEN g` + eq + `0::pg_catalog.oid THEN true ELSE pg_catalog.pg_has_role(u.oid, g, 'USAGE') END) AND `

const rowSecuritySQL = `SELECT pg_catalog.json_build_object(
  'Applies', CASE WHEN $2` + eq + `'0' THEN pg_catalog.row_security_active(c.oid) ELSE c.relrowsecurity AND NOT u.rolsuper
    AND NOT u.rolbypassrls AND (c.relforcerowsecurity OR NOT pg_catalog.pg_has_role(u.oid, c.relowner, 'USAGE')) END,
  'Off', NOT pg_catalog.current_setting('row_security')::pg_catalog.bool,
  'Permissive', ` + policiesSQL + `p.polpermissive ORDER BY p.polname),
  'Restrictive', ` + policiesSQL + `NOT p.polpermissive ORDER BY p.polname))
FROM pg_catalog.pg_class c, ` + roleSQL + ` AND c.oid` + eq + `$1::pg_catalog.oid`

// RowSecurity returns what a table's policies ask of a role, or of the session's for 0.
func (c *Catalog) RowSecurity(table, role uint32) (*tree.RowSecurity, error) {
	security, err := one[tree.RowSecurity](&c.reader, rowSecuritySQL, fmt.Sprint(table), fmt.Sprint(role))
	if err != nil || !security.Applies {
		return security, err
	}
	return security, c.readBack("a policy", "SELECT ", slices.Concat(security.Permissive, security.Restrictive)...)
}

const bodySQL = `SELECT pg_catalog.json_build_object('Language', l.lanname, 'Strict', p.proisstrict, 'Settings', p.proconfig,
  'Parsed', p.prosqlbody IS NOT NULL, 'Source', COALESCE(pg_catalog.pg_get_function_sqlbody(p.oid), p.prosrc),
  'Definer', CASE WHEN p.prosecdef THEN
    pg_catalog.json_build_object('OID', p.proowner::pg_catalog.int8, 'Name', pg_catalog.pg_get_userbyid(p.proowner)) END,
  'SessionPath', CASE WHEN p.prosecdef THEN pg_catalog.current_setting('search_path') END,
  'Defaults', ARRAY(SELECT d FROM pg_catalog.generate_series(1, COALESCE(pg_catalog.cardinality(p.proallargtypes), p.pronargs)) AS n,
    pg_catalog.pg_get_function_arg_default(p.oid, n) AS d WHERE p.proargdefaults IS NOT NULL AND d IS NOT NULL ORDER BY n),
  'Callable', pg_catalog.has_function_privilege(p.oid, 'EXECUTE') AND pg_catalog.has_schema_privilege(p.pronamespace, 'USAGE'))
FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_language l ON l.oid` + eq + `p.prolang WHERE p.oid` + eq + `$1::pg_catalog.oid`

// Body returns the definition of a user's function.
func (c *Catalog) Body(function uint32) (*tree.Body, error) {
	body, err := one[tree.Body](&c.reader, bodySQL, fmt.Sprint(function))
	switch {
	case err != nil:
		return nil, err
	case body.Parsed:
		err = c.readBack("a function", "CREATE FUNCTION f() ", body.Source)
	case body.Language == "sql":
		c.expectText(body.Source)
	}
	if err != nil {
		return nil, err
	}
	return body, c.readBack("a default", "SELECT ", body.Defaults...)
}

// readBack prepares for binding what PostgreSQL has printed. Each text is a statement once it has the prefix.
func (c *Catalog) readBack(what, prefix string, texts ...string) error {
	for _, text := range texts {
		// Outside ISO style, a constant's zone is an ambiguous abbreviation.
		if strings.Contains(text, "with time zone") && !strings.HasPrefix(c.backend.Parameter("DateStyle"), "ISO") {
			return eligibility.Refuse(eligibility.Setting, "%s needs DateStyle ISO", what)
		}
		c.expectText(prefix + text)
	}
	return nil
}

func (c *Catalog) expectText(sql string) {
	if parsed, err := sqltext.Parse(sql); err == nil {
		c.Expect(parsed)
	}
}

const schemasSQL = `SELECT pg_catalog.to_json(ARRAY(SELECT n.nspname
    FROM pg_catalog.unnest($1::pg_catalog.text[]) WITH ORDINALITY AS given(name, place), pg_catalog.pg_namespace n
    WHERE n.oid` + eq + `CASE WHEN name` + eq + `'pg_temp' THEN pg_catalog.pg_my_temp_schema() ELSE pg_catalog.to_regnamespace(
        pg_catalog.quote_ident(CASE WHEN name` + eq + `'$user' THEN u.rolname::pg_catalog.text ELSE NULLIF(name, '') END))::pg_catalog.oid END
      AND (name` + eq + `'pg_temp' OR pg_catalog.has_schema_privilege(u.oid, n.oid, 'USAGE')) ORDER BY place))
FROM ` + roleSQL

// Schemas returns those of a search path's items that exist and that a role may use, with $user and pg_temp resolved.
func (c *Catalog) Schemas(path []string, role uint32) ([]string, error) {
	schemas, err := one[[]string](&c.reader, schemasSQL, textArray(path), fmt.Sprint(role))
	if err != nil {
		return nil, err
	}
	return *schemas, nil
}

// analyzeSQL uses query_to_xml only to run a text, so that the search path is changed and restored within one statement.
const analyzeSQL = `SELECT pg_catalog.to_json(CASE WHEN EXISTS (SELECT FROM pg_catalog.pg_namespace n
    WHERE n.nspname` + eq + `ANY ($3::pg_catalog.name[]) AND NOT pg_catalog.has_schema_privilege(n.oid, 'USAGE')) THEN false
  ELSE pg_catalog.concat(
    CASE WHEN $2 OPERATOR(pg_catalog.<>) '' THEN pg_catalog.set_config('search_path', $2, true) END,
    pg_catalog.query_to_xml(pg_catalog.concat('WITH unused AS (', $1, ') SELECT WHERE false'), false, true, ''),
    CASE WHEN $2 OPERATOR(pg_catalog.<>) '' THEN pg_catalog.set_config('search_path', before, true) END) IS NOT NULL END)
FROM (SELECT pg_catalog.current_setting('search_path') OFFSET 0) AS s(before)`

// Analyze has PostgreSQL look for mistakes in one SELECT, and lock its tables, without running it. An empty path
// is the session's. It does nothing, and is false, unless the session may use the schemas.
func (c *Catalog) Analyze(sql, path string, schemas []string) (bool, error) {
	done, err := one[bool](&c.reader, analyzeSQL, sql, path, textArray(schemas))
	return err == nil && *done, err
}

func textArray(items []string) string {
	var array wire.Array
	for _, item := range items {
		array.AddText([]byte(item))
	}
	return string(array.Text())
}

const fieldsSQL = `SELECT pg_catalog.json_build_object('Name', a.attname, 'Type', a.atttypid::pg_catalog.int8, 'Mod', a.atttypmod,
  'Collation', a.attcollation::pg_catalog.int8) FROM pg_catalog.pg_attribute a
WHERE a.attrelid` + eq + `(SELECT t.typrelid FROM pg_catalog.pg_type t WHERE t.oid` + eq + `$1::pg_catalog.oid) AND ` + liveColumn + ` ORDER BY a.attnum`

// Fields returns those of a composite type.
func (c *Catalog) Fields(composite uint32) ([]*tree.Attribute, error) {
	return fetch[tree.Attribute](&c.reader, lookup(fieldsSQL, fmt.Sprint(composite)))
}
