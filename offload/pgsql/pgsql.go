// Package pgsql prints parts of the typed tree for PostgreSQL. Every name is qualified and every operand
// has its resolved type, so the text means the same under any search_path.
package pgsql

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// Constant prints an expression that reads no row.
func Constant(e *tree.Expr) string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = Constant(arg)
	}
	return Apply(e, args)
}

// Collate states the collation of a value that has one.
func Collate(sql string, t *tree.Type, collation *tree.Collation) string {
	if t.Collation == 0 || collation == nil {
		return sql
	}
	return "(" + sql + " COLLATE " + collation.SQL + ")"
}

// Name prints a function's or an operator's name.
func Name(f *tree.Function) string {
	if f.Operator {
		return "OPERATOR(" + pgx.Identifier{f.Schema}.Sanitize() + "." + f.Name + ")"
	}
	return pgx.Identifier{f.Schema, f.Name}.Sanitize()
}

// Direction prints the end of a sort key. DuckDB spells it the same.
func Direction(key tree.Sort) string {
	direction, nulls := " ASC", " NULLS LAST"
	if key.Desc {
		direction = " DESC"
	}
	if key.NullsFirst {
		nulls = " NULLS FIRST"
	}
	return direction + nulls
}

// Apply prints the top of an expression over operands that are already printed.
func Apply(e *tree.Expr, operands []string) string {
	args := make([]string, len(operands))
	for i, operand := range operands {
		args[i] = Collate(operand, e.Args[i].Type, e.Input)
	}
	list := strings.Join(args, ", ")
	switch e.Op {
	case tree.Literal:
		if e.Type.Is("unknown") {
			return wire.Quote(e.Text)
		}
		return wire.Quote(e.Text) + "::" + e.Type.SQL
	case tree.Null:
		return "NULL::" + e.Type.SQL
	case tree.Param:
		return fmt.Sprintf("$%d::%s", e.Number, e.Type.SQL)
	case tree.Keyword:
		return e.Text
	case tree.Call:
		return call(e, args)
	case tree.Cast:
		if e.Element != nil {
			args[0] = "CAST(" + args[0] + " AS " + e.Element.SQL + ")"
		}
		return "CAST(" + args[0] + " AS " + e.Type.SQL + Modifiers(e.Mods) + ")"
	case tree.Distinct:
		return fmt.Sprintf("COALESCE(NOT %[1]s %[3]s %[2]s, pg_catalog.int4lt(pg_catalog.num_nulls(%[1]s, %[2]s), 2))", args[0], args[1], Name(e.Func))
	case tree.In:
		return fmt.Sprintf("(%s %s ANY (ARRAY[%s]))", args[0], Name(e.Func), strings.Join(args[1:], ", "))
	case tree.Any:
		return fmt.Sprintf("(%s %s %s (%s))", args[0], Name(e.Func), Quantifier(e), args[1])
	case tree.Extreme:
		return e.Text + "(" + list + ")"
	case tree.Array:
		return "ARRAY[" + list + "]::" + e.Type.SQL
	case tree.Row:
		if last := len(args) - 1; e.All {
			whole := *e
			whole.All = false
			return "(CASE WHEN " + args[last] + " THEN " + Apply(&whole, operands[:last]) + " END)"
		}
		if !e.Type.IsPseudo() {
			return "ROW(" + list + ")::" + e.Type.SQL
		}
		fields := make([]string, len(args))
		for i, arg := range args {
			fields[i] = Collate(arg, e.Args[i].Type, e.Args[i].Collation) + " AS " + pgx.Identifier{e.Names[i]}.Sanitize()
		}
		return "(SELECT whole.*::pg_catalog.record FROM (SELECT " + strings.Join(fields, ", ") + ") AS whole)"
	case tree.Subscript:
		sql := "((" + args[0] + ")"
		for i, piece := range strings.Split(e.Text, "?") {
			if i > 0 {
				sql += args[i]
			}
			sql += piece
		}
		return sql + ")"
	case tree.Field:
		return "((" + args[0] + ")." + pgx.Identifier{e.Text}.Sanitize() + ")"
	default:
		return Conditional(e, args)
	}
}

// Quantifier prints ANY or ALL.
func Quantifier(e *tree.Expr) string {
	if e.All {
		return "ALL"
	}
	return "ANY"
}

// Conditional prints the logic that both engines spell and evaluate alike.
func Conditional(e *tree.Expr, args []string) string {
	switch e.Op {
	case tree.And:
		return "(" + strings.Join(args, " AND ") + ")"
	case tree.Or:
		return "(" + strings.Join(args, " OR ") + ")"
	case tree.Not:
		return "(NOT " + args[0] + ")"
	case tree.Test:
		return "(" + args[0] + " IS " + e.Text + ")"
	case tree.Coalesce:
		return "COALESCE(" + strings.Join(args, ", ") + ")"
	case tree.Case:
		var sql strings.Builder
		sql.WriteString("CASE")
		for i := 0; i+1 < len(args); i += 2 {
			sql.WriteString(" WHEN " + args[i] + " THEN " + args[i+1])
		}
		return "(" + sql.String() + " ELSE " + args[len(args)-1] + " END)"
	default:
		eligibility.Unsupportedf("this kind of expression in this place")
		return ""
	}
}

func call(e *tree.Expr, args []string) string {
	switch {
	case e.Func.Operator && len(args) == 1:
		return "(" + Name(e.Func) + " " + args[0] + ")"
	case e.Func.Operator:
		return "(" + args[0] + " " + Name(e.Func) + " " + args[1] + ")"
	}
	for i, name := range e.Names {
		if name != "" {
			args[i] = pgx.Identifier{name}.Sanitize() + " => " + args[i]
		}
	}
	return Name(e.Func) + "(" + strings.Join(args, ", ") + ")"
}

// Modifiers prints what follows a type's name.
func Modifiers(mods []int32) string {
	if mods == nil {
		return ""
	}
	return "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(mods), "[]"), " ", ",") + ")"
}
