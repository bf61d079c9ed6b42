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
	// Grouping knows which values are equal where DuckDB's INTERSECT and EXCEPT do not.
	if kind != "UNION" && !all && slices.ContainsFunc(slices.Concat(left.fields, right.fields), func(f field) bool {
		return f.expr.Type.Is("numeric", "interval", "jsonb", "bpchar")
	}) {
		return b.byGrouping(kind, left, right)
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

// byGrouping is INTERSECT or EXCEPT as a grouping of both arms, which notes the arms that each row came from.
func (b *binder) byGrouping(kind string, left, right relation) relation {
	left.fields = append(slices.Clone(left.fields), field{expr: b.typed(pgtype.BoolOID, "true")})
	right.fields = append(slices.Clone(right.fields), field{expr: b.typed(pgtype.BoolOID, "false")})
	r := b.setOperation("UNION", true, left, right)
	fromLeft := r.fields[len(r.fields)-1].expr
	r.fields = r.fields[:len(r.fields)-1]
	block := b.distinct(&r)
	keep := b.output(block, b.aggregate("bool_and", &tree.Over{}, fromLeft))
	if kind == "INTERSECT" {
		keep = b.logic(tree.And, b.logic(tree.Not, keep), b.output(block, b.aggregate("bool_or", &tree.Over{}, fromLeft)))
	}
	r.source = &tree.Select{From: block, Where: keep, Pass: true}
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
