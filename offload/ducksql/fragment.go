package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// fragment reads the texts that Trino has shipped.
func (p *printer) fragment(f *tree.Fragment) string {
	var items []string
	count := 0
	next := func() string {
		count++
		return replica.ShippedColumn(count - 1)
	}
	for i, c := range f.Columns {
		form := f.Forms[i]
		v := value{typ: c.Type, collation: c.Collation, special: form.Special, pad: form.Pad, number: number{spelled: form.Spelled, digits: form.Digits, scale: form.Scale}}
		if c.Type.Is("numeric") && !form.Spelled {
			v.sql = cast(next(), v.decimalType())
		} else {
			v.sql = replica.StorageOf(c.Type.OID, -1).FromShipped(next())
		}
		switch {
		case form.Scaled:
			v.scaleSQL = cast(next(), "INTEGER")
		case form.Divided:
			v = quotient(v, fixed(next(), rowDigits, 0))
			v.typ = c.Type
		case c.Type.Is("money") && !p.moneyAsStored():
			v = p.money(cents(v))
		}
		items = append(items, p.export(c, v)...)
	}
	at := slices.IndexFunc(p.plan.Fragments, func(other replica.Fragment) bool { return other.SQL == f.SQL })
	if at < 0 {
		at = len(p.plan.Fragments)
		p.plan.Fragments = append(p.plan.Fragments, replica.Fragment{Name: fmt.Sprint("fragment", at+1), SQL: f.SQL, Columns: max(count, 1), Piecewise: f.Piecewise})
	}
	return p.derived(p.selectList(items) + " FROM " + p.plan.Fragments[at].Name)
}

// Constant is a value that is known ahead of the run.
type Constant struct {
	tree.Form
	Null bool
	// Text is set for the types held as text, floats and uuid. Integer is for the others: days and microseconds count from 1970.
	Text         string
	Integer      int64
	Months, Days int32
}

func (v value) form() tree.Form {
	f := tree.Form{Digits: v.digits, Scale: v.scale, Pad: v.pad, Special: v.special, Spelled: v.spelled}
	if class(v.typ) == "int" {
		f.Digits = v.integerBound()
	}
	return f
}

func (v value) asConstant() Constant {
	c := Constant{v.form(), v.known.null, v.known.text, v.known.integer, v.known.months, v.known.days}
	if kind := KindOf(v.typ); kind == replica.Date {
		c.Integer += epochDays
	} else if kind == replica.Timestamp {
		c.Integer += epochDays * microsPerDay
	}
	return c
}

// Constant evaluates an expression that reads no row.
func (s *Speller) Constant(e *tree.Expr) Constant { return s.p.constant(e).asConstant() }

// Elements evaluates a constant array of a type. It is false for NULL.
func (s *Speller) Elements(array *tree.Expr, of *tree.Type) ([]Constant, bool) {
	v := s.p.constant(array)
	if v.known.null {
		return nil, false
	}
	return mapped(s.p.elements(v, of), value.asConstant), true
}

// Stored describes one of a table's columns as the snapshot holds it.
func (s *Speller) Stored(t *tree.Table, column int) tree.Form { return s.p.stored(t, column).form() }

// Pinned describes the snapshot.
func (s *Speller) Pinned() replica.Pinned { return s.p.pinned }

// Offsets is Source.Offsets for the session's time zone.
func (s *Speller) Offsets(to *tree.Type) string {
	return eligibility.Must(s.p.source.Offsets(func(operand string) string { return cast(operand, to.SQL) }, to == tree.TimestampType))
}
