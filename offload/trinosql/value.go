package trinosql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// value is a PostgreSQL value as Trino computes it, in the IcebergType of its own.
type value struct {
	sql       string
	typ       *tree.Type
	collation *tree.Collation
	tree.Form
	// beside is the scale of a Scaled value, or the divisor of a Divided one.
	beside string
	// day is set for a timestamp that is the midnight of this date.
	day   string
	known *ducksql.Constant
	// depth is that of the block which made it a column.
	depth int
}

func (v value) class() string { return ducksql.Class(v.typ) }

func (v value) isString() bool { return v.typ.Is("text", "varchar", "bpchar", "name") }

// with returns the same sort of value, computed another way.
func (v value) with(sql string) value {
	v.sql, v.known, v.day = sql, nil, ""
	return v
}

// parts are the expressions that it consists of.
func (v value) parts() []string {
	if v.beside == "" {
		return []string{v.sql}
	}
	return []string{v.sql, v.beside}
}

func bigint(n int64) string { return fmt.Sprintf("BIGINT '%d'", n) }

// constant spells a value of one of the types that the dialect computes on.
func constant(t *tree.Type, k ducksql.Constant) value {
	v := value{typ: t, Form: k.Form, known: &k}
	require(!k.Special && !k.Spelled)
	var typ string
	switch kind := ducksql.KindOf(t); {
	case v.isString(), t.IsEnum():
		typ, v.sql = "VARCHAR", wire.Quote(k.Text)
	case t.Is("numeric"):
		typ, v.sql = decimalType(k.Digits, k.Scale), "DECIMAL "+wire.Quote(k.Text)
	case v.class() == "int", kind == replica.Timestamp, kind == replica.Time:
		typ, v.sql = "BIGINT", bigint(k.Integer)
	case kind == replica.Boolean:
		typ, v.sql = "BOOLEAN", fmt.Sprint(k.Integer != 0)
	case kind == replica.Date:
		typ, v.sql = "DATE", dateLiteral(k.Integer)
	case kind == replica.Double:
		typ, v.sql = "DOUBLE", "DOUBLE "+wire.Quote(k.Text)
	case kind == replica.Float:
		typ, v.sql = "REAL", "REAL "+wire.Quote(k.Text)
	case kind == replica.UUID:
		if typ = "VARCHAR"; !k.Null {
			v.sql = wire.Quote(strings.Join([]string{k.Text[:8], k.Text[8:12], k.Text[12:16], k.Text[16:20], k.Text[20:]}, "-"))
		}
	default:
		unsupported()
	}
	if k.Null {
		v.sql = cast("NULL", typ)
	}
	return v
}

// text returns a constant's text.
func (v value) text() string {
	require(v.known != nil && !v.known.Null)
	return v.known.Text
}

// integer returns a constant that lies in a range.
func (v value) integer(low, high int64) int64 {
	require(v.known != nil && !v.known.Null && v.known.Integer >= low && v.known.Integer <= high)
	return v.known.Integer
}

// padded restores a char(n)'s trailing blanks.
func (v value) padded() value {
	if v.Pad > 0 {
		v = v.with(fmt.Sprintf("rpad(%s, %d, ' ')", v.sql, v.Pad))
		v.Pad = 0
	}
	return v
}

// equalityKey is equal for equal values of one column. Trino's NaN equals nothing.
func (v value) equalityKey() string {
	switch kind := ducksql.KindOf(v.typ); {
	case v.typ.Is("bpchar") && v.known != nil && !v.known.Null:
		return wire.Quote(strings.TrimRight(v.known.Text, " "))
	case v.typ.Is("bpchar") && v.Pad == 0:
		return "trim(TRAILING ' ' FROM " + v.sql + ")"
	case v.typ.Is("numeric"):
		require(v.isDecimal())
	case v.class() == "float":
		require(!v.Special)
	default:
		require(kind != replica.Interval && kind != replica.Varchar || v.isString() || v.typ.IsEnum())
	}
	return v.sql
}

// orderKey sorts as the values of one column do. Trino compares the bytes of texts.
func (v value) orderKey(collation *tree.Collation) string {
	require(!v.typ.IsEnum() && (!v.isString() || collation != nil && collation.Bytewise))
	return v.equalityKey()
}

// itself requires a value that is its own key, so that it can stand for all that are equal to it.
func (v value) itself() value {
	require(v.equalityKey() == v.sql && !v.Scaled)
	return v
}

// align brings values of one type to one form, and returns them with a value that describes that form.
func align(values []value) ([]value, value) {
	values = slices.Clone(values)
	present := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return v.known != nil && v.known.Null })
	if len(present) == 0 {
		present = values
	}
	form := value{typ: present[0].typ, Form: tree.Form{Pad: present[0].Pad}}
	for _, v := range present {
		form.Digits, form.Scale, form.Special = max(form.Digits, v.Digits), max(form.Scale, v.Scale), form.Special || v.Special
		if v.Pad != form.Pad {
			form.Pad = 0
		}
	}
	if form.typ.Is("numeric") {
		require(form.Digits+form.Scale <= replica.MaxPrecision)
		form.Scaled = slices.ContainsFunc(present, func(v value) bool { return v.Scaled || v.Scale != form.Scale })
	}
	for i, v := range values {
		switch {
		case form.typ.Is("numeric"):
			if values[i] = v.with(v.atScale(form.Scale)); form.Scaled {
				values[i].beside = v.ownScale()
			}
		case form.Pad == 0:
			values[i] = v.padded()
		}
	}
	return values, form
}
