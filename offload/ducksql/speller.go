package ducksql

import (
	"errors"
	"fmt"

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
	// Ordered is set if DuckDB orders it. Variant, if any, tells apart equal values that print differently.
	Ordered bool
	Variant string
}

// Of prints an expression that reads only the table, and the joined one if there is any. It is false where DuckDB
// cannot compute it alone.
func (s *Speller) Of(t, joined *tree.Table, leaf tree.Leaf, e *tree.Expr) (Spelling, bool) {
	v, err := s.p.overLeaf(t, joined, leaf, e)
	if !s.spelled(err) {
		return Spelling{}, false
	}
	key, ordered := orderOf(v)
	return Spelling{
		SQL: v.sql, ScaleSQL: v.scaleSQL, Summable: class(e.Type) == "int" || e.Type.Is("numeric") && !v.spelled, Scale: v.scale,
		Ordered: ordered && key == v.sql && !e.Type.Is("interval"), Variant: variant(v),
	}, true
}

func variant(v value) string {
	if class(v.typ) == "float" {
		return fmt.Sprintf("coalesce(%s = 0 AND signbit(%[1]s), false)", v.sql)
	}
	return v.scaleSQL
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
func (p *printer) overLeaf(t, joined *tree.Table, leaf tree.Leaf, e *tree.Expr) (_ value, err error) {
	defer eligibility.Catch(&err)
	one, alone := *t, p.apart(0)
	if one.Leaves, alone.sealed = []tree.Leaf{leaf}, true; joined != nil {
		alone.readRow(joined, joined.Leaves[0], replica.JoinedColumns, e)
	}
	return alone.overRow(&one, leaf, e)
}

// overRow prints an expression over the columns of one of a table's leaves.
func (p *printer) overRow(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (_ value, err error) {
	defer eligibility.Catch(&err)
	p.readRow(t, leaf, 0, e)
	v := p.expr(e)
	if e.Type.Is("numeric") && v.fits() {
		v = v.asDecimal()
	}
	return v, nil
}

// readRow gives a value to each of a table's columns that an expression reads. shift is added to their numbers.
func (p *printer) readRow(t *tree.Table, leaf tree.Leaf, shift int16, e *tree.Expr) {
	for i, c := range t.Columns {
		if !c.Used || !e.Find(func(part *tree.Expr) bool { return part.Column == c }) {
			continue
		}
		if c.Type.Is("money") && !p.moneyAsStored() {
			eligibility.Unsupportedf("money under this lc_monetary")
		}
		v := p.stored(t, i)
		// The text must not follow the statistics.
		if v.origin = (Origin{}); class(c.Type) == "int" {
			v.digits = roundUp(v.digits, digitStep)
		}
		if v.sql = replica.ColumnName(shift + leaf.Numbers[t.Relation.Attributes[i].Name]); c.Type.Is("numeric") && v.fits() {
			if v.digits = roundUp(v.digits, digitStep); v.spelled {
				v.scale = roundUp(v.scale, scaleStep)
			}
			if v.fits() {
				v = v.asDecimal()
			}
		}
		p.values[c] = v
	}
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }
