package ducksql

import (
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
	joins := e.Op == tree.Call && slices.Contains(comparisons, e.Func.Name) && !e.Args[0].Constant && !e.Args[1].Constant
	if !v.loose || joins || e.Find(func(part *tree.Expr) bool { return part.Query != nil }) {
		return v.sql
	}
	return call("coalesce", v.sql, "false")
}

// loosens reports whether an operation can give NULL for a value, or a value for NULL.
func loosens(e *tree.Expr, v value) bool {
	return v.loose || v.known != nil && v.known.null || e.Op == tree.Case || e.Op == tree.Coalesce || e.Op == tree.Extreme ||
		e.Op == tree.Test || e.Op == tree.Distinct || e.Op == tree.Any || e.Op == tree.Call && strings.HasPrefix(e.Func.Name, "concat")
}
