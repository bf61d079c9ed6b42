package summary

import (
	"cmp"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
)

const (
	// A grouping asks for a summary only of a table with leastRows, in no more than mostLeaves partitions.
	leastRows, mostLeaves = 100_000, 256
	// A group takes as long to read as groupCost rows, so a finer summary is passed over, unless it has fewGroups.
	groupCost, fewGroups = 10, 10_000
	// A join is proposed if the second table has a row for every joinPart of the first: its key would make too many groups.
	joinPart = 50
	// mostNodes bounds the expressions of a block that is looked into: each part is printed to be matched.
	mostNodes = 500
)

// Rewriter makes one query read summaries.
type Rewriter struct {
	Pinned replica.Pinned
	// Propose asks for Wanted, whose definitions are read under TimeZone.
	Propose  bool
	TimeZone string
	// Missed names the summaries whose least and greatest values have just failed the query, and are not to be read.
	Missed []string

	// Used names the summaries that the query now reads. Wanted would serve its other groupings.
	Used   []string
	Wanted []replica.Definition
	// Fallible names those whose least or greatest values it reads. Edged says that it reads a table at the edges.
	Fallible []string
	Edged    bool

	speller *ducksql.Speller
	ids     int
}

// Rewrite is a ducksql.Rewrite.
func (r *Rewriter) Rewrite(query *tree.Query, speller *ducksql.Speller) *tree.Query {
	r.speller = speller
	// Without a summary to use, the tree is only read.
	if slices.ContainsFunc(query.Tables, func(t *tree.Table) bool { return len(r.Pinned.Summaries[t.Leaves[0].OID]) > 0 }) {
		query = query.Clone()
	}
	for _, block := range query.Groupings {
		found := slices.DeleteFunc(facts(block), fact.tooLarge)
		slices.SortStableFunc(found, func(a, b fact) int { return cmp.Compare(r.rows(b.table), r.rows(a.table)) })
		// The largest table matters the most. It may be the second of a join.
		if len(found) == 0 || slices.ContainsFunc(found, func(f fact) bool { return r.use(f, found, found[0].table) }) {
			continue
		}
		if r.Propose {
			r.propose(found)
		}
		_ = slices.ContainsFunc(found[1:], func(f fact) bool { return r.use(f, found, f.table) })
	}
	return query
}

func (r *Rewriter) rows(t *tree.Table) int64 { return ducksql.TableRows(r.Pinned, t) }

// propose asks for a summary of the largest table, or of its join to another large one.
func (r *Rewriter) propose(found []fact) {
	f := found[0]
	for _, g := range found[1:] {
		if both, ok := pair(f, g); ok && r.rows(g.table) >= max(leastRows, r.rows(f.table)/joinPart) {
			f = both
			break
		}
	}
	if c := r.proposal(f, false); r.rows(f.table) >= leastRows && len(f.table.Leaves) <= mostLeaves && c.attempt() {
		r.Wanted = append(r.Wanted, automatic(c.definition(r.TimeZone)))
	}
}

// pair joins two facts, in their order unless the second is partitioned.
func pair(f, g fact) (fact, bool) {
	if both, ok := f.join(g); ok {
		return both, true
	}
	return g.join(f)
}

// use takes the smallest of a fact's summaries that serves, and that stands in for a given table.
func (r *Rewriter) use(f fact, others []fact, standsFor *tree.Table) bool {
	offered := slices.SortedStableFunc(slices.Values(r.Pinned.Summaries[f.table.Leaves[0].OID]),
		func(a, b replica.Summary) int { return cmp.Compare(a.Groups, b.Groups) })
	return slices.ContainsFunc(offered, func(s replica.Summary) bool {
		if s.Joined == 0 {
			return f.table == standsFor && r.try(f, s.Name)
		}
		return slices.ContainsFunc(others, func(g fact) bool {
			both, ok := f.join(g)
			return ok && g.table.Leaves[0].OID == s.Joined && (f.table == standsFor || g.table == standsFor) && r.try(both, s.Name)
		})
	})
}

