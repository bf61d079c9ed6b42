package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// value is a PostgreSQL value as DuckDB computes it.
type value struct {
	sql       string
	typ       *tree.Type
	collation *tree.Collation
	number
	// pad is the width of a char(n) that sql gives without its trailing blanks.
	pad int
	// present is the condition under which a row is not NULL, if it can be.
	present string
	// special is set unless the value is known never to be NaN or infinite.
	special bool
	// whole is set for a float that holds a whole number.
	whole bool
	// origin is the column that it has about as many distinct values as, if there is one.
	origin Origin
	// depth is how many correlated subqueries enclose the block that made it a column.
	depth int
	// known is set for a constant, remote for the result of an ask, and formula for a spelled numeric that has one.
	known   *constant
	remote  *remote
	formula *formula
}

// KindOf is the DuckDB type in which values of a type travel.
func KindOf(t *tree.Type) replica.Kind { return replica.StorageOf(t.OID, -1).Kind }

func (v value) kind() string { return string(KindOf(v.typ)) }

// with returns the same sort of value, computed another way.
func (v value) with(sql string) value {
	v.sql, v.known, v.remote = sql, nil, nil
	return v
}

// rowOf prints a row from some form of each of its fields.
func (v value) rowOf(fields []string) string {
	if v.present != "" {
		return choose(v.present, call("row", fields...), "NULL")
	}
	return call("row", fields...)
}

func sqlOf(v value) string { return v.sql }

func anySpecial(values []value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.special })
}

// opaque is a value of which nothing is known but its type.
func opaque(sql string, t *tree.Type, collation *tree.Collation) value {
	v := value{sql: sql, typ: t, collation: collation, special: true}
	if t.Is("numeric") {
		v.number = anyNumber
	}
	return v
}

// single folds a value that takes two columns into one.
func (v value) single() value {
	if v.scaleSQL != "" {
		return v.asText()
	}
	return v
}

// padded restores a char(n)'s trailing blanks.
func (v value) padded() value {
	if v.pad > 0 {
		v = v.with(fmt.Sprintf("rpad(%s, %d, ' ')", v.sql, v.pad))
		v.pad = 0
	}
	return v
}

// trimmed is a bpchar as it compares.
func (v value) trimmed() string {
	switch {
	case v.pad > 0:
		return v.sql
	case v.known != nil && !v.known.null:
		return quoteTrimmed(v.known.text)
	}
	return call("rtrim", v.sql, "' '")
}

// plain is the one form that any value of its type can take: the form of opaque.
func (v value) plain() string {
	if v.typ.Is("numeric") {
		return v.asText().sql
	}
	return v.padded().sql
}

// align brings values of one type to one form, and returns them with a value that describes that form.
func align(values []value) ([]value, value) {
	values = slices.Clone(values)
	var present []value
	for _, v := range values {
		if v.known == nil || !v.known.null {
			present = append(present, v)
		}
	}
	if len(present) == 0 {
		present = values
	}
	form := present[0].with("")
	form.special = anySpecial(present)
	for _, v := range present {
		form.whole = form.whole && v.whole
		if v.pad != form.pad {
			form.pad = 0
		}
	}
	if form.number = (number{}); form.typ.Is("numeric") {
		form.number = commonNumber(present)
	}
	for i, v := range values {
		if form.typ.Is("numeric") {
			values[i] = v.inForm(form.number)
		} else if form.pad == 0 {
			values[i] = v.padded()
		}
	}
	return values, form
}

// LosesNaN reports a type whose text drops the sign of a NaN, which its binary form shows.
func LosesNaN(t *tree.Type) bool { return t.Is("_float4", "_float8") }

// Textual types are held as the text that the session would print, and are equal only if that is.
func Textual(t *tree.Type) bool {
	return t.IsEnum() || t.Is("text", "varchar", "bpchar", "name", "json", "jsonb", "numeric", "inet", "cidr", "macaddr", "oid", "regclass", "money",
		"_text", "_varchar", "_bpchar", "_int2", "_int4", "_int8", "_bool", "_numeric", "_uuid")
}
