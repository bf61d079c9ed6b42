package ducksql

import (
	"slices"
	"strconv"

	"accelproxy/eligibility/tree"
)

// subscriptsOf lists the uses of a sorted array_agg, if each only takes an item at a fixed place, as in
// (array_agg(x ORDER BY at))[1].
func (p *printer) subscriptsOf(c *tree.Column) (subscripts []*tree.Expr) {
	e := c.Def
	if e.Op != tree.Aggregate || !e.Func.Builtin || e.Func.Name != "array_agg" || e.Over.Window != nil || e.Over.Distinct ||
		!slices.ContainsFunc(e.Over.Order, func(key tree.Sort) bool { return !key.Expr.Constant }) ||
		e.Args[0].Type.OID != e.Type.Element || e.Args[0].Type.IsPseudo() {
		return nil
	}
	reads, uses := func(part *tree.Expr) bool { return part.Op == tree.Ref && part.Column == c }, 0
	tree.FindIn(p.root, func(part *tree.Expr) bool {
		if reads(part) {
			uses++
		} else if part.Op == tree.Subscript && part.Text == "[?]" && reads(part.Args[0]) && placeOf(part) > 0 {
			subscripts = append(subscripts, part)
		}
		return false
	})
	if uses != len(subscripts) {
		return nil
	}
	return subscripts
}

// placeOf is zero unless the subscript is a number.
func placeOf(subscript *tree.Expr) (place int) {
	if index := subscript.Args[1]; index.Op == tree.Literal {
		place, _ = strconv.Atoi(index.Text)
	}
	return place
}

// exportItems exports those items in place of the array, which is never built.
func (p *printer) exportItems(aggregate *tree.Expr, subscripts []*tree.Expr) (items []string) {
	defer p.enter()()
	g := p.gather(aggregate)
	v, key := g.args[0].single(), p.sortKey(aggregate.Over.Order)
	for _, subscript := range subscripts {
		sql := g.of("arg_min_null", v.sql, key)
		if place := placeOf(subscript); place > 1 {
			sql = call("list_extract", call("list_sort", g.of("list", call("row", key, v.sql))), strconv.Itoa(place)) + "[2]"
		}
		item := &tree.Column{Type: subscript.Type}
		p.items[subscript], items = item, append(items, p.exportAs(p.name("k"), item, v.with(sql))...)
	}
	return items
}
