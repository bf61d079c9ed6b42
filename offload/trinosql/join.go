package trinosql

import (
	"maps"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// join is an inner join of some FROM items, as far as it is shared out.
type join struct {
	*splitter
	// p has the values of the components' columns.
	p          *printer
	components []*component
	// rest are the items, and residual the conditions, that DuckDB keeps.
	rest     []tree.Source
	residual []*tree.Expr
}

// component is items that conditions connect in Trino. It becomes a fragment.
type component struct {
	p           *printer
	from, where []string
	columns     []*tree.Column
	// tail sorts and cuts the rows.
	tail     string
	fragment *tree.Fragment
}

// flatten lists the items and the conditions of inner joins.
func flatten(from tree.Source) (items []tree.Source, conditions []*tree.Expr) {
	j, ok := from.(*tree.Join)
	if !ok || j.Kind != "INNER" || j.Lateral {
		return []tree.Source{from}, nil
	}
	left, first := flatten(j.Left)
	right, second := flatten(j.Right)
	return slices.Concat(left, right), slices.Concat(first, second, tree.Conjuncts(j.On))
}

func crossJoin(items []tree.Source) tree.Source {
	joined := items[0]
	for _, item := range items[1:] {
		joined = &tree.Join{Kind: "INNER", Left: joined, Right: item}
	}
	return joined
}

func (s *splitter) join(from tree.Source, where []*tree.Expr) *join {
	items, conditions := flatten(from)
	j := &join{splitter: s, p: s.newPrinter()}
	for _, item := range items {
		var sql string
		if p := s.newPrinter(); p.attempt(func() { sql = p.from(item) }) {
			maps.Copy(j.p.values, p.values)
			j.components = append(j.components, &component{p: j.p, from: []string{sql}, columns: tree.Columns(item)})
		} else {
			j.rest = append(j.rest, item)
		}
	}
	for _, condition := range slices.Concat(conditions, where) {
		var sql string
		if j.components != nil && j.p.attempt(func() { sql = j.p.expr(condition).sql }) {
			c := j.merge(j.reads(condition))
			c.where = append(c.where, sql)
		} else {
			j.residual = append(j.residual, condition)
		}
	}
	for i, item := range j.rest {
		j.rest[i], j.residual = s.inside(item, j.residual)
	}
	return j
}

// find reports whether match holds for any part of an expression, subqueries included.
func find(e *tree.Expr, match func(*tree.Expr) bool) bool {
	return e.Find(func(part *tree.Expr) bool { return match(part) || part.Query != nil && tree.FindIn(part.Query, match) })
}

// reads lists the components that an expression reads a column of.
func (j *join) reads(e *tree.Expr) []*component {
	return slices.DeleteFunc(slices.Clone(j.components), func(c *component) bool {
		return !find(e, func(part *tree.Expr) bool { return part.Op == tree.Ref && slices.Contains(c.columns, part.Column) })
	})
}

// merge makes one of some components. For none, any will do.
func (j *join) merge(parts []*component) *component {
	if len(parts) == 0 {
		return j.components[0]
	}
	c := parts[0]
	for _, other := range parts[1:] {
		c.from, c.where, c.columns = slices.Concat(c.from, other.from), slices.Concat(c.where, other.where), slices.Concat(c.columns, other.columns)
	}
	j.components = slices.DeleteFunc(slices.Clone(j.components), func(other *component) bool { return slices.Contains(parts[1:], other) })
	return c
}

// source puts the fragments first, since DuckDB's items may read their columns.
func (j *join) source() tree.Source {
	var items []tree.Source
	for _, c := range j.components {
		c.fragment = &tree.Fragment{}
		items, j.splitter.components = append(items, c.fragment), append(j.splitter.components, c)
	}
	return crossJoin(append(items, j.rest...))
}

func (c *component) rows() string {
	sql := " FROM " + list(c.from)
	if c.where != nil {
		sql += " WHERE " + strings.Join(c.where, " AND ")
	}
	return sql
}

// nest makes a block over the component's rows its one item.
func (c *component) nest(items []string, tail string) {
	c.from, c.where = []string{"(" + selectList(items) + c.rows() + tail + ")"}, nil
}

// finish ships the columns that DuckDB reads.
func (c *component) finish(read map[*tree.Column]bool) {
	var items []string
	for _, column := range c.columns {
		if v := c.p.values[column]; column.Used && read[column] && !slices.Contains(c.fragment.Columns, column) {
			v.sql = replica.StorageOf(column.Type.OID, -1).Ship(v.sql)
			items, c.fragment.Columns, c.fragment.Forms = append(items, v.parts()...), append(c.fragment.Columns, column), append(c.fragment.Forms, v.Form)
		}
	}
	c.fragment.SQL = selectList(items) + c.rows() + c.tail
}
