package ducksql

import (
	"errors"
	"fmt"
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
	if _, refused := errors.AsType[*eligibility.Refusal](err); err != nil && !refused {
		eligibility.Abandon(err)
	}
	summable := class(e.Type) == "int" || e.Type.Is("numeric") && !v.spelled
	return Spelling{v.sql, v.scaleSQL, summable, v.scale}, err == nil
}

// Holds has PostgreSQL evaluate a condition.
func (s *Speller) Holds(condition string) bool { return s.p.evaluateText(condition) == "t" }

// Sealed reports that the query's views must be left whole.
func (s *Speller) Sealed() bool { return s.p.secretive }

// InUTC reports whether the session's time zone is UTC.
func (s *Speller) InUTC() bool { return IsUTC(s.p.sessionZone().name) }

func (p *printer) overLeaf(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (_ value, err error) {
	defer eligibility.Catch(&err)
	one := *t
	one.Leaves = []tree.Leaf{leaf}
	alone := &printer{source: p.source, pinned: p.pinned, constants: p.constants, values: map[*tree.Column]value{}, sealed: true}
	for i, c := range t.Columns {
		if !c.Used || !e.Find(func(part *tree.Expr) bool { return part.Column == c }) {
			continue
		}
		v := alone.stored(&one, i)
		if v.sql = replica.ColumnName(leaf.Numbers[t.Relation.Attributes[i].Name]); c.Type.Is("numeric") && v.fits() {
			if v.digits = roundUp(v.digits, digitStep); v.spelled {
				v.scale = roundUp(v.scale, scaleStep)
			}
			if v.fits() {
				v = v.asDecimal()
			}
		}
		alone.values[c] = v
	}
	v := alone.expr(e)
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
	cells := []func(tree.Leaf) value{func(tree.Leaf) value { return value{sql: replica.GroupRows, typ: int8Type} }}
	add := func(list []tree.Stored, read func(value) value) {
		for _, stored := range list {
			columns, cells = append(columns, stored.Column), append(cells, func(leaf tree.Leaf) value {
				v := eligibility.Must(p.overLeaf(s.Table, leaf, stored.Of))
				if v.scaleSQL != "" {
					v.scaleSQL = replica.Term(replica.AsKey, v.scaleSQL)
				}
				v = read(v)
				v.typ = stored.Column.Type
				return v
			})
		}
	}
	add(s.Keys, func(v value) value { return v.with(replica.Term(replica.AsKey, v.sql)) })
	add(s.Counts, func(v value) value { return value{sql: replica.Term(replica.AsCount, v.sql)} })
	add(s.Sums, func(v value) value {
		digits := min(max(v.digits, integerDigits[v.typ.Builtin])+rowDigits, replica.MaxPrecision-v.scale)
		return value{sql: replica.Term(replica.AsSum, v.sql), number: number{digits: digits, scale: v.scale, scaleSQL: v.scaleSQL}}
	})
	items := p.combine(columns, len(s.Relations), func(column, leaf int) value { return cells[column](s.Table.Leaves[leaf]) })
	arms := make([]string, len(items))
	for i, relation := range s.Relations {
		arms[i] = fmt.Sprintf("%s FROM %s", p.selectList(items[i]), relation)
	}
	return p.derived(strings.Join(arms, " UNION ALL "))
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