// try has a grouping read one summary, if that serves.
func (r *Rewriter) try(f fact, name string) bool {
	var parts []replica.Summary
	var groups int64
	for _, leaf := range f.table.Leaves {
		for _, part := range r.Pinned.Summaries[leaf.OID] {
			if part.Name == name && (f.joined == nil) == (part.Joined == 0) && (f.joined == nil || part.Joined == f.joined.Leaves[0].OID) {
				parts, groups = append(parts, part), groups+part.Groups
			}
		}
	}
	rows := r.rows(f.table)
	if f.joined != nil {
		rows += r.rows(f.joined)
	}
	if len(parts) < len(f.table.Leaves) || groups > max(fewGroups, rows/groupCost) {
		return false
	}
	c, missed := &cover{fact: f, speller: r.speller, ids: &r.ids}, slices.Contains(r.Missed, name)
	c.holds = func(role replica.Role, e *tree.Expr) bool {
		return (!missed || !isExtreme(role)) && c.everyLeaf(role, e, func(leaf int, s ducksql.Spelling) bool { return includes(parts[leaf], role, s) })
	}
	if !c.attempt() || !c.appliesFilters(parts) {
		return false
	}
	c.commit(parts)
	if r.Used, r.Edged = append(r.Used, name), r.Edged || c.source.Edges.Moment != nil; c.source.Extremes != nil {
		r.Fallible = append(r.Fallible, name)
	}
	return true
}

func isExtreme(role replica.Role) bool { return role == replica.AsLeast || role == replica.AsGreatest }

// everyLeaf reports whether an expression can take a role in each leaf, and passes a test there.
func (c *cover) everyLeaf(role replica.Role, e *tree.Expr, test func(leaf int, s ducksql.Spelling) bool) bool {
	for i, leaf := range c.table.Leaves {
		if s, ok := c.spell(leaf, e); !ok || role == replica.AsSum && !s.Summable || isExtreme(role) && !s.Ordered || !test(i, s) {
			return false
		}
	}
	return true
}

func includes(part replica.Summary, role replica.Role, s ducksql.Spelling) bool {
	if role == replica.AsFilter {
		return slices.Contains(part.Filters, replica.Term(role, s.SQL))
	}
	beside := besideKey(role, s)
	return slices.Contains(part.Columns, replica.Term(role, s.SQL)) && (beside == "" || slices.Contains(part.Columns, replica.Term(replica.AsKey, beside)))
}

// besideKey is the key that an expression needs beside it, if any. A sum has the greatest scale among its values, and
// with the scale as a key, that is known after deletions too.
func besideKey(role replica.Role, s ducksql.Spelling) string {
	switch {
	case role == replica.AsCount, role == replica.AsFilter:
		return ""
	case isExtreme(role):
		return s.Variant
	}
	return s.ScaleSQL
}

// appliesFilters reports whether the query too leaves out every row that the summary does.
func (c *cover) appliesFilters(parts []replica.Summary) bool {
	for i, part := range parts {
		missing := slices.Clone(part.Filters)
		for _, e := range c.filters {
			s, _ := c.spell(c.table.Leaves[i], e)
			missing = slices.DeleteFunc(missing, func(term string) bool { return term == replica.Term(replica.AsFilter, s.SQL) })
		}
		if len(missing) > 0 {
			return false
		}
	}
	return true
}

// proposal is a cover by a summary that holds all it can. Only a filtering one applies the query's conditions.
func (r *Rewriter) proposal(f fact, filtering bool) *cover {
	c := &cover{fact: f, speller: r.speller, ids: &r.ids, proposing: true}
	c.holds = func(role replica.Role, e *tree.Expr) bool {
		return (filtering || role != replica.AsFilter || f.link(e) != nil) && (filtering || !f.sealed || role == replica.AsFilter || harmless(e)) &&
			c.everyLeaf(role, e, func(int, ducksql.Spelling) bool { return true })
	}
	return c
}

// tooLarge reports whether an expression would have more than mostNodes parts once it is inlined.
func (f fact) tooLarge() bool {
	left := 0
	var exceeds func(e *tree.Expr) bool
	exceeds = func(e *tree.Expr) bool {
		if e.Constant {
			return false
		}
		left--
		return left < 0 || e.Op == tree.Ref && f.defines(e.Column) && exceeds(e.Column.Def) ||
			slices.ContainsFunc(e.Operands(), func(slot **tree.Expr) bool { return exceeds(*slot) })
	}
	exprs := f.conditions()
	for _, c := range f.block.Out {
		exprs = append(exprs, c.Def)
	}
	return slices.ContainsFunc(exprs, func(e *tree.Expr) bool { left = mostNodes; return exceeds(e) })
}
