package trinosql

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/ducksql"
)

// partial is the first half of a grouping that Trino cannot run whole. It groups by all that the rest depends on, so
// finely that the values in a group are the same to the last bit. DuckDB groups those groups.
type partial struct {
	*join
	// inputs are the columns of the rows, and columns those of the groups.
	inputs, columns []*tree.Column
	items, groupBy  []string
	keys            []tree.Stored
	rows            *tree.Expr
}

// aggregate splits a grouping whose rows all lie in Trino, if each of its aggregates can be split.
func (j *join) aggregate(b *tree.Select) {
	if j.rest != nil || len(j.components) > 1 && j.residual != nil {
		return
	}
	g, places := &partial{join: j}, slots(b)
	for _, c := range j.components {
		g.inputs = append(g.inputs, c.columns...)
	}
	for i := range j.residual {
		places = append(places, &j.residual[i])
	}
	var restated []*tree.Expr
	if !j.p.attempt(func() { restated = mapped(places, func(slot **tree.Expr) *tree.Expr { return g.output(*slot) }) }) {
		return
	}
	for i, slot := range places {
		*slot = restated[i]
	}
	tail := " HAVING count(*) > 0"
	if g.groupBy != nil {
		tail = " GROUP BY " + list(g.groupBy)
	}
	c := j.merge(j.components)
	c.nest(g.items, tail)
	c.columns = g.columns
}

func (g *partial) add(c *tree.Column, v value) *tree.Expr {
	g.items, g.columns = append(g.items, g.p.export(c, v)...), append(g.columns, c)
	return c.Ref()
}

func (g *partial) computed(v value, t *tree.Type, collation *tree.Collation) *tree.Expr {
	return g.add(g.newColumn(t, collation), v)
}

func (g *partial) key(c *tree.Column, v value) *tree.Expr {
	if g.groupBy = append(g.groupBy, v.parts()...); v.class() == "float" {
		g.groupBy = append(g.groupBy, call("to_ieee754_64", cast(v.sql, "DOUBLE")))
	}
	return g.add(c, v)
}

// express states an expression over the keys, which it adds to: its largest parts that Trino can compute.
func (g *partial) express(e *tree.Expr) *tree.Expr {
	e = e.Replace(func(part *tree.Expr) *tree.Expr {
		if at := slices.IndexFunc(g.keys, func(key tree.Stored) bool { return key.Of.Equal(part) }); at >= 0 {
			return g.keys[at].Column.Ref()
		}
		var v value
		switch {
		case part.Op == tree.Ref:
			return part
		case g.p.attempt(func() { v = g.p.within(clause{}, part) }):
			g.keys = append(g.keys, tree.Stored{Column: g.newColumn(part.Type, part.Collation), Of: part})
			return g.key(g.keys[len(g.keys)-1].Column, v)
		case part.Op == tree.Case || part.Op == tree.Coalesce:
			// A branch may fail on the rows that do not reach it.
			return part
		}
		return nil
	})
	find(e, func(part *tree.Expr) bool {
		if c := part.Column; part.Op == tree.Ref && slices.Contains(g.inputs, c) && !slices.Contains(g.columns, c) {
			g.key(c, g.p.values[c])
		}
		return false
	})
	return e
}

// output states one of the grouping's keys or aggregates, or a condition beneath it.
func (g *partial) output(e *tree.Expr) *tree.Expr {
	if e.Op != tree.Aggregate {
		return g.express(e)
	}
	require(e.Func.Builtin && !e.Over.Within)
	name := e.Func.Name
	switch {
	case slices.Contains([]string{"min", "max", "bool_and", "bool_or", "every"}, name), name == "sum" && e.Type.Is("float8") && !e.Over.Distinct:
		var v value
		if g.p.attempt(func() { v = g.p.aggregate(e) }) {
			return tree.Derived(tree.Expr{Op: e.Op, Type: e.Type, Collation: e.Collation, Input: e.Input, Func: e.Func, Over: &tree.Over{},
				Args: []*tree.Expr{g.computed(v, e.Type, e.Collation)}})
		}
		// The others do not care how often a value occurs.
		require(name != "sum")
		return g.express(e)
	case e.Over.Distinct:
		return g.express(e)
	}
	require(name == "count" || (name == "sum" || name == "avg") && e.Type.Is("int8", "numeric", "float8"))
	combined := tree.Expr{Op: tree.Combine, Type: e.Type, Func: e.Func, Over: &tree.Over{}}
	if combined.Args = g.partials(e); combined.Args == nil {
		if combined.Args = g.weighted(e); e.Over.Filter != nil {
			combined.Over.Filter = g.express(e.Over.Filter)
		}
	}
	return tree.Derived(combined)
}

// partials are an aggregate's count and sum in each group, or nil if Trino cannot compute them.
func (g *partial) partials(e *tree.Expr) (args []*tree.Expr) {
	var values []value
	if !g.p.attempt(func() {
		operand, of := g.p.gather(e), tree.NumericType
		if e.Type.Is("float8") {
			of = tree.Float8Type
		}
		if e.Func.Name != "sum" {
			values = append(values, operand.count())
		}
		if e.Func.Name != "count" {
			values = append(values, operand.sum(of))
		}
	}) {
		return nil
	}
	for _, v := range values {
		args = append(args, g.computed(v, v.typ, nil))
	}
	// A sum has no use for its count.
	if e.Func.Name == "sum" {
		args = append(args, args[0])
	}
	return args
}

// weighted are the same from an operand that DuckDB computes once for each group, and from the count of its rows.
func (g *partial) weighted(e *tree.Expr) []*tree.Expr {
	if g.rows == nil {
		g.rows = g.computed(gathering{value: value{sql: "true"}}.count(), tree.Int8Type, nil)
	}
	if len(e.Args) == 0 {
		return []*tree.Expr{g.rows}
	}
	require(!e.Type.Is("float8") && e.Args[0].Type.Kind != "c" && !e.Args[0].Type.IsPseudo())
	where := func(condition, result *tree.Expr) *tree.Expr {
		if condition == nil {
			return result
		}
		return tree.Derived(tree.Expr{Op: tree.Case, Type: result.Type, Collation: result.Collation,
			Args: []*tree.Expr{condition, result, (&tree.Expr{Op: tree.Null, Type: result.Type}).Sealed()}})
	}
	// The FILTER may be there to keep the operand from failing.
	operand := g.express(where(e.Over.Filter, e.Args[0]))
	count := where(tree.Derived(tree.Expr{Op: tree.Test, Type: tree.BoolType, Text: "NOT NULL", Args: []*tree.Expr{operand}}), g.rows)
	if e.Func.Name == "count" {
		return []*tree.Expr{count}
	}
	return []*tree.Expr{count, tree.Builtin("*", tree.NumericType, numeric(operand), numeric(g.rows))}
}

func numeric(e *tree.Expr) *tree.Expr {
	if ducksql.Class(e.Type) != "int" {
		return e
	}
	return tree.Derived(tree.Expr{Op: tree.Cast, Type: tree.NumericType, Args: []*tree.Expr{e}})
}
