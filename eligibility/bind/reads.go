package bind

import (
	"errors"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"accelproxy/eligibility"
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
	_ = protorange.Range(statement.ProtoReflect(), func(path protopath.Values) error {
		message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		switch n := message.Interface().(type) {
		case *pg.IntoClause, *pg.InsertStmt, *pg.UpdateStmt, *pg.DeleteStmt, *pg.MergeStmt:
			writes = true
		case *pg.RangeVar:
			var refusal *eligibility.Refusal
			relation, err := catalog.Relation(relationName(n))
			// A name that is missing is a CTE's.
			reads = reads || err == nil && !relation.System || errors.As(err, &refusal) && refusal.Reason != eligibility.Unsupported
		}
		return nil
	})
	return reads && !writes
}

func relationName(v *pg.RangeVar) []string {
	if v.Schemaname == "" {
		return []string{v.Relname}
	}
	return []string{v.Schemaname, v.Relname}
}
