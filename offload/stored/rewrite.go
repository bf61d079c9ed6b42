package stored

import (
	"maps"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
)

const (
	// Values are stored for a table of leastRows, in those of its partitions that have leastLeafRows.
	leastRows, leastLeafRows, mostLeaves = 100_000, 10_000, 256
	// Each candidate is printed once more, so a query has at most mostCandidates of at most mostNodes.
	mostCandidates, mostNodes = 32, 100
	// An expression that PostgreSQL computes counts as askedWeight queries: it may keep its query on the source.
	askedWeight = 2
	// firstID is past the number of any column that the binder or a summary makes.
	firstID = 2_000_000
)

// Rewriter makes one query read stored expressions.
type Rewriter struct {
	Pinned replica.Pinned
	// Propose asks for those that are missing.
	Propose bool

	// Used lists those that the query now reads, without their literals. Notes reports them and the missing ones.
	Used  []string
	Notes []replica.ExpressionNote

	speller *ducksql.Speller
	// own is set once the tree is a clone.
	own        bool
	visited    map[tree.Source]bool
	scans      map[*tree.Column]*scan
	renames    map[*tree.Column]rename
	read       map[*tree.Column]bool
	within     map[*tree.Expr][]replica.ExpressionKey
	candidates []*candidate
}

// level is a FROM clause with its plain subqueries. A table's hidden columns can be read only at its own level.
type level struct{ _ bool }

type scan struct {
	*tree.Table
	level *level
}

// rename is a plain subquery that passes a column on.
type rename struct {
	block *tree.Select
	level *level
}

// candidate is a costly expression over a table's own columns.
type candidate struct {
	of *tree.Expr
	// value is set if it is stored, and wanted if it should be.
	value  *tree.Column
	wanted []replica.ExpressionKey
}

// Rewrite is a ducksql.Rewrite.
func (r *Rewriter) Rewrite(query *tree.Query, speller *ducksql.Speller) *tree.Query {
	r.own = slices.ContainsFunc(query.Tables, func(t *tree.Table) bool {
		return slices.ContainsFunc(t.Leaves, func(leaf tree.Leaf) bool { return r.Pinned.Expressions[leaf.OID] != nil })
	})
	if r.own {
		query = query.Clone()
	} else if !r.Propose || !slices.ContainsFunc(query.Tables, r.isLarge) {
		return query
	}
	r.speller, r.visited, r.scans, r.renames = speller, map[tree.Source]bool{}, map[*tree.Column]*scan{}, map[*tree.Column]rename{}
	r.read, r.within = map[*tree.Column]bool{}, map[*tree.Expr][]replica.ExpressionKey{}
	r.source(query.Root, new(level), false)
	for _, t := range query.Tables {
		if t.Hidden != nil {
			t.Hidden.Spared = slices.DeleteFunc(slices.Clone(t.Columns), func(c *tree.Column) bool { return r.read[c] })
		}
	}
	return query
}

func (r *Rewriter) isLarge(t *tree.Table) bool {
	return ducksql.TableRows(r.Pinned, t) >= leastRows && len(t.Leaves) <= mostLeaves && t.SourceRows == ""
}

// source visits the tables before the expressions that read them. An inner one is part of a FROM clause.
func (r *Rewriter) source(s tree.Source, at *level, inner bool) {
	if r.visited[s] {
		return
	}
	r.visited[s] = true
	switch s := s.(type) {
	case *tree.Select:
		r.block(s, at, inner)
	case *tree.Table:
		if one := (&scan{s, at}); r.isLarge(s) {
			for _, c := range s.Columns {
				r.scans[c] = one
			}
		}
	case *tree.Join:
		if r.source(s.Left, at, true); s.Lateral {
			r.source(s.Right, new(level), false)
		} else {
			r.source(s.Right, at, true)
		}
		r.expr(&s.On, at)
	case *tree.SetOp:
		for _, arm := range s.Arms {
			r.source(arm, new(level), false)
		}
	default:
		for _, slot := range tree.Places(s) {
			r.expr(slot, new(level))
		}
	}
}

func (r *Rewriter) block(s *tree.Select, at *level, inner bool) {
	for _, cte := range s.With {
		if cte.Uses > 0 {
			r.source(cte.Body, new(level), false)
		}
	}
	r.source(s.From, at, true)
	plain := inner && s.Group == nil && s.Order == nil && s.Limit == nil && s.Offset == nil
	for _, c := range s.Out {
		if plain && c.Def.Op == tree.Ref {
			r.renames[c] = rename{s, at}
		} else if c.Used {
			r.expr(&c.Def, at)
		}
	}
	for _, slot := range []**tree.Expr{&s.Where, &s.Limit, &s.Offset} {
		r.expr(slot, at)
	}
	for i := range s.Order {
		r.expr(&s.Order[i].Expr, at)
	}
}

func (r *Rewriter) expr(slot **tree.Expr, at *level) {
	if *slot == nil {
		return
	}
	rewritten := (*slot).Replace(func(e *tree.Expr) *tree.Expr {
		if e.Query != nil {
			r.source(e.Query, new(level), false)
		}
		if e.Op == tree.Ref {
			r.markRead(e.Column)
			return e
		}
		return r.replace(e, at)
	})
	if r.own {
		*slot = rewritten
	}
}

func (r *Rewriter) markRead(c *tree.Column) {
	if r.read[c] = true; r.renames[c].block != nil {
		r.markRead(c.Def.Column)
	}
}

