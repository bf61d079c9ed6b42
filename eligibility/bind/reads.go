package bind

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/eligibility"
	"accelproxy/internal/sqltext"
)

// OnlyReadsUserData reports whether a statement writes nothing and names a table or a view of the user's.
// It works on statements that cannot be bound.
func OnlyReadsUserData(catalog Catalog, sql string) bool {
	statement, err := Parse(sql)
	if err != nil {
		var refusal *eligibility.Refusal
		return errors.As(err, &refusal) && refusal.Reason != eligibility.NotReadOnly
	}
	reads, writes := false, false
	sqltext.Walk(statement, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.IntoClause, *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt:
			writes = true
		case *pg.RangeVar:
			var refusal *eligibility.Refusal
			relation, err := catalog.Relation(relationName(n))
			// A name that is missing is a CTE's.
			reads = reads || err == nil && !relation.System || errors.As(err, &refusal) && refusal.Reason != eligibility.Unsupported
		}
	})
	return reads && !writes
}

func relationName(v *pg.RangeVar) []string {
	if v.Schemaname == "" {
		return []string{v.Relname}
	}
	return []string{v.Schemaname, v.Relname}
}
