package summary

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// join makes one fact of two, if only inner joins lie between them. The second must have a single leaf.
func (f fact) join(g fact) (_ fact, ok bool) {
	shared := 0
	for shared < min(len(f.path), len(g.path)) && f.path[shared] == g.path[shared] {
		shared++
	}
	if shared == 0 || len(g.table.Relation.Leaves) != 1 || slices.ContainsFunc(f.table.Leaves, func(leaf tree.Leaf) bool { return leaf.OID == g.table.Relation.Leaves[0].OID }) {
		return f, false
	}
	between := slices.Concat(f.path[shared-1:], g.path[shared:])
	if slices.ContainsFunc(between, func(s tree.Source) bool { join, ok := s.(*tree.Join); return !ok || join.Kind != "INNER" }) {
		return f, false
	}
	// The joins become a product under all their conditions, with the first table standing for both.
	var conditions []*tree.Expr
	var crosses []tree.Source
	var product tree.Source = f.table
	for _, s := range between {
		join := s.(*tree.Join)
		conditions = append(conditions, tree.Conjuncts(join.On)...)
		for _, side := range []tree.Source{join.Left, join.Right} {
			if side != f.table && side != g.table && !slices.Contains(between, side) {
				product = &tree.Join{Kind: "INNER", Left: product, Right: side}
				crosses = slices.Insert(crosses, 0, product)
			}
		}
	}
	filtered, above := &tree.Select{From: product, Where: tree.Conjunction(conditions), Pass: true}, f.path[:shared-1]
	both := fact{block: f.block, table: f.table, joined: g.table, sealed: f.sealed || g.sealed, path: slices.Concat(above, []tree.Source{filtered}, crosses)}
	both.graft = func() { f.replace(above, between[0], filtered) }
	return both, both.links() != nil
}

// replace swaps an input of the last source on a path.
func (f fact) replace(path []tree.Source, old, with tree.Source) {
	switch parent := append([]tree.Source{f.block}, path...)[len(path)].(type) {
	case *tree.Select:
		parent.From = with
	case *tree.Join:
		if parent.Left == old {
			parent.Left = with
		} else {
			parent.Right = with
		}
	}
}

// links lists the conditions that link the two tables.
func (f fact) links() (links []*tree.Expr) {
	for _, condition := range f.conditions() {
		for _, e := range tree.Conjuncts(f.inline(condition)) {
			if link := f.link(e); link != nil {
				links = append(links, link)
			}
		}
	}
	return links
}

// link returns nil unless a condition equates a column of each table. It puts the first table's on the left, so that
// the condition has one text.
func (f fact) link(e *tree.Expr) *tree.Expr {
	if f.joined == nil || e.Op != tree.Call || e.Func.Name != "=" || !e.Func.Builtin {
		return nil
	}
	for _, args := range [][]*tree.Expr{e.Args, {e.Args[1], e.Args[0]}} {
		if slices.Contains(f.table.Columns, bareColumn(args[0])) && slices.Contains(f.joined.Columns, bareColumn(args[1])) {
			link := *e
			link.Args = args
			return &link
		}
	}
	return nil
}

// bareColumn looks through the cast by which a varchar is compared.
func bareColumn(e *tree.Expr) *tree.Column {
	if e.Op == tree.Cast && e.Type.Is("text") {
		e = e.Args[0]
	}
	return e.Column
}
