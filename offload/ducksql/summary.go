package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

func (p *printer) summary(s *tree.Summary) string {
	// The changes that are not yet folded in are computed on as they are read.
	p.plan.CanFail = true
	columns := []*tree.Column{s.Rows}
	for _, stored := range slices.Concat(s.Keys, s.Counts, s.Sums) {
		columns = append(columns, stored.Column)
	}
	for _, x := range s.Extremes {
		columns = append(columns, x.Column, x.Occurrences)
	}
	p.fold(s.Edges.Bounds)
	arms, cells := make([]string, len(s.Relations)), make([][]value, len(s.Relations))
	for leaf := range arms {
		arms[leaf], cells[leaf] = p.summaryOfLeaf(s, leaf)
	}
	for leaf, items := range p.combine(columns, len(arms), func(column, leaf int) value { return cells[leaf][column] }) {
		arms[leaf] = p.selectList(items) + " FROM " + arms[leaf]
	}
	return p.derived(strings.Join(arms, " UNION ALL "))
}

// summaryOfLeaf returns a FROM item, and its values: the count of rows, the keys, the counts, the sums and the extremes.
func (p *printer) summaryOfLeaf(s *tree.Summary, leaf int) (string, []value) {
	var terms replica.Terms
	spell := func(e *tree.Expr) value {
		return eligibility.Must(p.overLeaf(s.Table, s.Joined, s.Table.Leaves[leaf], e))
	}
	// read notes the expressions that a column is made of, and returns the column's value.
	read := func(stored tree.Stored, role replica.Role, list, scales *[]string) value {
		v := spell(stored.Of)
		if *list = append(*list, v.sql); v.scaleSQL != "" {
			*scales, v.scaleSQL = append(*scales, v.scaleSQL), replica.Term(replica.AsKey, v.scaleSQL)
		}
		v = v.with(replica.Term(role, v.sql))
		v.depth = p.correlated
		return v
	}
	cells, ignored := []value{{sql: replica.GroupRows, typ: tree.Int8Type}}, new([]string)
	for _, stored := range s.Keys {
		cells = append(cells, read(stored, replica.AsKey, &terms.Keys, &terms.Keys))
	}
	for _, stored := range s.Counts {
		cells = append(cells, value{sql: read(stored, replica.AsCount, &terms.Counts, ignored).sql, typ: tree.Int8Type})
	}
	for _, stored := range s.Sums {
		v := read(stored, replica.AsSum, &terms.Sums, &terms.Keys)
		v.digits = min(max(v.digits, integerDigits[v.typ.Builtin])+rowDigits, replica.MaxPrecision-v.scale)
		cells = append(cells, value{sql: v.sql, typ: stored.Column.Type, number: v.number})
	}
	for _, x := range s.Extremes {
		role, list := replica.AsLeast, &terms.Least
		if x.Greatest {
			role, list = replica.AsGreatest, &terms.Greatest
		}
		if key := variant(spell(x.Of)); key != "" {
			terms.Keys = append(terms.Keys, key)
		}
		v := read(x.Stored, role, list, ignored)
		cells = append(cells, v, value{sql: v.sql + replica.Occurrences, typ: tree.Int8Type})
	}
	from := s.Relations[leaf]
	if edges := s.Edges; edges.Moment != nil {
		p.values[edges.Key.Column] = read(edges.Key, replica.AsKey, ignored, ignored)
		start, moment := p.expr(edges.Start).sql, spell(edges.Moment).sql
		from = p.derived(fmt.Sprintf("SELECT *, %s AS %s FROM %s WHERE %s IS NOT TRUE UNION ALL BY NAME SELECT *, %s AS %[2]s FROM %[6]s WHERE %s",
			start, replica.Term(replica.AsKey, moment), from, p.atEdges(start, edges.Bounds), moment, s.Ungrouped[leaf], p.atEdges(moment, edges.Bounds)))
	}
	if s.Where != nil {
		for _, stored := range s.Tested {
			p.values[stored.Column] = read(stored, replica.AsKey, ignored, ignored)
		}
		from += " WHERE " + p.expr(s.Where).sql
	}
	for _, list := range []*[]string{&terms.Keys, &terms.Counts, &terms.Sums, &terms.Least, &terms.Greatest} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
	return p.derived(terms.Regroup(from)), cells
}

// atEdges tests whether a time lies between any pair of bounds.
func (p *printer) atEdges(moment string, bounds []*tree.Expr) string {
	var tests []string
	for pair := range slices.Chunk(p.exprs(bounds), 2) {
		tests = append(tests, fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", moment, pair[0].sql, pair[1].sql))
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// combined finishes an aggregate from its partial results.
func (p *printer) combined(e *tree.Expr) value {
	g := gathering{invocation: invocation{p, e, p.exprs(e.Args)}}
	if e.Over.Filter != nil {
		g.filter = p.expr(e.Over.Filter).sql
	}
	if name := e.Func.Name; name == "min" || name == "max" {
		// A value that may have been deleted matters only if it would win.
		sure := g.where(g.args[1].sql + " > 0")
		v, _ := extremum(sure)
		lost := infix(g.of(name, g.args[0].sql), "IS DISTINCT FROM", v.sql)
		return v.with(choose(lost, "error('a summary has lost a least or greatest value')", v.sql))
	}
	counted := call("coalesce", g.of("sum", g.args[0].sql), "0")
	if e.Func.Name == "count" {
		return value{sql: cast(counted, "BIGINT"), number: number{digits: rowDigits}}
	}
	if e.Type.Is("float8") {
		return value{sql: infix(g.floatSum(g.args[1]).sql, "/", counted)}
	}
	total, _ := g.total(g.args[1])
	// The bound on the parts is already that of their whole.
	if !total.spelled {
		total.digits = g.args[1].digits
	}
	switch {
	case e.Func.Name == "avg":
		return quotient(total, fixed(counted, rowDigits, 0))
	case e.Type.Is("int8"):
		return value{sql: cast(total.sql, "BIGINT")}
	}
	return total
}
