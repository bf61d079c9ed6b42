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
	// mostNodes bounds the expressions of a block that is looked into: each part is printed to be matched.
	mostNodes = 500
)

// Rewriter makes one query read summaries.
type Rewriter struct {
	Pinned replica.Pinned
	// Propose asks for Wanted, whose definitions are read under TimeZone.
	Propose  bool
	TimeZone string

	// Used names the summaries that the query now reads. Wanted would serve its other groupings.
	Used   []string
	Wanted []replica.Definition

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
		slices.SortStableFunc(found, func(a, b fact) int { return cmp.Compare(r.rows(b), r.rows(a)) })
		if len(found) == 0 || r.use(found[0]) {
			continue
		}
		if f := found[0]; r.Propose && r.rows(f) >= leastRows && len(f.table.Leaves) <= mostLeaves {
			if c := r.proposal(f, false); c.attempt() {
				r.Wanted = append(r.Wanted, automatic(c.definition(r.TimeZone)))
			}
		}
		_ = slices.ContainsFunc(found[1:], r.use)
	}
	return query
}

func (r *Rewriter) rows(f fact) (rows int64) {
	for _, leaf := range f.table.Leaves {
		rows += r.Pinned.Tables[leaf.OID].Rows
	}
	return rows
}

// use takes the smallest summary that serves.
func (r *Rewriter) use(f fact) bool {
	offered := slices.SortedStableFunc(slices.Values(r.Pinned.Summaries[f.table.Leaves[0].OID]),
		func(a, b replica.Summary) int { return cmp.Compare(a.Groups, b.Groups) })
	for _, first := range offered {
		var parts []replica.Summary
		var relations []string
		var groups int64
		for _, leaf := range f.table.Leaves {
			for _, part := range r.Pinned.Summaries[leaf.OID] {
				if part.Name == first.Name {
					parts, relations, groups = append(parts, part), append(relations, part.Relation), groups+part.Groups
				}
			}
		}
		if len(parts) < len(f.table.Leaves) || groups > max(fewGroups, r.rows(f)/groupCost) {
			continue
		}
		c := &cover{fact: f, speller: r.speller, ids: &r.ids}
		c.holds = func(role replica.Role, e *tree.Expr) bool {
			return c.everyLeaf(role, e, func(leaf int, s ducksql.Spelling) bool { return includes(parts[leaf], role, s) })
		}
		if c.attempt() && c.appliesFilters(parts) {
			c.commit(relations)
			r.Used = append(r.Used, first.Name)
			return true
		}
	}
	return false
}

// everyLeaf reports whether an expression can take a role in each leaf, and passes a test there.
func (c *cover) everyLeaf(role replica.Role, e *tree.Expr, test func(leaf int, s ducksql.Spelling) bool) bool {
	for i, leaf := range c.table.Leaves {
		if s, ok := c.speller.Of(c.table, leaf, e); !ok || role == replica.AsSum && !s.Summable || !test(i, s) {
			return false
		}
	}
	return true
}

func includes(part replica.Summary, role replica.Role, s ducksql.Spelling) bool {
	if role == replica.AsFilter {
		return slices.Contains(part.Filters, replica.Term(role, s.SQL))
	}
	return slices.Contains(part.Columns, replica.Term(role, s.SQL)) &&
		(role == replica.AsCount || s.ScaleSQL == "" || slices.Contains(part.Columns, replica.Term(replica.AsKey, s.ScaleSQL)))
}

// appliesFilters reports whether the query too leaves out every row that the summary does.
func (c *cover) appliesFilters(parts []replica.Summary) bool {
	for i, part := range parts {
		missing := slices.Clone(part.Filters)
		for _, e := range c.filters {
			s, _ := c.speller.Of(c.table, c.table.Leaves[i], e)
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
		return (filtering || role != replica.AsFilter) && c.everyLeaf(role, e, func(int, ducksql.Spelling) bool { return true })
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