// replace returns nil unless the expression is stored.
func (r *Rewriter) replace(e *tree.Expr, at *level) *tree.Expr {
	if e.Size > mostNodes || !r.isCostly(e) {
		return nil
	}
	of, from, between := r.overTable(e, at)
	if of == nil {
		return nil
	}
	known := slices.IndexFunc(r.candidates, func(c *candidate) bool { return c.of.Equal(of) })
	if known < 0 && len(r.candidates) >= mostCandidates {
		return nil
	} else if known < 0 {
		known, r.candidates = len(r.candidates), append(r.candidates, r.consider(from.Table, of, r.within[e]))
	}
	c := r.candidates[known]
	if c.value == nil {
		if c.wanted != nil {
			e.Find(func(part *tree.Expr) bool { r.within[part] = c.wanted; return false })
		}
		return nil
	}
	for _, block := range between {
		block.Pass = true
	}
	args := []*tree.Expr{from.Hidden.Known.Ref(), c.value.Ref(), e}
	return (&tree.Expr{Op: tree.Case, Type: e.Type, Collation: e.Collation, Explicit: e.Explicit, Args: args}).Sealed()
}

// overTable states an expression over the columns of one large table, or returns nil. between are the subqueries
// that those columns pass through.
func (r *Rewriter) overTable(e *tree.Expr, at *level) (of *tree.Expr, from *scan, between []*tree.Select) {
	single := true
	of = e.Replace(func(part *tree.Expr) *tree.Expr {
		if part.Op != tree.Ref {
			single = single && part.Op < tree.Aggregate
			return nil
		}
		c := part.Column
		for ; r.renames[c].level == at; c = c.Def.Column {
			between = append(between, r.renames[c].block)
		}
		s := r.scans[c]
		single, from = single && s != nil && s.level == at && (from == nil || from == s), s
		return c.Ref()
	})
	if !single || from == nil {
		return nil, nil, nil
	}
	return of, from, between
}

// consider finds out whether the table's large leaves all store an expression, and wishes for it where they do not.
func (r *Rewriter) consider(t *tree.Table, of *tree.Expr, within []replica.ExpressionKey) *candidate {
	c := &candidate{of: of}
	f, ok := r.freeze(of)
	if !ok {
		return c
	}
	var notes []replica.ExpressionNote
	var printed *replica.Expression
	var id string
	var numbers map[string]int16
	serials, states := make([]int, len(t.Leaves)), map[replica.SummaryState]bool{}
	for i, leaf := range t.Leaves {
		if r.Pinned.Tables[leaf.OID].Rows < leastLeafRows {
			continue
		}
		// Most partitions number their columns alike.
		if printed == nil || !maps.Equal(leaf.Numbers, numbers) {
			x, ok := f.print(t, leaf)
			if !ok {
				return c
			}
			printed, id, numbers = &x, x.ID(), leaf.Numbers
		}
		note := replica.ExpressionNote{ExpressionKey: replica.ExpressionKey{Table: leaf.OID, ID: id}, Queries: 1}
		offered := r.Pinned.Expressions[leaf.OID]
		if at := slices.IndexFunc(offered, func(o replica.StoredColumn) bool { return o.ID == note.ID }); at >= 0 {
			serials[i], states[offered[at].State] = offered[at].Serial, true
		} else {
			note.Wanted, note.Written, states[""] = printed, r.readable(t, of, true), true
		}
		notes = append(notes, note)
	}
	switch {
	case len(states) == 1 && states[replica.SummaryReady]:
		c.value = r.hide(t, f.expr, serials)
		r.Notes, r.Used = append(r.Notes, notes...), append(r.Used, r.readable(t, of, false))
	case r.Propose && notes != nil && !states[replica.SummaryRetired] && mayWish(t, of):
		c.wanted = r.wish(notes, of, within)
	}
	return c
}

func (r *Rewriter) wish(notes []replica.ExpressionNote, of *tree.Expr, within []replica.ExpressionKey) (keys []replica.ExpressionKey) {
	for i, note := range notes {
		if keys, note.Within = append(keys, note.ExpressionKey), []string{""}; i < len(within) {
			note.Within[0] = within[i].ID
		}
		if note.Wanted == nil {
			continue
		}
		if of.Find(func(e *tree.Expr) bool { return !e.Constant && ducksql.IsAsked(e) }) {
			note.Queries = askedWeight
		}
		r.Notes = append(r.Notes, note)
	}
	return keys
}

// hide has the table's scan read one more stored expression. A leaf's serial is 0 if it is too small to have it.
func (r *Rewriter) hide(t *tree.Table, of *tree.Expr, serials []int) *tree.Column {
	id := firstID + 2*len(r.candidates)
	if t.Hidden == nil {
		t.Hidden = &tree.Hidden{Known: &tree.Column{ID: id + 1, Type: tree.BoolType, Used: true}, Serials: make([][]int, len(t.Leaves))}
	}
	value := &tree.Column{ID: id, Type: of.Type, Collation: of.Collation, Used: true}
	t.Hidden.Values = append(t.Hidden.Values, tree.Stored{Column: value, Of: of})
	for leaf, serial := range serials {
		if serial > 0 {
			t.Hidden.Serials[leaf] = append(t.Hidden.Serials[leaf], serial)
		}
	}
	return value
}
