package ducksql

import (
	"encoding/json"
	"fmt"
	"slices"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// longList is the most constants that are printed one by one. DuckDB's parser takes 12 KB for each, so more go into
// one string.
const longList = 200

// unnestRows reads a JSON array of arrays of text.
func unnestRows(json string) string {
	return call("unnest", call("from_json_strict", json, `'[["VARCHAR"]]'`))
}

// packed prints columns of constants as one FROM item, and returns the value of each column. It is false for a short
// list, and for one that holds anything else.
func (p *printer) packed(columns ...[]value) (from string, values []value, ok bool) {
	if len(columns) == 0 || len(columns[0]) <= longList {
		return "", nil, false
	}
	rows, row := make([][]*string, len(columns[0])), p.name("e")
	for i, cells := range columns {
		for n, v := range cells {
			if v.known == nil || v.typ != cells[0].typ {
				return "", nil, false
			}
			rows[n] = append(rows[n], v.known.packed(v.typ))
		}
		values = append(values, unpacked(fmt.Sprintf("%s[%d]", row, i+1), cells))
	}
	text := string(eligibility.Must(json.Marshal(rows)))
	return fmt.Sprintf("%s AS %s(%s)", unnestRows(wire.Quote(text)), p.name("r"), row), values, true
}

// packed is a constant as unpacked reads it.
func (k *constant) packed(t *tree.Type) *string {
	switch kind := KindOf(t); {
	case k.null:
		return nil
	case kind == replica.Interval:
		return new(fmt.Sprintf("%d months %d days %d microseconds", k.months, k.days, k.integer))
	case k.text == "" && kind != replica.Varchar:
		return new(fmt.Sprint(k.integer))
	}
	return &k.text
}

// unpacked reads a text that is one of some constants.
func unpacked(text string, cells []value) value {
	v := opaque(cast(text, cells[0].kind()), cells[0].typ, cells[0].collation)
	v.special = anySpecial(cells)
	count := func(kind, from string) string {
		return choose(call("suffix", text, "'infinity'"), v.sql, fmt.Sprintf(from, cast(text, kind)))
	}
	switch KindOf(v.typ) {
	case replica.Date:
		v.sql = count("INTEGER", "DATE '2000-01-01' + %s")
	case replica.Timestamp:
		v.sql = count("BIGINT", fmt.Sprintf("make_timestamp(%%s + %d)", epochDays*microsPerDay))
	default:
	}
	if bounds := span(cells); v.typ.Is("numeric") {
		if v.digits, v.scale = bounds.digits, bounds.scale; v.fits() {
			return v.asDecimal()
		}
	}
	return v
}

// among prints a test of whether the first value is one of the others.
func (c invocation) among(values []value) (string, bool) {
	from, items, long := c.p.packed(values[1:])
	if long {
		values = append(slices.Clip(values[:1]), items...)
	}
	keys, ok := c.p.comparable(c.e, values)
	switch {
	case !ok:
		return "", false
	case !long:
		return infix(keys[0], "IN", "("+list(keys[1:])+")"), true
	}
	sql := infix(keys[0], "IN", "("+subqueryMark+"SELECT "+keys[1]+" FROM "+from+")")
	if c.p.sealed {
		// DuckDB would make it a join, and might put that off until others have seen the rows that it drops.
		sql = cast(cast(sql, "INTEGER"), "BOOLEAN")
	}
	return sql, true
}
