package trinosql

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// plain reports a block that treats each row by itself.
func plain(b *tree.Select) bool {
	return b.Group == nil && b.Limit == nil && b.Offset == nil && !slices.ContainsFunc(b.Out, func(c *tree.Column) bool {
		return c.Used && c.Def.Find(func(e *tree.Expr) bool { return e.Op == tree.Aggregate })
	})
}

// filtering finds the first block of a subquery that does more than compute columns, and the one above it.
func filtering(b *tree.Select) (above, block *tree.Select) {
	for plain(b) && b.Where == nil {
		below, ok := b.From.(*tree.Select)
		if !ok {
			break
		}
		above, b = b, below
	}
	return above, b
}

// total reports an aggregation of all rows, which gives exactly one.
func total(b *tree.Select) bool {
	return b.Group != nil && len(b.Group.Keys) == 0 && b.Group.Sets == nil
}

// enter begins a subquery, in which one block's WHERE may read the outer row. It returns what ends it.
func (p *printer) enter(correlated *tree.Select) (leave func()) {
	outer := p.correlated
	p.depth, p.correlated = p.depth+1, correlated
	return func() { p.depth, p.correlated = p.depth-1, outer }
}

// subquery allows the correlations that Trino turns into joins: EXISTS over a filter, and a total over one.
func (p *printer) subquery(e *tree.Expr) value {
	require(p.clause.subqueries)
	var left value
	if e.Op == tree.Compare {
		require(e.Func.Builtin)
		left = p.expr(e.Args[0])
	}
	_, correlated := filtering(e.Query)
	single := total(correlated)
	if e.Op == tree.Compare || e.Op == tree.Exists && !plain(correlated) || e.Op == tree.Scalar && !single {
		correlated = nil
	}
	defer p.enter(correlated)()
	rows := p.rows(e.Query)
	if e.Op == tree.Exists {
		return value{sql: "(EXISTS (" + selectList(nil) + rows + "))"}
	}
	var result value
	if def := e.Query.Out[0].Def; e.Query.Group != nil {
		require(total(e.Query))
		result = p.aggregate(def)
	} else {
		result = p.within(clause{}, def)
	}
	if e.Op == tree.Compare {
		keys := p.comparable(e, []value{left, result})
		return value{sql: infix(keys[0], membership(e), "(SELECT "+keys[1]+rows+")")}
	}
	if require(result.beside == ""); !single {
		p.fallible()
	}
	return result.with("(SELECT " + result.sql + rows + ")")
}
