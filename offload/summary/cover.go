package summary

import (
	"cmp"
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
	// counted are the keys whose distinct values are aggregated.
	counted []*tree.Expr
	edits   []func()
	failed  bool
}

// attempt reports whether the summary serves.
func (c *cover) attempt() bool {
	c.source = tree.Summary{Table: c.table, Joined: c.joined, Rows: c.column(tree.Int8Type, nil)}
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
func (c *cover) commit(parts []replica.Summary) {
	if c.graft != nil {
		c.graft()
	}
	for _, edit := range c.edits {
		edit()
	}
	for _, part := range parts {
		c.source.Relations, c.source.Ungrouped = append(c.source.Relations, part.Relation), append(c.source.Ungrouped, part.Rows)
	}
	c.replace(c.path, c.table, &c.source)
	c.countOnce()
}

func (c *cover) spell(leaf tree.Leaf, e *tree.Expr) (ducksql.Spelling, bool) {
	return c.speller.Of(c.table, c.joined, leaf, e)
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
	for _, e := range tree.Conjuncts(c.flatten(where)) {
		if e = cmp.Or(c.link(e), e); c.has(replica.AsFilter, e) {
			c.filters = append(c.filters, e)
		} else if !c.testEarly(e) {
			rest = append(rest, c.express(e))
		}
	}
	return tree.Conjunction(rest)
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
		if edged := c.atEdge(part); edged != nil {
			return edged
		}
		c.failed = c.failed || part.Op == tree.Ref
		return nil
	})
}

func literal(text string, t *tree.Type) *tree.Expr {
	return (&tree.Expr{Op: tree.Literal, Type: t, Text: text}).Sealed()
}
