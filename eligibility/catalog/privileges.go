package catalog

import (
	"strconv"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

const privilegesSQL = `SELECT pg_catalog.bool_and(CASE
    WHEN function::pg_catalog.int4::pg_catalog.bool THEN pg_catalog.has_function_privilege(role, function, 'EXECUTE')
    WHEN name` + eq + `'' THEN pg_catalog.has_any_column_privilege(role, relation, 'SELECT')
    ELSE pg_catalog.has_column_privilege(role, relation, name, 'SELECT') END IS TRUE)
FROM (SELECT pg_catalog.unnest($1::pg_catalog.oid[]), pg_catalog.unnest($2::pg_catalog.oid[]), pg_catalog.unnest($3::pg_catalog.text[]),
    pg_catalog.unnest($4::pg_catalog.oid[])) AS need(given, relation, name, function),
  LATERAL (SELECT CASE WHEN given::pg_catalog.int4::pg_catalog.bool THEN given
    ELSE (SELECT pg_catalog.quote_ident(CURRENT_USER)::pg_catalog.regrole::pg_catalog.oid) END) AS who(role)`

// Authorization is the request that Authorize makes.
func Authorization(needs []tree.Privilege) wire.Request {
	var roles, relations, columns, functions wire.Array
	number := func(to *wire.Array, oid uint32) { to.AddText(strconv.AppendUint(nil, uint64(oid), 10)) }
	for _, need := range needs {
		number(&roles, need.Role)
		number(&relations, need.Relation)
		number(&functions, need.Function)
		columns.AddText([]byte(need.Column))
	}
	return lookup(privilegesSQL, string(roles.Text()), string(relations.Text()), string(columns.Text()), string(functions.Text()))
}

// Authorize has PostgreSQL check privileges on the very objects that were bound. It has checked those of the
// statement's text already, but a name can come to mean another object at any moment.
func Authorize(backend wire.Backend, needs []tree.Privilege) error {
	batches, err := backend.Exec(Authorization(needs))
	if err != nil {
		return err
	}
	for row := range batches[0].All() {
		if string(row[0]) == "t" {
			return nil
		}
	}
	return eligibility.Refuse(eligibility.DataError, "a privilege is missing")
}
