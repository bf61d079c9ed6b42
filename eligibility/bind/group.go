package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

func isAggregate(e *tree.Expr) bool {
	return e.Op == tree.Grouping || e.Op == tree.Aggregate && e.Over.Window == nil
}

// group moves the keys and the aggregates into a block of their own.
func (b *binder) group(stmt *pg.SelectStmt, l *level, s *scope) {
	block := &tree.Select{From: l.source, Where: l.filter, Group: &tree.Group{}}
	sets := b.groupingSets(stmt, func(n *pg.Node) int {
		key := b.output(block, b.targetOrExpr(n, l.fields, s, true))
		return slices.Index(block.Out, key.Column)
	})
	keys := slices.Clone(block.Out)
	block.Group.Keys = keys
	if len(sets) > 1 {
		block.Group.Sets = sets
		if slices.ContainsFunc(keys, func(c *tree.Column) bool { return c.Def.Constant }) {
			eligibility.Unsupportedf("a constant in a grouping set")
		}
	}
	asKey := func(e *tree.Expr) *tree.Expr {
		if at := slices.IndexFunc(keys, func(c *tree.Column) bool { return c.Def.Equal(e) }); at >= 0 {
			return standIn(keys[at], e)
		}
		return nil
	}
	// Within a subquery, only a column can stand for a key.
	var inSubquery func(e *tree.Expr) *tree.Expr
	inSubquery = func(e *tree.Expr) *tree.Expr {
		if e.Query != nil {
			for _, slot := range tree.Places(e.Query) {
				*slot = (*slot).Replace(inSubquery)
			}
		}
		if e.Op != tree.Ref {
			return nil
		}
		if key := asKey(e); key != nil || !s.own[e.Column] {
			return key
		}
		if len(sets) > 1 {
			eligibility.Unsupportedf("a column outside the grouping sets")
		}
		// PostgreSQL accepted it, so it depends on the keys alone.
		return b.output(block, b.node(tree.Expr{Op: tree.Pick, Type: e.Type, Args: []*tree.Expr{e}}))
	}
	l.replace(func(e *tree.Expr) *tree.Expr {
		switch key := asKey(e); {
		case key != nil:
			return key
		case len(sets) > 1 && isInlined(e) && e.Find(func(part *tree.Expr) bool { return part.Op != tree.Ref && asKey(part) != nil }):
			// PostgreSQL would not take a part of the function's body for the key.
			eligibility.Unsupportedf("function %s beside a key of a grouping set", e.Text)
		case len(sets) > 1 && e.Op == tree.Case && slices.ContainsFunc(e.Args, func(arg *tree.Expr) bool {
			return arg.Op == tree.Call && arg.Type.Is("bool") && asKey(arg) != nil
		}):
			// Nor the comparison that NULLIF, CASE x WHEN or a pair of rows only implies.
			eligibility.Unsupportedf("CASE or NULLIF over a comparison that is a key of a grouping set")
		case e.Op == tree.Grouping:
			return b.output(block, e.Replace(asKey))
		case isAggregate(e):
			return b.output(block, e)
		}
		return inSubquery(e)
	})
	l.source, l.filter, l.having = block, l.having, nil
}

// groupingSets expands GROUP BY into sets of key numbers.
func (*binder) groupingSets(stmt *pg.SelectStmt, key func(*pg.Node) int) [][]int {
	sets := [][]int{{}}
	for _, node := range stmt.GroupClause {
		var product [][]int
		alternatives := expandSet(node, key)
		for _, left := range sets {
			for _, right := range alternatives {
				set := slices.Compact(slices.Sorted(slices.Values(slices.Concat(left, right))))
				product = append(product, set)
			}
		}
		sets = product
	}
	if stmt.GroupDistinct {
		slices.SortFunc(sets, slices.Compare)
		sets = slices.CompactFunc(sets, slices.Equal)
	}
	return sets
}

func expandSet(node *pg.Node, key func(*pg.Node) int) [][]int {
	if row := node.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		var set []int
		for _, n := range row.Args {
			set = append(set, expandSet(n, key)[0]...)
		}
		return [][]int{set}
	}
	grouping := node.GetGroupingSet()
	if grouping == nil {
		return [][]int{{key(node)}}
	}
	sets := [][]int{{}}
	for _, n := range grouping.Content {
		inner := expandSet(n, key)
		switch grouping.Kind {
		case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = append(sets, slices.Concat(sets[len(sets)-1], inner[0]))
		case pg.GroupingSetKind_GROUPING_SET_CUBE:
			for _, set := range sets {
				sets = append(sets, slices.Concat(set, inner[0]))
			}
		default:
			sets = append(sets, inner...)
		}
	}
	if grouping.Kind == pg.GroupingSetKind_GROUPING_SET_SETS {
		return sets[1:]
	}
	return sets
}

// distinct groups by every field.
func (b *binder) distinct(r *relation) *tree.Select {
	block := &tree.Select{From: r.source}
	for i, f := range r.fields {
		r.fields[i].expr = b.output(block, b.known(f.expr))
	}
	if len(block.Out) == 0 {
		eligibility.Unsupportedf("DISTINCT over no columns")
	}
	block.Group = &tree.Group{Keys: slices.Clone(block.Out)}
	for i, key := range r.order {
		at := slices.IndexFunc(block.Out, func(c *tree.Column) bool { return c.Def.Equal(key.Expr) })
		if at < 0 {
			eligibility.Unsupportedf("this ORDER BY with DISTINCT")
		}
		r.order[i].Expr = block.Out[at].Ref()
	}
	r.source = block
	return block
}
