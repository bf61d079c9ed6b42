package ducksql

import (
	"cmp"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

// filter prints a WHERE or an ON. When DuckDB 2.0 finds that a filter on one column is either true or NULL,
// it tests only that the column is not NULL. That is wrong once the two can differ, so such a filter is made
// false in place of NULL. Join conditions and subqueries stay bare, for the planner to see.
func (p *printer) filter(e *tree.Expr) string {
	if e.Op == tree.And {
		return "(" + strings.Join(mapped(e.Args, p.filter), " AND ") + ")"
	}
	v := p.expr(e)
	joins := e.Op == tree.Call && slices.Contains(comparisons, e.Func.Name) && readsSeveral(e)
	if !v.loose || joins || e.Find(func(part *tree.Expr) bool { return part.Query != nil }) {
		return v.sql
	}
	return call("coalesce", v.sql, "false")
}

// loosens reports whether an operation can give NULL for a value, or a value for NULL.
func loosens(e *tree.Expr, v value) bool {
	switch e.Op {
	case tree.Case, tree.Coalesce, tree.Extreme, tree.Test, tree.Distinct, tree.Any, tree.Array, tree.Subscript:
		return true
	case tree.Call:
		if slices.Contains([]string{"concat", "concat_ws", "overlaps", "array_length"}, e.Func.Name) || e.Type.Element != 0 {
			return true
		}
	default:
	}
	return v.loose || v.known != nil && v.known.null
}

func readsSeveral(e *tree.Expr) bool {
	var first *tree.Column
	return e.Find(func(part *tree.Expr) bool {
		first = cmp.Or(first, part.Column)
		return part.Column != nil && part.Column != first
	})
}
