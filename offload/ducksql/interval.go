package ducksql

import (
	"fmt"
	"regexp"
	"strings"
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

var (
	quotedInFormat = regexp.MustCompile(`"[^"\\]*"`)
	// grains pairs the keys of to_char with the unit within which they cannot change, finest first.
	grains = []struct {
		keys *regexp.Regexp
		unit string
	}{
		{regexp.MustCompile(`SS|MS|US|FF|TZ|OF|\\|"`), ""},
		{regexp.MustCompile(`MI`), "minute"},
		{regexp.MustCompile(`HH|[AP]\.?M`), "hour"},
		{regexp.MustCompile(`[DWJI]`), "day"},
		{regexp.MustCompile(``), "month"},
	}
)

// toChar leaves formatting to PostgreSQL, but first drops what the format cannot show, so that few distinct
// values are left to ask about.
func toChar(c invocation) (value, bool) {
	format, ok := c.args[1].text()
	if !ok {
		return value{}, false
	}
	keys := strings.ToUpper(quotedInFormat.ReplaceAllString(format, " "))
	for _, grain := range grains {
		if !grain.keys.MatchString(keys) {
			continue
		}
		if grain.unit == "" {
			break
		}
		local := c.p.wallClock(c.args[0])
		coarse := typed(local, timestampType, call("date_trunc", "'"+grain.unit+"'", local.sql))
		return c.p.ask(c.e.Type, c.e.Collation, template("pg_catalog.to_char(%s, %s)"), coarse, c.args[1]), true
	}
	return value{}, false
}
