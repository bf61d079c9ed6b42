package stored

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/ducksql"
)

// slow are the functions that take DuckDB far longer than reading a column does.
var slow = strings.Fields("~ !~ ~* !~* ~~* !~~* regexp_like regexp_replace regexp_substr string_to_array format lower upper translate md5 to_char timezone")

// isCostly reports an expression that is worth storing whole. A comparison is not: its other side tends to vary.
func (r *Rewriter) isCostly(e *tree.Expr) bool {
	switch {
	case e.Constant:
		return false
	case e.Op == tree.Case, e.Op == tree.Coalesce:
		return slices.ContainsFunc(e.Args, r.isCostly)
	case e.Op == tree.Cast:
		return e.Args[0].Type.Category == "S" && e.Type.Category != "S" || e.Args[0].Type.Is("jsonb", "json") || r.shiftsZone(e) || r.isCostly(e.Args[0])
	case e.Op != tree.Call, slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, e.Func.Name):
		return false
	case e.Func.Name == "~~", e.Func.Name == "!~~":
		pattern := e.Args[1]
		return pattern.Op != tree.Literal || strings.HasPrefix(pattern.Text, "%")
	}
	// Each of these is held as text, and parsed for every use.
	parsed := func(arg *tree.Expr) bool {
		return !arg.Constant && (arg.Type.Is("jsonb", "json") || slices.Contains([]string{"A", "R", "I"}, arg.Type.Category))
	}
	return ducksql.IsAsked(e) || slices.Contains(slow, e.Func.Name) || slices.ContainsFunc(e.Args, parsed) || !e.Func.Operator && r.shiftsZone(e)
}

func (r *Rewriter) shiftsZone(e *tree.Expr) bool {
	return slices.ContainsFunc(e.Args, func(arg *tree.Expr) bool { return !arg.Constant && arg.Type.Is("timestamptz") }) && !r.speller.InUTC()
}

// infallible are the operations that no row's value can make fail, or grow.
var infallible = strings.Fields("-> ->> #> #>> ? ?| ?& @> <@ && lower upper md5")

// mayWish keeps a role from having its expression tried on rows that it may not read: how that went would show in
// the speed of its later queries.
func mayWish(t *tree.Table, of *tree.Expr) bool {
	return !t.Privileged && !t.Relation.PoliciesApply || !of.Find(func(e *tree.Expr) bool {
		return !e.Constant && e.Op != tree.Ref && (e.Op != tree.Call || !e.Func.Builtin || !slices.Contains(infallible, e.Func.Name))
	})
}
