package ducksql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

// block collects what the SELECT being printed needs of its input rows.
type block struct {
	// lets are select items computed on the input, by their text.
	lets  map[string]string
	items []string
	// subqueries are such items too, in a layer of their own, since the others may read them.
	subqueries []string
	// ranks join the input to PostgreSQL's ordering of some of its values; input names it for them.
	ranks   []string
	ranked  map[string]string
	input   string
	keys    map[*tree.Column]string
	groupBy []string
}

// let names an expression over the input.
func (p *printer) let(sql string) string { return p.letIn(&p.block.items, sql) }

func (p *printer) letIn(layer *[]string, sql string) string {
	lets := p.block.lets
	if lets[sql] == "" {
		lets[sql] = p.name("k")
		*layer = append(*layer, sql+" AS "+lets[sql])
	}
	return lets[sql]
}

// nested prints a block as a FROM item.
func (p *printer) nested(s *tree.Select) string {
	defer p.enter()()
	p.sealed = p.sealed || s.Sealed
	if s.Barrier {
		// DuckDB moves no condition past a limit.
		return p.derived(fmt.Sprintf("SELECT * FROM %s LIMIT %d", p.fromBlock(s), int64(math.MaxInt64/4)))
	}
	return p.fromBlock(s)
}

func (p *printer) fromBlock(s *tree.Select) string {
	out := used(s.Out)
	if onlyRenames(out) && p.correlated == 0 && s.With == nil && s.Where == nil && s.Group == nil && s.Limit == nil && s.Offset == nil {
		// Each level of nesting costs DuckDB's planner time.
		from := p.from(s.From)
		for _, c := range out {
			p.values[c] = p.expr(c.Def)
		}
		return from
	}
	if s.Group != nil || s.Limit != nil || s.Pass {
		defer p.forgetOrigins()
	}
	return p.derived(p.selectBlock(s, s.Limit != nil || s.Offset != nil, func() []string {
		var items []string
		if s.Pass {
			items = []string{"*"}
		}
		for _, c := range out {
			switch subscripts := p.subscriptsOf(c); {
			case subscripts != nil:
				items = append(items, p.exportItems(c.Def, subscripts)...)
			case s.Group != nil && slices.Contains(s.Group.Keys, c) && !p.followsFromKeys(c.Def, s):
				items = append(items, p.export(c, p.groupKey(c, s.Group.Sets != nil))...)
			case p.cut.block != nil && p.cut.block.From == s && c.Def.Op == tree.Aggregate && c.Def.Func.Name == "avg":
				items = append(items, p.exportOperands(c, p.expr(c.Def))...)
			default:
				items = append(items, p.export(c, p.expr(c.Def))...)
			}
		}
		if s.Pass {
			p.keepSigns(s)
		}
		if s.Group != nil && items == nil {
			items = []string{"count(*) AS " + p.name("n")}
		}
		return items
	}))
}

// followsFromKeys reports a key that is computed from integers that are keys too, so once for each group will do.
func (p *printer) followsFromKeys(e *tree.Expr, s *tree.Select) bool {
	g, namesKeys := s.Group, slices.ContainsFunc(s.Out, func(c *tree.Column) bool { return c.Def.Op == tree.Grouping })
	return e.Op != tree.Ref && !e.Constant && g.Sets == nil && !namesKeys && p.correlated == 0 && !e.Find(func(part *tree.Expr) bool {
		return part.Query != nil || part.Op == tree.Ref && (class(part.Type) != "int" || !slices.ContainsFunc(g.Keys, func(key *tree.Column) bool {
			return key.Def.Op == tree.Ref && key.Def.Column == part.Column
		}))
	})
}

func onlyRenames(columns []*tree.Column) bool {
	return !slices.ContainsFunc(columns, func(c *tree.Column) bool { return c.Def.Op != tree.Ref })
}

// groupKey groups by a value, and returns the value that stands for each group.
func (p *printer) groupKey(c *tree.Column, inSets bool) value {
	v := p.expr(c.Def)
	key := p.groupable(v)
	itself := key == v.sql
	if inSets && slices.Contains(p.block.groupBy, key) {
		// Whether PostgreSQL tells them apart depends on its version.
		eligibility.Unsupportedf("one column under two names in grouping sets")
	}
	if c.Def.Op != tree.Ref || !itself || p.correlated > 0 || slices.Contains(p.block.groupBy, key) {
		if _, native := equalityKey(v); native {
			name := p.name("k")
			p.block.items = append(p.block.items, key+" AS "+name)
			key = name
		}
	}
	p.block.keys[c], p.block.groupBy = key, append(p.block.groupBy, key)
	shown := pick(v)
	if itself {
		shown.sql = key
	} else if inSets {
		shown.sql = choose(key+" IS NULL", "NULL", shown.sql)
	}
	return shown
}

