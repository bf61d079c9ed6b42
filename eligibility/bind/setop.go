package bind

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility/tree"
)

var setKinds = map[pg.SetOperation]string{
	pg.SetOperation_SETOP_UNION: "UNION", pg.SetOperation_SETOP_INTERSECT: "INTERSECT", pg.SetOperation_SETOP_EXCEPT: "EXCEPT",
}

func (b *binder) setOperation(kind string, all bool, left, right relation) relation {
	if kind != "UNION" && slices.ContainsFunc(slices.Concat(left.fields, right.fields), func(f field) bool { return !printsAlike(f.expr.Type) }) {
		return b.byGrouping(kind, all, left, right)
	}
	op := &tree.SetOp{Kind: kind, All: all || kind == "UNION", Arms: []*tree.Select{{From: left.source}, {From: right.source}}}
	r := relation{source: op}
	for i, f := range left.fields {
		both := b.unify([]*tree.Expr{f.expr, right.fields[i].expr})
		collation, _ := commonCollation(both)
		c := b.column(both[0].Type, collation)
		for side, arm := range op.Arms {
			input := b.define(both[side])
			arm.Out, c.Inputs = append(arm.Out, input), append(c.Inputs, input)
		}
		op.Columns, r.fields = append(op.Columns, c), append(r.fields, field{f.name, c.Ref()})
	}
	if kind == "UNION" && !all {
		b.distinct(&r)
	}
	return r
}

// printsAlike reports a type whose equal values cannot be told apart, as 0 and -0 or 1.0 and 1.00 can.
func printsAlike(t *tree.Type) bool {
	return t.IsEnum() || t.Is("unknown", "bool", "int2", "int4", "int8", "text", "varchar", "name", "uuid", "date", "time", "timestamp", "timestamptz")
}

// byGrouping is INTERSECT or EXCEPT as a grouping of both arms, which counts each arm's rows. The left arm's value
// stands for a group, and an outer filter sees no other.
func (b *binder) byGrouping(kind string, all bool, left, right relation) relation {
	left.fields = append(slices.Clone(left.fields), field{expr: b.typed(pgtype.BoolOID, "true")})
	right.fields = append(slices.Clone(right.fields), field{expr: b.typed(pgtype.BoolOID, "false")})
	r := b.setOperation("UNION", true, left, right)
	fromLeft := r.fields[len(r.fields)-1].expr
	r.fields = r.fields[:len(r.fields)-1]
	inputs := slices.Clone(r.fields)
	block := b.distinct(&r)
	for i, f := range inputs {
		if t := f.expr.Type; !printsAlike(t) {
			own := b.node(tree.Expr{Op: tree.Case, Type: t, Args: []*tree.Expr{fromLeft, f.expr, b.coerce(b.null(), t)}})
			r.fields[i].expr = b.output(block, b.node(tree.Expr{Op: tree.Pick, Type: t, Args: []*tree.Expr{own}}))
		}
	}
	inLeft := b.output(block, b.aggregate("count", &tree.Over{Filter: fromLeft}))
	inRight := b.output(block, b.aggregate("count", &tree.Over{Filter: b.logic(tree.Not, fromLeft)}))
	copies := b.node(tree.Expr{Op: tree.Extreme, Type: inLeft.Type, Args: []*tree.Expr{inLeft, inRight}, Text: "LEAST"})
	keep := b.operator([]string{"pg_catalog", ">"}, copies, b.integer(0))
	if kind == "EXCEPT" {
		copies = b.operator([]string{"pg_catalog", "-"}, inLeft, inRight)
		keep = b.operator([]string{"pg_catalog", "="}, inRight, b.integer(0))
	}
	if all {
		series, _ := b.functionScan(b.function([]string{"pg_catalog", "generate_series"}, []*tree.Expr{b.integer(1), copies}, nil), "")
		r.source = &tree.Join{Kind: "INNER", Left: block, Right: series, Lateral: true}
	} else {
		r.source = &tree.Select{From: block, Where: keep, Pass: true}
	}
	return r
}

func (b *binder) values(rows []*pg.Node, s *scope) relation {
	list := &tree.Values{}
	for _, row := range rows {
		list.Rows = append(list.Rows, b.exprs(row.GetList().Items, s))
	}
	r := relation{source: list}
	for i := range list.Rows[0] {
		cells := make([]*tree.Expr, len(list.Rows))
		for j, row := range list.Rows {
			cells[j] = row[i]
		}
		for j, cell := range b.unify(cells) {
			list.Rows[j][i], cells[j] = cell, cell
		}
		collation, _ := commonCollation(cells)
		c := b.column(cells[0].Type, collation)
		list.Columns, r.fields = append(list.Columns, c), append(r.fields, field{fmt.Sprintf("column%d", i+1), c.Ref()})
	}
	return r
}
