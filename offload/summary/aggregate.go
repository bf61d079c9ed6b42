package summary

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// output states one of the grouping's keys or aggregates.
func (c *cover) output(e *tree.Expr) *tree.Expr {
	if e.Op != tree.Aggregate {
		if key := c.key(e); key != nil {
			return key
		}
		return c.express(e)
	}
	name := e.Func.Name
	// A user's aggregate may have the name of a built-in one.
	c.failed = c.failed || !e.Func.Builtin
	switch {
	case e.Over.Within:
	case name == "min", name == "max":
		return c.extremum(e)
	case e.Over.Distinct:
		for _, arg := range e.Args {
			if groupable(arg) && c.has(replica.AsKey, arg) {
				c.counted = append(c.counted, arg)
			}
		}
		return c.express(e)
	case slices.Contains([]string{"bool_and", "bool_or", "every", "bit_and", "bit_or"}, name):
		// These do not care how often a value occurs.
		return c.express(e)
	case name == "count", (name == "sum" || name == "avg") && e.Type.Is("int8", "numeric"):
		return c.combine(e)
	}
	c.failed = true
	return e
}

// extremum prefers keys, which no deletion can outdate. A proposal prefers the value, which makes no more groups.
func (c *cover) extremum(e *tree.Expr) *tree.Expr {
	first, second := (*cover).express, (*cover).combine
	if c.proposing {
		first, second = second, first
	}
	trial := *c
	if stated := first(&trial, e); !trial.failed {
		*c = trial
		return stated
	}
	return second(c, e)
}

// combine states an aggregate over partial results.
func (c *cover) combine(e *tree.Expr) *tree.Expr {
	var arg *tree.Expr
	if len(e.Args) > 0 {
		arg = e.Args[0]
	}
	filter := tree.Conjuncts(e.Over.Filter)
	var partials []*tree.Expr
	if filter != nil {
		if partials = c.partials(e, filtered(arg, e.Over.Filter)); partials != nil {
			filter = nil
		}
	}
	if partials == nil && arg != nil {
		partials = c.partials(e, arg)
	}
	if partials == nil {
		// A count of something that the keys decide is a count of rows.
		partials, c.failed = []*tree.Expr{c.source.Rows.Ref()}, c.failed || e.Func.Name != "count"
		if arg != nil {
			filter = append(filter, tree.Derived(tree.Expr{Op: tree.Test, Type: tree.BoolType, Text: "NOT NULL", Args: []*tree.Expr{arg}}))
		}
	}
	for i, condition := range filter {
		filter[i] = c.express(condition)
	}
	return tree.Derived(tree.Expr{Op: tree.Combine, Type: e.Type, Collation: e.Collation, Func: e.Func, Args: partials, Over: &tree.Over{Filter: tree.Conjunction(filter)}})
}

// partials returns nil unless the summary has what the aggregate needs of its argument.
func (c *cover) partials(aggregate, arg *tree.Expr) []*tree.Expr {
	role := map[string]replica.Role{"count": replica.AsCount, "sum": replica.AsSum, "avg": replica.AsSum, "min": replica.AsLeast, "max": replica.AsGreatest}[aggregate.Func.Name]
	if !c.has(replica.AsCount, arg) || !c.has(role, arg) {
		return nil
	}
	count := c.read(&c.source.Counts, arg, tree.Int8Type, nil)
	switch role {
	case replica.AsCount:
		return []*tree.Expr{count}
	case replica.AsSum:
		return []*tree.Expr{count, c.read(&c.source.Sums, arg, tree.NumericType, nil)}
	}
	x := tree.Extremum{Stored: tree.Stored{Column: c.column(arg.Type, arg.Collation), Of: arg}, Greatest: role == replica.AsGreatest, Occurrences: c.column(tree.Int8Type, nil)}
	c.source.Extremes = append(c.source.Extremes, x)
	return []*tree.Expr{x.Column.Ref(), x.Occurrences.Ref()}
}

// countOnce drops the DISTINCT of a count where the summary already gives one row for each of a group's values.
func (c *cover) countOnce() {
	s, group := c.source, c.block.Group
	joins := slices.ContainsFunc(c.path, func(s tree.Source) bool { _, ok := s.(*tree.Join); return ok })
	if joins || group.Sets != nil || len(s.Relations) > 1 || s.Sums != nil || s.Extremes != nil {
		return
	}
	for _, out := range c.block.Out {
		e := out.Def
		if !out.Used || e.Op != tree.Aggregate || e.Func.Name != "count" || !e.Over.Distinct || e.Args[0].Op != tree.Ref {
			continue
		}
		repeats := func(key tree.Stored) bool {
			t := key.Column.Type
			grouped := slices.ContainsFunc(group.Keys, func(k *tree.Column) bool { return k.Def.Column == key.Column })
			return !grouped && key.Column != e.Args[0].Column ||
				!t.IsEnum() && !t.Is("int2", "int4", "int8", "bool", "uuid", "text", "varchar", "date", "timestamp", "timestamptz")
		}
		if !slices.ContainsFunc(s.Keys, repeats) {
			plain := *e
			plain.Over, out.Def = &tree.Over{Filter: e.Over.Filter}, &plain
		}
	}
}

// filtered is an aggregate's argument where its filter holds, and NULL elsewhere. Nil stands for the * of a count.
func filtered(arg, filter *tree.Expr) *tree.Expr {
	if arg == nil {
		arg = literal("true", tree.BoolType)
	}
	null := (&tree.Expr{Op: tree.Null, Type: arg.Type}).Sealed()
	return tree.Derived(tree.Expr{Op: tree.Case, Type: arg.Type, Collation: arg.Collation, Args: []*tree.Expr{filter, arg, null}})
}
