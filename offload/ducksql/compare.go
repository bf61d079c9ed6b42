package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

var (
	comparisons = []string{"=", "<>", "<", "<=", ">", ">="}
	matching    = strings.Fields("~~ !~~ ~~* !~~* ~ !~ ~* !~*")
)

// equalityKey is equal for equal values of one column.
func equalityKey(v value) (string, bool) {
	switch t := v.typ; {
	case t.Is("numeric"):
		return v.numberKey(), true
	case t.Is("bpchar"):
		return v.trimmed(), true
	case t.Is("interval"):
		// DuckDB would take equal intervals for one another, and '1 month' does not print as '30 days'.
		return call("epoch_us", v.sql), true
	case t.Is("jsonb"):
		return call("jsonb_key", v.sql), true
	case t.Is("json", "_numeric", "_bpchar"):
		return "", false
	}
	// DuckDB too counts NaN as the greatest float.
	return v.sql, KindOf(v.typ) != replica.Varchar || Textual(v.typ)
}

// orderKey sorts as the values of one column do.
func orderKey(v value, collation *tree.Collation) (string, bool) {
	switch t := v.typ; {
	case t.IsEnum():
		if label, ok := v.text(); ok {
			return fmt.Sprint(slices.Index(t.Labels, label) + 1), true
		}
		return call("list_position", "["+list(mapped(t.Labels, wire.Quote))+"]", v.sql), len(t.Labels) > 0
	case isString(t):
		key, _ := equalityKey(v)
		return key, collation != nil && collation.Bytewise
	case t.Is("oid"):
		return cast(v.sql, "BIGINT"), true
	case t.Is("money"):
		return cents(v), true
	case t.Is("numeric") || KindOf(t) != replica.Varchar:
		return equalityKey(v)
	}
	return "", false
}

// comparable returns keys that DuckDB compares as the operator of e compares the values.
func (p *printer) comparable(e *tree.Expr, values []value) ([]string, bool) {
	if !e.Func.Builtin || !slices.Contains(comparisons, e.Func.Name) {
		return nil, false
	}
	first := values[0].typ
	for _, v := range values {
		if family(v.typ) != family(first) {
			return nil, false
		}
	}
	p.plan.CanFail = p.plan.CanFail || first.Is("interval")
	switch family(first) {
	case "numeric":
		return numberKeys(values), true
	case "moment":
		return p.momentKeys(values), true
	case "float":
		if e.Func.Name == "=" && !slices.ContainsFunc(values, func(v value) bool { return v.known != nil }) {
			// DuckDB would apply a filter on one of two equal columns to the other, though 0 and -0 print differently.
			return mapped(values, func(v value) string { return infix(v.sql, "+", "0") }), true
		}
	}
	keys := make([]string, len(values))
	for i, v := range values {
		var ok bool
		if e.Func.Name == "=" || e.Func.Name == "<>" {
			keys[i], ok = equalityKey(v)
		} else {
			keys[i], ok = orderKey(v, e.Input)
		}
		if !ok {
			return nil, false
		}
	}
	return keys, true
}

// family names the types that compare with one another.
func family(t *tree.Type) string {
	switch {
	case t.Is("date", "timestamp", "timestamptz"):
		return "moment"
	case t.Is("name"):
		return "text"
	case t.Builtin == "" || t.Element != 0 || class(t) == "range":
		return t.SQL
	}
	return class(t)
}

func (p *printer) momentKeys(values []value) []string {
	zoned := slices.ContainsFunc(values, func(v value) bool { return v.typ.Is("timestamptz") })
	dated := values[0].typ.Is("date")
	return mapped(values, func(v value) string {
		switch {
		case zoned && !v.typ.Is("timestamptz"):
			return p.toUTC(p.sessionZone(), asTimestamp(v)).sql
		case !zoned && dated && v.typ.Is("timestamp") && v.known != nil && v.known.integer%microsPerDay == 0:
			// Compared as dates, the filter reaches the scan.
			return cast(v.sql, "DATE")
		}
		return v.sql
	})
}

func (c invocation) compare() (value, bool) {
	if c.e.Op == tree.In {
		sql, ok := c.among(c.args)
		return value{sql: sql}, ok
	}
	if v, ok := c.compareQuotient(); ok {
		return v, true
	}
	keys, ok := c.p.comparable(c.e, c.args)
	if !ok && c.e.Op == tree.Call {
		return c.compareCollated()
	} else if !ok {
		return value{}, false
	}
	if c.e.Op == tree.Distinct {
		return value{sql: infix(keys[0], "IS DISTINCT FROM", keys[1])}, true
	}
	return value{sql: infix(keys[0], c.e.Func.Name, keys[1])}, true
}

// anyOfArray prints = ANY and <> ALL of a constant array as a list.
func (c invocation) anyOfArray() (value, bool) {
	array, left := c.args[1], c.args[0]
	element := c.e.Element
	switch {
	case c.e.All && c.e.Func.Name != "<>", !c.e.All && c.e.Func.Name != "=":
		return c.eachOfArray()
	case array.known == nil || array.known.null:
		return c.anyOfColumn()
	}
	items := c.p.elements(array, element)
	if len(items) == 0 {
		return value{sql: fmt.Sprint(c.e.All)}, true
	}
	sql, ok := c.among(append([]value{left}, items...))
	if c.e.All {
		sql = "(NOT " + sql + ")"
	}
	return value{sql: sql}, ok
}

// eachOfArray prints any other comparison, or a pattern, once for each item of a short constant array.
func (c invocation) eachOfArray() (value, bool) {
	const mostItems = 32
	name, array := c.e.Func.Name, c.args[1]
	if array.known == nil || array.known.null || array.known.expr == nil || !slices.Contains(comparisons, name) && !slices.Contains(matching, name) {
		return value{}, false
	}
	items := c.p.elements(array, c.e.Element)
	if len(items) > mostItems {
		return value{}, false
	}
	one := *c.e
	one.Op, one.Args = tree.Call, []*tree.Expr{c.e.Args[0], {Op: tree.Null, Type: c.e.Element}}
	tests, join := []string{fmt.Sprint(c.e.All)}, " OR "
	if c.e.All {
		join = " AND "
	}
	for _, item := range items {
		test, ok := invocation{c.p, &one, []value{c.args[0], item}}.native()
		if !ok {
			return value{}, false
		}
		tests = append(tests, test.sql)
	}
	return value{sql: "(" + strings.Join(tests, join) + ")"}, true
}

// countNulls serves num_nulls and num_nonnulls.
func countNulls(test string) translation {
	return func(c invocation) (value, bool) {
		counts := mapped(c.args, func(v value) string { return cast(infix(v.sql, "IS", test), "INTEGER") })
		return value{sql: "(" + strings.Join(counts, " + ") + ")"}, !slices.ContainsFunc(c.args, func(v value) bool { return v.typ.IsPseudo() && !v.typ.Is("unknown") })
	}
}

// extreme prints GREATEST and LEAST, which keep the first of equal values.
func (c invocation) extreme() (value, bool) {
	args, form := align(c.args)
	key, ok := orderKey(form.with(args[0].sql), c.e.Input)
	if !ok || key != args[0].sql {
		return value{}, false
	}
	form.sql = call(c.e.Text, mapped(args, sqlOf)...)
	if form.scaleSQL != "" {
		form.scaleSQL = "NULL"
		for _, arg := range slices.Backward(args) {
			form.scaleSQL = choose(infix(arg.sql, "=", form.sql), arg.scaleSQL, form.scaleSQL)
		}
	}
	return form, true
}
