package ducksql

import (
	"errors"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// A summary's expressions are printed for bounds that are rounded up to these steps, so that their text
// seldom changes as a table grows.
const digitStep, scaleStep = 6, 4

// Speller prints the expressions of summaries. It may Abandon the query.
type Speller struct{ p *printer }

// Spell runs work with a Speller that serves no query.
func Spell(pinned replica.Pinned, source Source, work func(*Speller)) (err error) {
	defer eligibility.Catch(&err)
	work(&Speller{&printer{source: source, pinned: pinned, constants: map[string]value{}}})
	return nil
}

// Spelling is an expression over one leaf table. A numeric may keep the scale of each value in ScaleSQL.
type Spelling struct {
	SQL, ScaleSQL string
	// Summable is set for an integer or a DECIMAL, which has Scale.
	Summable bool
	Scale    int
}

// Of prints an expression that reads only the table. It is false where DuckDB cannot compute it alone.
func (s *Speller) Of(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (Spelling, bool) {
	v, err := s.p.overLeaf(t, leaf, e)
	summable := class(e.Type) == "int" || e.Type.Is("numeric") && !v.spelled
	return Spelling{v.sql, v.scaleSQL, summable, v.scale}, s.spelled(err)
}

// spelled is false for a refusal. Any other error abandons the query.
func (s *Speller) spelled(err error) bool {
	if _, refused := errors.AsType[*eligibility.Refusal](err); err != nil && !refused {
		eligibility.Abandon(err)
	}
	return err == nil
}

// Holds has PostgreSQL evaluate a condition.
func (s *Speller) Holds(condition string) bool { return s.p.evaluateText(condition) == "t" }

// InUTC reports whether the session's time zone is UTC.
func (s *Speller) InUTC() bool { return IsUTC(s.p.sessionZone().name) }

// apart returns a printer for an expression that is computed outside the query.
func (p *printer) apart(handle int64) *printer {
	return &printer{source: p.source, pinned: p.pinned, handle: handle, given: p.given, constants: p.constants, values: map[*tree.Column]value{}}
}

// overLeaf prints for one leaf's bounds, and asks nothing.
func (p *printer) overLeaf(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (value, error) {
	one, alone := *t, p.apart(0)
	one.Leaves, alone.sealed = []tree.Leaf{leaf}, true
	return alone.overRow(&one, leaf, e)
}

// overRow prints an expression over the columns of one of a table's leaves.
func (p *printer) overRow(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (_ value, err error) {
	defer eligibility.Catch(&err)
	for i, c := range t.Columns {
		if !c.Used || !e.Find(func(part *tree.Expr) bool { return part.Column == c }) {
			continue
		}
		v := p.stored(t, i)
		// The text must not follow the statistics.
		v.origin = Origin{}
		if v.sql = replica.ColumnName(leaf.Numbers[t.Relation.Attributes[i].Name]); c.Type.Is("numeric") && v.fits() {
			if v.digits = roundUp(v.digits, digitStep); v.spelled {
				v.scale = roundUp(v.scale, scaleStep)
			}
			if v.fits() {
				v = v.asDecimal()
			}
		}
		p.values[c] = v
	}
	v := p.expr(e)
	if e.Type.Is("numeric") && v.fits() {
		v = v.asDecimal()
	}
	return v, nil
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

func (p *printer) summary(s *tree.Summary) string {
	// The changes that are not yet folded in are computed on as they are read.
	p.plan.CanFail = true
	columns := []*tree.Column{s.Rows}
	for _, stored := range slices.Concat(s.Keys, s.Counts, s.Sums) {
		columns = append(columns, stored.Column)
	}
	arms, cells := make([]string, len(s.Relations)), make([][]value, len(s.Relations))
	for leaf := range arms {
		arms[leaf], cells[leaf] = p.summaryOfLeaf(s, leaf)
	}
	for leaf, items := range p.combine(columns, len(arms), func(column, leaf int) value { return cells[leaf][column] }) {
		arms[leaf] = p.selectList(items) + " FROM " + arms[leaf]
	}
	return p.derived(strings.Join(arms, " UNION ALL "))
}

// summaryOfLeaf returns a FROM item, and its values: the count of rows, the keys, the counts and the sums.
func (p *printer) summaryOfLeaf(s *tree.Summary, leaf int) (string, []value) {
	var keys, counts, sums []string
	// read notes the expressions that a column is made of, and returns the column's value.
	read := func(stored tree.Stored, role replica.Role, list, scales *[]string) value {
		v := eligibility.Must(p.overLeaf(s.Table, s.Table.Leaves[leaf], stored.Of))
		if *list = append(*list, v.sql); v.scaleSQL != "" {
			*scales, v.scaleSQL = append(*scales, v.scaleSQL), replica.Term(replica.AsKey, v.scaleSQL)
		}
		return v.with(replica.Term(role, v.sql))
	}
	cells, ignored := []value{{sql: replica.GroupRows, typ: tree.Int8Type}}, new([]string)
	for _, stored := range s.Keys {
		cells = append(cells, read(stored, replica.AsKey, &keys, &keys))
	}
	for _, stored := range s.Counts {
		cells = append(cells, value{sql: read(stored, replica.AsCount, &counts, ignored).sql, typ: tree.Int8Type})
	}
	for _, stored := range s.Sums {
		v := read(stored, replica.AsSum, &sums, &keys)
		v.digits = min(max(v.digits, integerDigits[v.typ.Builtin])+rowDigits, replica.MaxPrecision-v.scale)
		cells = append(cells, value{sql: v.sql, typ: stored.Column.Type, number: v.number})
	}
	from := s.Relations[leaf]
	if s.Where != nil {
		for _, stored := range s.Tested {
			v := read(stored, replica.AsKey, ignored, ignored)
			v.depth = p.correlated
			p.values[stored.Column] = v
		}
		from += " WHERE " + p.expr(s.Where).sql
	}
	distinct := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return p.derived(replica.Regroup(distinct(keys), distinct(counts), distinct(sums), from)), cells
}

// combined adds up partial counts and sums.
func (p *printer) combined(e *tree.Expr) value {
	g := gathering{invocation: invocation{p, e, p.exprs(e.Args)}}
	if e.Over.Filter != nil {
		g.filter = p.expr(e.Over.Filter).sql
	}
	counted := call("coalesce", g.of("sum", g.args[0].sql), "0")
	if e.Func.Name == "count" {
		return value{sql: cast(counted, "BIGINT"), number: number{digits: rowDigits}}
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
