package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
)

func monthsOf(sql string) string {
	return fmt.Sprintf("(datepart('year', %[1]s) * 12 + datepart('month', %[1]s))", sql)
}

func daysOf(sql string) string { return call("datepart", "'day'", sql) }

func microsOf(sql string) string {
	return fmt.Sprintf("(datepart('hour', %[1]s) * 3600000000 + datepart('minute', %[1]s) * 60000000 + datepart('microsecond', %[1]s))", sql)
}

// interval builds one from its three parts.
func interval(months, days, micros string) string {
	return fmt.Sprintf("(to_months(%s) + to_days(%s) + to_microseconds(%s))", cast(months, "INTEGER"), cast(days, "INTEGER"), cast(micros, "BIGINT"))
}

// eachPart builds an interval by treating the three parts of another alike.
func eachPart(sql string, treat func(string) string) string {
	return interval(treat(monthsOf(sql)), treat(daysOf(sql)), treat(microsOf(sql)))
}

// scaleInterval multiplies by a whole number. A fraction would spill from months to days to time.
func scaleInterval(c invocation) (value, bool) {
	span, factor := c.args[0], c.args[1]
	if factor.typ.Is("interval") {
		span, factor = factor, span
	}
	times := func(part string) string { return infix(part, "*", cast(factor.sql, "INTEGER")) }
	product := eachPart(span.sql, times)
	// PostgreSQL multiplies the microseconds as floats, which are exact up to 2^53.
	return c.unless(infix(call("abs", times(microsOf(span.sql))), ">", "9007199254740992"), product), factor.whole && !factor.special
}

func divideInterval(c invocation) (value, bool) {
	return c.orAsked(call("interval_div", c.args[0].sql, cast(c.args[1].sql, "DOUBLE"))), true
}

// addInterval adds to a timestamptz: months, then days, on the session's calendar, and then the time.
func addInterval(c invocation) (value, bool) {
	v, span, z := c.args[0], c.args[1], c.p.sessionZone()
	add := func(v value, amount string) value {
		return typed(v, v.typ, call("check_timestamp", infix(v.sql, c.e.Func.Name, amount)))
	}
	if !v.typ.Is("timestamptz") || IsUTC(z.name) {
		return add(asTimestamp(v), span.sql), true
	}
	k := span.known
	if k == nil || k.null {
		// Most intervals that are computed hold only time.
		calendar := infix(monthsOf(span.sql)+" <> 0", "OR", daysOf(span.sql)+" <> 0")
		return c.unless(calendar, add(v, span.sql).sql), true
	}
	for _, step := range []struct {
		function string
		count    int32
	}{{"to_months", k.months}, {"to_days", k.days}} {
		if step.count != 0 {
			v = c.p.toUTC(z, add(c.p.toLocal(z, v), call(step.function, fmt.Sprint(step.count))))
		}
	}
	return add(v, call("to_microseconds", fmt.Sprint(k.integer))), true
}

// finite serves the operations that DuckDB and PostgreSQL treat differently at infinity.
func finite(t translation) translation {
	return func(c invocation) (value, bool) {
		if anySpecial(c.args) {
			return value{}, false
		}
		return t(c)
	}
}

// age counts on the session's calendar, as PostgreSQL does.
func age(c invocation) (value, bool) {
	times := c.args
	if len(times) == 1 {
		today := &tree.Expr{Op: tree.Keyword, Type: times[0].typ, Text: cast("CURRENT_DATE", times[0].typ.SQL)}
		times = []value{c.p.constant(today), times[0]}
	}
	to, from := c.p.wallClock(times[0]).sql, c.p.wallClock(times[1]).sql
	if to == times[0].sql {
		return value{sql: call("age", to, from)}, true
	}
	// As clocks go back, they can show the later time as the earlier.
	return c.unless(infix(infix(to, "<", from), "<>", infix(times[0].sql, "<", times[1].sql)), call("age", to, from)), true
}

// overlaps compares the start that is later with the other period's end. A NULL counts as an unknown end.
func overlaps(c invocation) (value, bool) {
	var starts, ends []string
	for period := range slices.Chunk(c.args, 2) {
		from, to := period[0], period[1]
		if to.typ.Is("interval") {
			to = c.p.expr(tree.Builtin("+", from.typ, c.e.Args[2*len(starts):][:2]...))
		}
		starts = append(starts, call("least", from.sql, to.sql))
		ends = append(ends, choose(infix(from.sql, ">", to.sql), from.sql, choose(from.sql+" IS NULL", "NULL", to.sql)))
	}
	known := choose(infix(ends[0]+" IS NULL", "OR", ends[1]+" IS NULL"), "NULL", "true")
	after := func(i, j int) string {
		return fmt.Sprintf("WHEN %s > %s THEN (%[1]s < %[3]s OR NOT %[4]s)", starts[i], starts[j], ends[j], known)
	}
	return value{sql: fmt.Sprintf("(CASE %s %s WHEN %s = %s THEN %s END)", after(0, 1), after(1, 0), starts[0], starts[1], known)}, true
}

func negateInterval(c invocation) (value, bool) {
	return value{sql: eachPart(c.args[0].sql, func(part string) string { return infix("0", "-", part) })}, true
}

// truncateInterval cuts only the time, which does not carry over into the days.
func truncateInterval(c invocation) (value, bool) {
	span, micros := c.args[1].sql, microsOf(c.args[1].sql)
	switch step := map[string]string{"hour": "3600000000", "minute": "60000000", "second": "1000000"}[unit(c.args[0])]; {
	case unit(c.args[0]) == "day":
		micros = "0"
	case step == "":
		return value{}, false
	default:
		micros = infix(micros, "-", infix(micros, "%", step))
	}
	return value{sql: interval(monthsOf(span), daysOf(span), micros)}, true
}
