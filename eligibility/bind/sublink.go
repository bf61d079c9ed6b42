package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

func (b *binder) subLink(link *pg.SubLink, s *scope) *tree.Expr {
	r := b.subquery(link.Subselect.GetSelectStmt(), s)
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return b.exists(r.source, nil)
	case pg.SubLinkType_EXPR_SUBLINK:
		b.scalarNames[link] = r.fields[0].name
		// Policies wrap their helpers so, and a constant reaches the scan.
		if top, def := r.source.(*tree.Select), r.fields[0].expr.Column.Def; top.From == nil && top.Where == nil && def.Constant {
			return b.collated(def, def.Collation)
		}
		return b.scalar(&tree.Select{From: r.source}, r.fields[0].expr)
	case pg.SubLinkType_ARRAY_SUBLINK:
		gathered := b.aggregate("array_agg", &tree.Over{Order: r.order}, r.fields[0].expr)
		array := b.scalar(&tree.Select{From: r.source, Group: &tree.Group{}}, gathered)
		return b.node(tree.Expr{Op: tree.Coalesce, Type: array.Type, Args: []*tree.Expr{array, b.typed(array.Type.OID, "{}")}})
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		return b.quantified(link, r, s)
	default:
		eligibility.Unsupportedf("a row compared with a subquery")
		return nil
	}
}

func (b *binder) exists(source tree.Source, where *tree.Expr) *tree.Expr {
	return b.node(tree.Expr{Op: tree.Exists, Type: b.boolean(), Query: &tree.Select{From: source, Where: where}})
}

func (b *binder) scalar(block *tree.Select, e *tree.Expr) *tree.Expr {
	block.Out = []*tree.Column{b.define(e)}
	return b.node(tree.Expr{Op: tree.Scalar, Type: e.Type, Collation: e.Collation, Query: block})
}

func (b *binder) quantified(link *pg.SubLink, r relation, s *scope) *tree.Expr {
	name, all := names(link.OperName), link.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	if len(name) == 0 {
		name = equals
	}
	row := link.Testexpr.GetRowExpr()
	if array := gatheredBy(r); row == nil && array != nil && !all && slices.Equal(name, equals) {
		return b.anyOfArray(name, b.expr(link.Testexpr, s), array, false)
	}
	if row == nil {
		call := b.operator(name, b.expr(link.Testexpr, s), r.fields[0].expr)
		e := as(tree.Compare, call, call.Args[0])
		e.All, e.Query = all, &tree.Select{From: r.source, Out: []*tree.Column{b.define(call.Args[1])}}
		return e.Sealed()
	}
	var right []*tree.Expr
	for _, f := range r.fields {
		right = append(right, f.expr)
	}
	match := b.compareRows(name, b.rowItems(row, s), right)
	if match.Find(func(e *tree.Expr) bool { return e.Op == tree.Aggregate }) {
		eligibility.Unsupportedf("a row of aggregates compared with a subquery")
	}
	if all {
		return b.logic(tree.Not, b.someRow(r.source, b.logic(tree.Not, match)))
	}
	return b.someRow(r.source, match)
}

// gatheredBy returns the array of a subquery that is only a call of a helper, if its items can be printed as a list.
// A list reaches the scan.
func gatheredBy(r relation) *tree.Expr {
	top := r.source.(*tree.Select)
	join, _ := top.From.(*tree.Join)
	if join == nil || top.Where != nil || !r.fields[0].expr.Type.Is("int2", "int4", "int8", "uuid", "text") {
		return nil
	}
	left, _ := join.Left.(*tree.Select)
	scan, _ := join.Right.(*tree.FunctionScan)
	if left == nil || left.From != nil || left.Where != nil || left.Group != nil || left.Limit != nil || left.Offset != nil || join.On != nil ||
		scan == nil || len(scan.Call.Args) != 1 || scan.Call.Args[0].Op != tree.Once || r.fields[0].expr.Column.Def.Column != scan.Columns[0] {
		return nil
	}
	return scan.Call.Args[0]
}

// someRow is true if a row matches, else NULL if one might, else false.
func (b *binder) someRow(source tree.Source, match *tree.Expr) *tree.Expr {
	maybe := b.logic(tree.And, b.coerce(b.null(), b.boolean()), b.exists(source, b.test(match, "NULL")))
	return b.logic(tree.Or, b.exists(source, match), maybe)
}

// onlyIfTrue drops from a filter the search for rows that might match, which no hash join can do. To a
// filter, NULL and false are the same.
func (b *binder) onlyIfTrue(e *tree.Expr) *tree.Expr {
	if e == nil || e.Op != tree.And && e.Op != tree.Or {
		return e
	}
	var args []*tree.Expr
	for i, arg := range e.Args {
		if neverTrue := arg.Op == tree.And && arg.Args[0].Op == tree.Null; e.Op == tree.And || i == 0 || !neverTrue {
			args = append(args, b.onlyIfTrue(arg))
		}
	}
	return b.logic(e.Op, args...)
}
