package ducksql

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

const (
	// A dimension has at most one row for every leastRepeats of the largest table in its join. A WHERE can leave far
	// fewer of those, so with one it must also have no more than cheapDimension rows.
	leastRepeats, cheapDimension = 8, 30_000
)

// The costly operations that give NULL for a NULL subject and fail for no other, by the place of that operand.
var subjects = func() map[string]int {
	places := map[string]int{}
	for place, names := range []string{
		"-> ->> #> #>> ? ?| ?& @> <@ && jsonb_extract_path jsonb_extract_path_text jsonb_typeof cardinality array_length array_to_string " +
			"~ !~ ~* !~* ~~* !~~* regexp_like regexp_replace lower upper initcap translate md5 to_char",
		"timezone date_trunc",
	} {
		for _, name := range strings.Fields(names) {
			places[name] = place
		}
	}
	return places
}()

// noteDimensions finds the costly expressions of a block that read one small table of its join. They are computed
// once for each row of that table, and not for each row of the join.
func (p *printer) noteDimensions(s *tree.Select) {
	join, ok := s.From.(*tree.Join)
	if !ok || p.correlated > 0 || s.Limit != nil && s.Group == nil {
		return
	}
	most := p.rowsOf(join) / leastRepeats
	if s.Where != nil {
		most = min(most, cheapDimension)
	}
	owners := map[*tree.Column]tree.Source{}
	for _, member := range membersOf(join) {
		if rows := p.rowsOf(member); rows > 0 && rows <= most {
			delete(p.early, member)
			for _, c := range columnsOfTable(member) {
				owners[c] = member
			}
		}
	}
	var visit func(e *tree.Expr)
	visit = func(e *tree.Expr) {
		if owner := owners[subjectColumn(e)]; owner != nil && e.Op != tree.Ref {
			p.early[owner] = append(p.early[owner], e)
			return
		}
		for _, operand := range e.Operands() {
			visit(*operand)
		}
	}
	for _, c := range s.Out {
		if c.Used && len(owners) > 0 {
			visit(c.Def)
		}
	}
}

// subjectColumn is the column that a chain of the operations in subjects starts from, or nil. Such a chain gives the
// same below a join as above it, even an outer one, and needs no guard.
func subjectColumn(e *tree.Expr) *tree.Column {
	place, listed := 0, false
	switch {
	case e.Op == tree.Ref:
		return e.Column
	case e.Op == tree.Call && e.Func.Builtin && e.Names == nil:
		place, listed = subjects[e.Func.Name]
	case e.Op == tree.Any && e.Func.Builtin && e.Func.Name == "=":
		place, listed = 1, true
	case e.Op == tree.Subscript:
		listed = true
	case e.Op == tree.Cast:
		listed = e.Mods == nil && e.Element == nil && class(e.Args[0].Type) == "float" && e.Type.Is("numeric")
	}
	for i, arg := range e.Args {
		listed = listed && arg.Constant == (i != place)
	}
	if !listed || place >= len(e.Args) {
		return nil
	}
	return subjectColumn(e.Args[place])
}

func membersOf(s tree.Source) []tree.Source {
	j, ok := s.(*tree.Join)
	switch {
	case !ok:
		return []tree.Source{s}
	case j.Lateral:
		return membersOf(j.Left)
	}
	return slices.Concat(membersOf(j.Left), membersOf(j.Right))
}

// columnsOfTable is nil unless a source is one table, or some of its rows, without hidden rows or columns.
func columnsOfTable(s tree.Source) []*tree.Column {
	switch s := s.(type) {
	case *tree.Table:
		if s.Hidden == nil && !s.Privileged && !hidesUsed(s) {
			return s.Columns
		}
	case *tree.Select:
		if !s.Sealed && columnsOfTable(s.From) != nil {
			return s.Out
		}
	}
	return nil
}

// rowsOf counts those of the largest table in a source. It is zero where that says little.
func (p *printer) rowsOf(s tree.Source) (rows int64) {
	switch s := s.(type) {
	case *tree.Table:
		rows = TableRows(p.pinned, s)
	case *tree.Join:
		rows = max(p.rowsOf(s.Left), p.rowsOf(s.Right))
	case *tree.Select:
		if s.Group == nil && s.Limit == nil {
			rows = p.rowsOf(s.From)
		}
	}
	return rows
}

// member prints one side of a join, with the expressions that are computed early.
func (p *printer) member(s tree.Source) string {
	from := p.from(s)
	if p.early[s] == nil {
		return from
	}
	items := []string{"*"}
	for i, e := range p.early[s] {
		if same := slices.IndexFunc(p.early[s][:i], e.Equal); same >= 0 {
			p.items[e] = p.items[p.early[s][same]]
			continue
		}
		delete(p.items, e)
		c := &tree.Column{Type: e.Type}
		items, p.items[e] = append(items, p.exportAs(p.name("k"), c, p.expr(e))...), c
	}
	return p.derived(p.selectList(items) + " FROM " + from)
}
