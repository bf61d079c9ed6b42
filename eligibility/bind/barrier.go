package bind

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// leakproof reports whether the top of an expression is printed so that no value can make it fail or ask.
func leakproof(e *tree.Expr) bool {
	switch e.Op {
	case tree.Ref, tree.And, tree.Or, tree.Not, tree.Case, tree.Coalesce, tree.Exists, tree.Scalar:
		return true
	case tree.Test:
		return e.Args[0].Type.Kind != "c"
	case tree.Cast:
		from, to := e.Args[0].Type, e.Type
		return e.Mods == nil && e.Element == nil &&
			(from == to || from.Is("varchar") && to.Is("text") || from.Is("int2", "int4", "int8") && to.Is("int8", "numeric"))
	case tree.Call, tree.In, tree.Distinct:
		return compares(e, e.Args...)
	case tree.Any:
		among := e.Func.Name == "=" && !e.All || e.Func.Name == "<>" && e.All
		return among && e.Args[1].Constant && compares(e, e.Args[0], &tree.Expr{Type: e.Element, Constant: true})
	case tree.Compare:
		return compares(e, e.Args[0], e.Query.Out[0].Def)
	default:
		return false
	}
}

// compares reports whether an operator is a comparison that DuckDB makes of these operands as they are.
func compares(e *tree.Expr, operands ...*tree.Expr) bool {
	all := func(names ...string) bool {
		return !slices.ContainsFunc(operands, func(o *tree.Expr) bool { return !o.Type.Is(names...) })
	}
	switch {
	case !e.Func.Builtin || !e.Func.Operator || !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, e.Func.Name):
		return false
	case all("text", "varchar", "name"), all("bpchar"):
		return e.Func.Name == "=" || e.Func.Name == "<>" || e.Input != nil && e.Input.Bytewise
	}
	return all("int2", "int4", "int8") || all("numeric") || all("float4", "float8") || all("bool") || all("uuid") || all("time") ||
		all("date", "timestamp") || all("timestamptz") || operands[0].Type.IsEnum() ||
		// A time zone is applied to the constant alone.
		all("date", "timestamp", "timestamptz") && !slices.ContainsFunc(operands, func(o *tree.Expr) bool { return !o.Constant && !o.Type.Is("timestamptz") })
}

// plain reports whether all of an expression is leakproof, and it has no subquery.
func plain(e *tree.Expr) bool {
	return e.Constant || leakproof(e) && e.Query == nil && !slices.ContainsFunc(e.Args, func(arg *tree.Expr) bool { return !plain(arg) })
}

// sink repeats the plain parts of a WHERE beneath the barriers that would keep them from the scans.
func (b *binder) sink(from tree.Source, where *tree.Expr) {
	switch {
	case where == nil || where.Constant || b.hidden == 0 && b.secured == nil:
	case where.Op == tree.And:
		for _, part := range where.Args {
			b.sink(from, part)
		}
	default:
		b.sinkInto(from, where)
	}
}

func (b *binder) sinkInto(from tree.Source, condition *tree.Expr) bool {
	if !plain(condition) {
		return false
	}
	switch s := from.(type) {
	case *tree.Join:
		return (s.Kind == "INNER" || s.Kind == "LEFT") && b.sinkInto(s.Left, condition) ||
			(s.Kind == "INNER" || s.Kind == "RIGHT") && b.sinkInto(s.Right, condition)
	case *tree.Select:
		if s.Group != nil || s.Limit != nil || s.Offset != nil || slices.ContainsFunc(s.Out, func(c *tree.Column) bool { return c.Def.Find(isWindow) }) {
			return false
		}
		// It follows only renames and casts, so that it stays small.
		own, foreign := false, false
		inner := condition.Replace(func(e *tree.Expr) *tree.Expr {
			if e.Op == tree.Ref && slices.Contains(s.Out, e.Column) && e.Column.Def.Size <= 2 && !e.Column.Def.Constant {
				own = true
				return e.Column.Def
			}
			foreign = foreign || e.Op == tree.Ref
			return nil
		})
		switch {
		case !s.Pass && (!own || foreign):
			return false
		case b.sinkInto(s.From, inner):
			return true
		case !s.Sealed || !plain(inner):
			return false
		case s.Where != nil:
			inner = b.logic(tree.And, s.Where, inner)
		}
		s.Where = inner
		return true
	}
	return false
}

// exposure looks for a condition that could fail or ask, and that DuckDB could test before a table's policies. All
// else is computed from the rows that conditions let through.
type exposure struct{ risky, raw map[*tree.Column]bool }

// raiseBarriers puts a barrier over each table's policies if the query needs one. It costs the scan its parallelism.
func (b *binder) raiseBarriers(root *tree.Select) {
	if b.secured == nil {
		return
	}
	x := exposure{map[*tree.Column]bool{}, map[*tree.Column]bool{}}
	exposed := slices.ContainsFunc(tree.Conditions(root), x.leaks)
	for _, block := range b.secured {
		block.Barrier = exposed
	}
}

func (x exposure) leaks(e *tree.Expr) bool {
	switch {
	case e.Constant || isReduction(e):
		return false
	case e.Op == tree.Ref:
		return follow(x.risky, e.Column, x.leaks)
	case !leakproof(e):
		return x.readsRows(e)
	case e.Query != nil && e.Op != tree.Exists && x.leaks(e.Query.Out[0].Def):
		return true
	}
	return slices.ContainsFunc(e.Args, x.leaks)
}

// readsRows reports whether an expression reads anything but the results of aggregates and windows.
func (x exposure) readsRows(e *tree.Expr) bool {
	switch {
	case isReduction(e):
		return false
	case e.Op == tree.Ref:
		return e.Column.Def == nil && e.Column.Inputs == nil || follow(x.raw, e.Column, x.readsRows)
	case e.Op == tree.Scalar:
		return x.readsRows(e.Query.Out[0].Def)
	}
	return e.Query != nil || slices.ContainsFunc(e.Args, x.readsRows)
}

func isReduction(e *tree.Expr) bool {
	return e.Op == tree.Aggregate || e.Op == tree.Pick || e.Op == tree.Grouping
}

// follow reports whether a test holds for any expression that a column stands for. A recursive CTE leads back to
// itself, and is taken to pass.
func follow(known map[*tree.Column]bool, c *tree.Column, test func(*tree.Expr) bool) bool {
	if _, ok := known[c]; !ok {
		known[c] = true
		known[c] = c.Def != nil && test(c.Def) || slices.ContainsFunc(c.Inputs, func(input *tree.Column) bool { return test(input.Ref()) })
	}
	return known[c]
}
