package summary

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
)

// firstID is past the number of any column that the binder makes.
const firstID = 1_000_000

// cover is one attempt to state a grouping over a summary of its fact. It changes nothing until commit.
type cover struct {
	fact
	speller *ducksql.Speller
	// holds says whether the summary has a storable expression in a role.
	holds func(replica.Role, *tree.Expr) bool
	// proposing is set when the summary is yet to be made. It then holds whatever it can.
	proposing bool
	ids       *int

	source tree.Summary
	// filters are the conditions that the summary has already applied.
	filters []*tree.Expr
	edits   []func()
	failed  bool
}

// attempt reports whether the summary serves.
func (c *cover) attempt() bool {
	c.source = tree.Summary{Table: c.table, Rows: c.column(tree.Int8Type, nil)}
	for _, out := range c.block.Out {
		if out.Used && !c.failed {
			c.edit(&out.Def, c.output(c.flatten(out.Def)))
		}
	}
	c.edit(&c.block.Where, c.condition(c.block.Where))
	for _, s := range c.path {
		switch s := s.(type) {
		case *tree.Select:
			c.edit(&s.Where, c.condition(s.Where))
			// What it computed is now computed above it.
			c.edits = append(c.edits, func() { s.Out, s.Order, s.Pass = nil, nil, true })
		case *tree.Join:
			if s.On != nil {
				c.edit(&s.On, c.express(c.flatten(s.On)))
			}
		}
	}
	return !c.failed
}

func (c *cover) edit(slot **tree.Expr, e *tree.Expr) { c.edits = append(c.edits, func() { *slot = e }) }

// commit puts the summary in the table's place. The tree must be the rewriter's own.
func (c *cover) commit(relations []string) {
	for _, edit := range c.edits {
		edit()
	}
	c.source.Relations = relations
	switch parent := append([]tree.Source{c.block}, c.path...)[len(c.path)].(type) {
	case *tree.Select:
		parent.From = &c.source
	case *tree.Join:
		if parent.Left == c.table {
			parent.Left = &c.source
		} else {
			parent.Right = &c.source
		}
	}
}

func (c *cover) flatten(e *tree.Expr) *tree.Expr {
	e = c.inline(e)
	c.failed = c.failed || c.correlates(e)
	return e
}

func (c *cover) column(t *tree.Type, collation *tree.Collation) *tree.Column {
	*c.ids++
	return &tree.Column{ID: firstID + *c.ids, Type: t, Collation: collation, Used: true}
}

// read returns a reference to the summary's column for an expression.
func (c *cover) read(list *[]tree.Stored, e *tree.Expr, t *tree.Type, collation *tree.Collation) *tree.Expr {
	at := slices.IndexFunc(*list, func(s tree.Stored) bool { return s.Of.Equal(e) })
	if at < 0 {
		at, *list = len(*list), append(*list, tree.Stored{Column: c.column(t, collation), Of: e})
	}
	return (*list)[at].Column.Ref()
}

func (c *cover) has(role replica.Role, e *tree.Expr) bool {
	return !c.failed && c.storable(e) && c.holds(role, e)
}

// key returns nil unless the expression is a key.
func (c *cover) key(e *tree.Expr) *tree.Expr {
	if !groupable(e) || !c.has(replica.AsKey, e) {
		return nil
	}
	return c.read(&c.source.Keys, e, e.Type, e.Collation)
}

// condition leaves out what the summary has already applied.
func (c *cover) condition(where *tree.Expr) *tree.Expr {
	if where == nil {
		return nil
	}
	var rest []*tree.Expr
	for _, e := range conjuncts(c.flatten(where)) {
		if c.has(replica.AsFilter, e) {
			c.filters = append(c.filters, e)
		} else if !c.testEarly(e) {
			rest = append(rest, c.express(e))
		}
	}
	return conjunction(rest)
}

// express states an expression over the keys.
func (c *cover) express(e *tree.Expr) *tree.Expr {
	return e.Replace(func(part *tree.Expr) *tree.Expr {
		if c.failed || !c.reads(part) {
			return part
		}
		// A proposal keeps what is compared, not the outcome, so that it serves other values too.
		if !c.proposing || part.Op == tree.Ref || !part.Type.Is("bool") {
			if key := c.key(part); key != nil {
				return key
			}
		}
		if coarse := c.coarsen(part); coarse != nil {
			return coarse
		}
		c.failed = c.failed || part.Op == tree.Ref
		return nil
	})
}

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
	case e.Over.Distinct, slices.Contains([]string{"min", "max", "bool_and", "bool_or", "every", "bit_and", "bit_or"}, name):
		// These do not care how often a value occurs.
		return c.express(e)
	case name == "count", (name == "sum" || name == "avg") && e.Type.Is("int8", "numeric"):
		return c.combine(e)
	}
	c.failed = true
	return e
}

// combine states a count, a sum or an average over partial results.
func (c *cover) combine(e *tree.Expr) *tree.Expr {
	var arg *tree.Expr
	if len(e.Args) > 0 {
		arg = e.Args[0]
	}
	filter := conjuncts(e.Over.Filter)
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
			filter = append(filter, derived(tree.Expr{Op: tree.Test, Type: tree.BoolType, Text: "NOT NULL", Args: []*tree.Expr{arg}}))
		}
	}
	for i, condition := range filter {
		filter[i] = c.express(condition)
	}
	return derived(tree.Expr{Op: tree.Combine, Type: e.Type, Func: e.Func, Args: partials, Over: &tree.Over{Filter: conjunction(filter)}})
}

// partials returns nil unless the summary has what the aggregate needs of its argument.
func (c *cover) partials(aggregate, arg *tree.Expr) []*tree.Expr {
	summed := aggregate.Func.Name != "count"
	if !c.has(replica.AsCount, arg) || summed && !c.has(replica.AsSum, arg) {
		return nil
	}
	partials := []*tree.Expr{c.read(&c.source.Counts, arg, tree.Int8Type, nil)}
	if summed {
		partials = append(partials, c.read(&c.source.Sums, arg, tree.NumericType, nil))
	}
	return partials
}

// filtered is an aggregate's argument where its filter holds, and NULL elsewhere. Nil stands for the * of a count.
func filtered(arg, filter *tree.Expr) *tree.Expr {
	if arg == nil {
		arg = literal("true", tree.BoolType)
	}
	null := (&tree.Expr{Op: tree.Null, Type: arg.Type}).Sealed()
	return derived(tree.Expr{Op: tree.Case, Type: arg.Type, Collation: arg.Collation, Args: []*tree.Expr{filter, arg, null}})
}

func literal(text string, t *tree.Type) *tree.Expr {
	return (&tree.Expr{Op: tree.Literal, Type: t, Text: text}).Sealed()
}
