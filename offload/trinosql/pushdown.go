package trinosql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
)

// mostPulled bounds the size of a column that takes the place of each reference to it.
const mostPulled = 64

// pullUp merges into a block one beneath it that Trino cannot run, if that only computes columns and filters. The
// conditions and the aggregates above can then pass it.
func (s *splitter) pullUp(b *tree.Select) bool {
	items, conditions := flatten(b.From)
	at := slices.IndexFunc(items, func(item tree.Source) bool {
		below, ok := item.(*tree.Select)
		p := s.newPrinter()
		return ok && transparent(below) && !p.attempt(func() { p.from(below) })
	})
	if at < 0 || b.Pass || b.Group != nil && b.Group.Sets != nil {
		return false
	}
	below := items[at].(*tree.Select)
	items[at] = below.From
	b.From, b.Where = crossJoin(items), tree.Conjunction(slices.Concat(tree.Conjuncts(below.Where), conditions, tree.Conjuncts(b.Where)))
	var substitute func(tree.Source)
	substitute = func(in tree.Source) {
		for _, slot := range tree.Places(in) {
			*slot = (*slot).Replace(func(e *tree.Expr) *tree.Expr {
				if e.Query != nil {
					substitute(e.Query)
				}
				if e.Op == tree.Ref && slices.Contains(below.Out, e.Column) {
					return e.Column.Def
				}
				return nil
			})
		}
	}
	substitute(b)
	return true
}

func transparent(b *tree.Select) bool {
	return plain(b) && b.From != nil && b.With == nil && !b.Pass && !b.Sealed && !slices.ContainsFunc(b.Out, func(c *tree.Column) bool {
		size := 0
		return c.Used && (c.Def.Constant || c.Def.Find(func(e *tree.Expr) bool {
			size++
			return e.Query != nil || size > mostPulled
		}))
	})
}

// hoist has Trino run the subqueries of an expression that depend on one component's rows, which DuckDB could do only
// with all the rows of their tables.
func (j *join) hoist(slot **tree.Expr) {
	if !(*slot).Find(func(e *tree.Expr) bool { return e.Query != nil }) {
		return
	}
	*slot = (*slot).Replace(func(e *tree.Expr) *tree.Expr {
		if e.Query == nil || len(j.reads(e)) != 1 {
			return nil
		}
		c, column := j.reads(e)[0], j.newColumn(e.Type, e.Collation)
		if j.p.attempt(func() { c.nest(append(j.p.export(column, j.p.expr(e)), "*"), "") }) {
			c.columns = append(slices.Clip(c.columns), column)
			return column.Ref()
		}
		j.hoistTotal(c, e)
		return nil
	})
}

// hoistTotal ships a subquery's aggregates beside each row, and leaves DuckDB what is computed from them, such as an average.
func (j *join) hoistTotal(c *component, e *tree.Expr) {
	above, b := filtering(e.Query)
	var sql string
	if above == nil || !total(b) || !j.p.attempt(func() { defer j.p.enter(b)(); sql = j.p.block(b) }) {
		return
	}
	for _, column := range b.Out {
		if v, ok := j.p.values[column]; ok {
			v.depth = 0
			j.p.values[column] = v
		}
	}
	c.nest([]string{"*"}, "")
	c.from[0], c.columns, above.From = c.from[0]+" CROSS JOIN LATERAL ("+sql+")", slices.Concat(c.columns, b.Out), &tree.Select{}
}

// limit has Trino drop the rows that cannot be among a block's first, going by the leading keys that it can order.
func (j *join) limit(b *tree.Select) {
	if b.Limit == nil || len(j.components) != 1 || j.rest != nil || j.residual != nil || !plain(&tree.Select{Out: b.Out}) {
		return
	}
	for keys := len(b.Order); keys >= min(len(b.Order), 1); keys-- {
		if j.p.attempt(func() {
			limit, order := j.p.count(b.Limit), j.p.orderBy(b.Order[:keys])
			format := " LIMIT %d"
			if require(limit >= 0); keys < len(b.Order) {
				require(order != "" && limit > 0)
				format = " FETCH FIRST %d ROWS WITH TIES"
			}
			j.components[0].tail = order + fmt.Sprintf(format, limit+max(j.p.count(b.Offset), 0))
		}) {
			return
		}
	}
}
