package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

func (b *binder) operatorExpr(e *pg.A_Expr, s *scope) *tree.Expr {
	name := names(e.Name)
	if e.Lexpr == nil {
		return b.operator(name, b.expr(e.Rexpr, s))
	}
	if row := e.Lexpr.GetRowExpr(); row != nil {
		return b.rowPredicate(e, b.rowItems(row, s), s)
	}
	left := b.expr(e.Lexpr, s)
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.anyOfArray(name, left, b.expr(e.Rexpr, s), e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL)
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return b.distinctFrom(left, b.expr(e.Rexpr, s))
	case pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return b.logic(tree.Not, b.distinctFrom(left, b.expr(e.Rexpr, s)))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		same := b.operator(name, left, b.expr(e.Rexpr, s))
		first := same.Args[0]
		return b.node(tree.Expr{Op: tree.Case, Type: first.Type, Args: []*tree.Expr{same, b.coerce(b.null(), first.Type), first}})
	case pg.A_Expr_Kind_AEXPR_IN:
		return b.inList(name, left, b.exprs(e.Rexpr.GetList().Items, s), s)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN,
		pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return b.between(e.Kind, left, b.exprs(e.Rexpr.GetList().Items, s))
	default:
		return b.operator(name, left, b.expr(e.Rexpr, s))
	}
}

// as re-labels a resolved operator.
func as(op tree.Op, call *tree.Expr, args ...*tree.Expr) *tree.Expr {
	e := *call
	e.Op, e.Args = op, args
	return e.Sealed()
}

func (b *binder) distinctFrom(left, right *tree.Expr) *tree.Expr {
	if right.Op == tree.Null && left.Op == tree.Row && left.All {
		return b.test(left.Args[len(left.Names)], "NOT_NULL")
	}
	if right.Op == tree.Null {
		return b.test(b.known(left), "NOT_NULL")
	}
	same := b.operator(equals, left, right)
	return as(tree.Distinct, same, same.Args...)
}

func (b *binder) between(kind pg.A_Expr_Kind, e *tree.Expr, bounds []*tree.Expr) *tree.Expr {
	low, high, inner, outer := ">=", "<=", tree.And, tree.Or
	if kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		low, high, inner, outer = "<", ">", tree.Or, tree.And
	}
	within := func(from, to *tree.Expr) *tree.Expr {
		return b.logic(inner, b.operator([]string{low}, e, from), b.operator([]string{high}, e, to))
	}
	if kind == pg.A_Expr_Kind_AEXPR_BETWEEN || kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN {
		return within(bounds[0], bounds[1])
	}
	return b.logic(outer, within(bounds[0], bounds[1]), within(bounds[1], bounds[0]))
}

// inList compares with the items that read none of this level's columns under one common type, and with
// the rest one by one, as PostgreSQL does.
func (b *binder) inList(name []string, left *tree.Expr, items []*tree.Expr, s *scope) *tree.Expr {
	negated := name[0] == "<>"
	readsRow := func(item *tree.Expr) bool {
		return item.Find(func(e *tree.Expr) bool { return e.Op == tree.Ref && s.own[e.Column] })
	}
	var tests []*tree.Expr
	fixed := slices.DeleteFunc(slices.Clone(items), readsRow)
	if common := b.commonOf(append([]*tree.Type{left.Type}, typesOf(fixed)...)); len(fixed) > 1 && common != nil && common.Array != 0 {
		fixed = b.coerceAll(fixed, common)
		same := b.operator(equals, left, fixed[0])
		test := b.node(tree.Expr{
			Op: tree.In, Type: same.Type, Func: same.Func, Args: append(same.Args[:1:1], b.coerceAll(fixed, same.Args[1].Type)...),
		})
		if negated {
			test = b.logic(tree.Not, test)
		}
		tests, items = append(tests, test), slices.DeleteFunc(items, func(e *tree.Expr) bool { return !readsRow(e) })
	}
	for _, item := range items {
		tests = append(tests, b.operator(name, left, item))
	}
	if negated {
		return b.logic(tree.And, tests...)
	}
	return b.logic(tree.Or, tests...)
}

func (b *binder) anyOfArray(name []string, left, array *tree.Expr, all bool) *tree.Expr {
	element := b.null()
	if !array.Type.Is("unknown") {
		element = b.node(tree.Expr{Op: tree.Null, Type: b.element(array.Type), Collation: array.Collation, Explicit: array.Explicit})
	}
	call := b.operator(name, left, element)
	e := as(tree.Any, call, call.Args[0], b.coerce(array, b.arrayOf(call.Args[1].Type)))
	e.All, e.Element = all, call.Args[1].Type
	return e
}

func (b *binder) rowPredicate(e *pg.A_Expr, left []*tree.Expr, s *scope) *tree.Expr {
	name := names(e.Name)
	row := func(n *pg.Node) []*tree.Expr {
		if n.GetRowExpr() == nil {
			eligibility.Unsupportedf("this comparison of rows")
		}
		return b.rowItems(n.GetRowExpr(), s)
	}
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP:
		return b.compareRows(name, left, row(e.Rexpr))
	case pg.A_Expr_Kind_AEXPR_IN:
		var tests []*tree.Expr
		for _, item := range e.Rexpr.GetList().Items {
			tests = append(tests, b.compareRows(name, left, row(item)))
		}
		if name[0] == "<>" {
			return b.logic(tree.And, tests...)
		}
		return b.logic(tree.Or, tests...)
	default:
		eligibility.Unsupportedf("this comparison of rows")
		return nil
	}
}

func (b *binder) compareRows(name []string, left, right []*tree.Expr) *tree.Expr {
	first := b.operator(name, left[0], right[0])
	if len(left) == 1 {
		return first
	}
	rest := b.compareRows(name, left[1:], right[1:])
	switch op := name[len(name)-1]; op {
	case "=":
		return b.logic(tree.And, first, rest)
	case "<>":
		return b.logic(tree.Or, first, rest)
	case "<", "<=", ">", ">=":
		// A NULL pair ends the comparison, whatever follows it.
		same := b.operator(equals, left[0], right[0])
		return b.node(tree.Expr{Op: tree.Case, Type: b.boolean(), Args: []*tree.Expr{same, rest, first}})
	default:
		eligibility.Unsupportedf("rows compared by %s", op)
		return nil
	}
}
