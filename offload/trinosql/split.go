package trinosql

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/ducksql"
)

// firstID is above those of the binder's columns.
const firstID = 1_000_000

// splitter changes a copy of the tree. What it leaves there is DuckDB's.
type splitter struct {
	*setting
	ids        int
	seen       map[*tree.Select]bool
	live       map[*tree.CTE]int
	components []*component
}

// Split puts fragments in the place of all the pinned tables. If it is guarded, Trino computes nothing that a value can
// make it fail on, such as a time beyond the table of a zone.
func Split(guarded bool) ducksql.Rewrite {
	return func(query *tree.Query, speller *ducksql.Speller) *tree.Query {
		query = query.Clone()
		return split(query, &setting{speller, query.Cut, guarded || exposed(query)})
	}
}

func split(query *tree.Query, under *setting) *tree.Query {
	s := &splitter{setting: under, ids: firstID, seen: map[*tree.Select]bool{}, live: map[*tree.CTE]int{}}
	s.block(query.Root, true)
	read := map[*tree.Column]bool{}
	for _, source := range tree.Sources(query.Root) {
		if b, ok := source.(*tree.Select); ok {
			for _, cte := range b.With {
				cte.Uses = s.live[cte]
				for _, c := range cte.Columns {
					read[c] = true
				}
			}
		}
	}
	tree.FindIn(query.Root, func(e *tree.Expr) bool {
		read[e.Column] = true
		return false
	})
	for _, c := range s.components {
		c.finish(read)
	}
	if f := streamed(query.Root); f != nil && len(s.components) == 1 {
		f.Piecewise = true
	}
	return query
}

// exposed reports that Trino could compute something on a hidden row, and so tell of it by failing. Over one table
// it computes only conditions early, and the binder has raised a barrier if one of those can fail.
func exposed(query *tree.Query) bool {
	return slices.ContainsFunc(tree.Sources(query.Root), func(s tree.Source) bool {
		b, ok := s.(*tree.Select)
		return ok && (b.Barrier || b.Sealed && len(query.Tables) > 1)
	})
}

// streamed returns the fragment of a query that treats each of its rows by itself.
func streamed(b *tree.Select) *tree.Fragment {
	if !plain(b) || b.Order != nil {
		return nil
	}
	if below, ok := b.From.(*tree.Select); ok {
		return streamed(below)
	}
	f, _ := b.From.(*tree.Fragment)
	return f
}

func (s *splitter) newColumn(t *tree.Type, collation *tree.Collation) *tree.Column {
	s.ids++
	return &tree.Column{ID: s.ids, Type: t, Collation: collation, Used: true}
}

// slots are the places of a block's own expressions, but for its WHERE.
func slots(b *tree.Select) (all []**tree.Expr) {
	for _, c := range b.Out {
		if c.Used {
			all = append(all, &c.Def)
		}
	}
	for i := range b.Order {
		all = append(all, &b.Order[i].Expr)
	}
	return all
}

// block gives Trino all it can of a block that DuckDB runs. own is unset where its FROM may be another block's too.
func (s *splitter) block(b *tree.Select, own bool) {
	if s.seen[b] {
		return
	}
	if s.seen[b] = true; b.From != nil {
		for own && s.pullUp(b) {
		}
		j := s.join(b.From, tree.Conjuncts(b.Where))
		for i := range j.residual {
			j.hoist(&j.residual[i])
		}
		for _, slot := range slots(b) {
			j.hoist(slot)
		}
		if b.Group != nil {
			j.aggregate(b)
		} else {
			j.limit(b)
		}
		b.From, b.Where = j.source(), tree.Conjunction(j.residual)
	}
	s.subqueries(b.Where)
	for _, slot := range slots(b) {
		s.subqueries(*slot)
	}
}

// subqueries splits those in some expressions, which may be nil.
func (s *splitter) subqueries(exprs ...*tree.Expr) {
	for _, e := range exprs {
		if e != nil {
			e.Find(func(part *tree.Expr) bool {
				if part.Query != nil {
					s.block(part.Query, false)
				}
				return false
			})
		}
	}
}

// source splits one that no condition from above may enter.
func (s *splitter) source(from tree.Source) tree.Source {
	j := s.join(from, nil)
	if j.residual == nil {
		return j.source()
	}
	s.subqueries(j.residual...)
	return &tree.Select{From: j.source(), Where: tree.Conjunction(j.residual), Pass: true}
}

// inside splits a FROM item that Trino cannot run. It returns the conditions that it has not applied.
func (s *splitter) inside(item tree.Source, conditions []*tree.Expr) (tree.Source, []*tree.Expr) {
	switch item := item.(type) {
	case *tree.Select:
		s.block(item, true)
	case *tree.Join:
		return s.sides(*item, conditions)
	case *tree.SetOp:
		for _, arm := range item.Arms {
			if !s.seen[arm] {
				s.seen[arm], arm.From = true, s.source(arm.From)
			}
			for _, slot := range slots(arm) {
				s.subqueries(*slot)
			}
		}
	case *tree.CTERef:
		if s.live[item.CTE]++; s.live[item.CTE] == 1 {
			item.CTE.Body = s.source(item.CTE.Body)
		}
	default:
		for _, slot := range tree.Places(item) {
			s.subqueries(*slot)
		}
	}
	return item, conditions
}

// sides splits an outer or a lateral join. The WHERE may enter the side whose rows it keeps, and the ON the other.
func (s *splitter) sides(j tree.Join, where []*tree.Expr) (tree.Source, []*tree.Expr) {
	kept, other := &j.Left, &j.Right
	if j.Kind == "RIGHT" {
		kept, other = other, kept
	}
	if j.Kind == "FULL" {
		*kept = s.source(*kept)
	} else {
		side := s.join(*kept, where)
		*kept, where = side.source(), side.residual
	}
	if j.Kind == "FULL" || j.Lateral {
		*other = s.source(*other)
	} else {
		side := s.join(*other, tree.Conjuncts(j.On))
		*other, j.On = side.source(), tree.Conjunction(side.residual)
	}
	s.subqueries(j.On)
	return &j, where
}