func (b *block) grouping(g *tree.Group) string {
	switch {
	case g == nil || len(g.Keys) == 0 && g.Sets == nil:
		return ""
	case g.Sets == nil:
		return " GROUP BY " + list(b.groupBy)
	}
	return " GROUP BY GROUPING SETS (" + list(mapped(g.Sets, func(set []int) string {
		return "(" + list(mapped(set, func(key int) string { return b.groupBy[key] })) + ")"
	})) + ")"
}

func (p *printer) selectBlock(s *tree.Select, sorted bool, items func() []string) string {
	ctes, recursive := p.with(s.With)
	p.noteLeaders(s.Where)
	p.noteDimensions(s)
	input := " FROM " + p.from(s.From)
	if s.Where != nil {
		input += " WHERE " + p.expr(s.Where).sql
	}
	defer p.enter()()
	b := &block{lets: map[string]string{}, ranked: map[string]string{}, keys: map[*tree.Column]string{}}
	p.block = b
	head, tail := p.selectList(items()), b.grouping(s.Group)
	if b.subqueries != nil {
		input = " FROM " + p.derived("SELECT *, "+list(b.subqueries)+input)
	}
	limit, offset := p.count(s.Limit), p.count(s.Offset)
	if p.cutsLate(s) {
		p.plan.Sort.Limit, p.plan.Sort.Offset = limit, offset
		rows, ctes := p.contenders(p.leading(head+input, s.Order, limit+max(offset, 0)), ctes, s.Order, limit+max(offset, 0))
		return withClause(ctes, recursive) + rows
	}
	if sorted {
		tail += p.orderBy(s.Order)
	}
	if limit >= 0 {
		tail += fmt.Sprintf(" LIMIT %d", limit)
	}
	if offset > 0 {
		tail += fmt.Sprintf(" OFFSET %d", offset)
	}
	widened := "SELECT " + list(append([]string{"*"}, b.items...)) + input
	switch {
	case b.ranks != nil:
		if limit >= 0 {
			widened, ctes = p.contenders(widened, ctes, s.Order, limit+max(offset, 0))
		}
		ctes = append(ctes, b.input+" AS MATERIALIZED ("+widened+")")
		input = " FROM " + b.input + strings.Join(b.ranks, "")
	case b.items != nil:
		input = " FROM " + p.derived(widened)
	}
	return withClause(ctes, recursive) + head + input + tail
}

func withClause(ctes []string, recursive bool) string {
	switch {
	case recursive:
		return "WITH RECURSIVE " + list(ctes) + " "
	case ctes != nil:
		return "WITH " + list(ctes) + " "
	}
	return ""
}

// count is the value of a LIMIT or an OFFSET, or -1 for none.
func (p *printer) count(e *tree.Expr) int64 {
	if e == nil {
		return -1
	}
	k := p.constant(e).known
	switch {
	case k.null:
		return -1
	case k.integer < 0:
		eligibility.Abandon(eligibility.Refuse(eligibility.DataError, "a negative LIMIT or OFFSET"))
	}
	return min(k.integer, math.MaxInt64/8)
}

// contenders keeps the rows that can be among the first n, going by the leading keys that DuckDB can order.
// PostgreSQL then only has to break their ties.
func (p *printer) contenders(rows string, ctes []string, order []tree.Sort, n int64) (string, []string) {
	var keys, sorts, matches []string
	for _, sort := range order {
		v := p.expr(sort.Expr)
		key, ok := orderOf(v)
		if !ok {
			break
		}
		name := p.name("k")
		keys, sorts = append(keys, key+" AS "+name), append(sorts, name+pgsql.Direction(sort))
		matches = append(matches, infix(key, "IS NOT DISTINCT FROM", name))
	}
	if keys == nil {
		return rows, ctes
	}
	all := p.name("i")
	best := p.derived(fmt.Sprintf("SELECT %s FROM %s ORDER BY %s LIMIT %d", list(keys), all, list(sorts), n))
	return fmt.Sprintf("SELECT * FROM %s SEMI JOIN %s ON %s", all, best, strings.Join(matches, " AND ")),
		append(ctes, all+" AS MATERIALIZED ("+rows+")")
}
