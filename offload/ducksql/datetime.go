package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// zone is a time zone: the session's, or one that a constant names.
type zone struct {
	name    string
	session bool
}

func (p *printer) sessionZone() zone { return zone{p.source.Parameter("TimeZone"), true} }

// IsUTC reports whether a zone's name is one of UTC's.
func IsUTC(name string) bool {
	return slices.Contains([]string{"utc", "etc/utc", "gmt", "etc/gmt"}, strings.ToLower(name))
}

func typed(v value, t *tree.Type, sql string) value {
	return value{sql: sql, typ: t, special: v.special}
}

func asTimestamp(v value) value {
	if v.typ.Is("date") {
		return typed(v, tree.TimestampType, cast(v.sql, "TIMESTAMP"))
	}
	return v
}

func (p *printer) toLocal(z zone, v value) value { return p.shift(z, v, tree.TimestampType) }

func (p *printer) toUTC(z zone, v value) value { return p.shift(z, v, tree.TimestamptzType) }

// shift moves between UTC and a zone by offsets that PostgreSQL tabulated, so that its own rules and its
// own zone files decide. Times outside the table are asked about.
func (p *printer) shift(z zone, v value, to *tree.Type) value {
	if IsUTC(z.name) {
		return typed(v, to, v.sql)
	}
	convert := func(operand string) string {
		if z.session {
			return cast(operand, to.SQL)
		}
		return call("pg_catalog.timezone", wire.Quote(z.name)+"::pg_catalog.text", operand)
	}
	steps := eligibility.Must(p.source.Offsets(convert, to == tree.TimestampType))
	slow := p.rarely(func() value { return p.ask(to, nil, func(a []string) string { return convert(a[0]) }, v) })
	return typed(v, to, call("coalesce", call("step_shift", v.sql, wire.Quote(steps)), choose(v.sql+" IS NULL", "NULL", slow)))
}

// wallClock is a date, timestamp or timestamptz as the session's clock shows it.
func (p *printer) wallClock(v value) value {
	if v.typ.Is("timestamptz") {
		return p.toLocal(p.sessionZone(), v)
	}
	return v
}

// atTimeZone serves timezone(zone, time).
func atTimeZone(c invocation) (value, bool) {
	name, v := c.args[0], c.args[1]
	to := tree.TimestampType
	if v.typ.Is("timestamp") {
		to = tree.TimestamptzType
	}
	if text, ok := name.text(); ok {
		return c.p.shift(zone{name: text}, v, to), true
	}
	if v.special || c.p.sealed {
		return value{}, false
	}
	// With a zone per row, ask for the offset once per zone and day; it is NULL on a day when it changes.
	offset := func(moment string) string {
		return fmt.Sprintf("(%s OPERATOR(pg_catalog.-) %s)",
			call("pg_catalog.date_part", "'epoch'", call("pg_catalog.timezone", "%[1]s", moment)), call("pg_catalog.date_part", "'epoch'", moment))
	}
	start, end := offset("%[2]s"), offset("(%[2]s OPERATOR(pg_catalog.+) INTERVAL '24 hours')")
	steady := fmt.Sprintf("CASE WHEN %s OPERATOR(pg_catalog.=) %s THEN pg_catalog.int8(%[1]s) END", start, end)
	day := typed(v, v.typ, call("date_trunc", "'day'", v.sql))
	seconds := c.p.ask(tree.Int8Type, nil, template(steady), name, day)
	return c.result(call("coalesce", infix(v.sql, "+", call("to_seconds", seconds.sql)), c.p.askFor(c.e, c.args).sql)), true
}

func castMoment(c invocation) (value, bool) {
	v := c.p.wallClock(c.args[0])
	switch to := c.e.Type; {
	case to.Is("timestamptz"):
		return c.p.toUTC(c.p.sessionZone(), asTimestamp(v)), true
	case to.Is("time") && v.special:
		return value{}, false
	default:
		return c.result(cast(v.sql, string(KindOf(to)))), true
	}
}

// unit returns the field that a constant names, in the singular.
func unit(v value) string {
	text, _ := v.text()
	return strings.TrimSuffix(strings.ToLower(text), "s")
}

var (
	dateUnits = []string{"year", "quarter", "month", "week", "day"}
	timeUnits = []string{"hour", "minute", "second", "millisecond"}
)

func dateTrunc(c invocation) (value, bool) {
	name, v, z := unit(c.args[0]), c.args[1], c.p.sessionZone()
	if !slices.Contains(dateUnits, name) && !slices.Contains(timeUnits, name) {
		return value{}, false
	}
	if len(c.args) == 3 {
		text, ok := c.args[2].text()
		if !ok {
			return value{}, false
		}
		z = zone{name: text}
	}
	truncate := func(v value) value { return typed(v, tree.TimestampType, call("date_trunc", "'"+name+"'", v.sql)) }
	if v.typ.Is("timestamp") || IsUTC(z.name) {
		return truncate(v), true
	}
	local := c.p.toLocal(z, v)
	if slices.Contains(dateUnits, name) {
		return c.p.toUTC(z, truncate(local)), true
	}
	// Below a day, the moment keeps its offset even where the wall clock is ambiguous.
	return c.result(infix(v.sql, "-", infix(local.sql, "-", truncate(local).sql))), !v.special
}

func dateBin(c invocation) (value, bool) {
	stride, v, origin := c.args[0].known, c.args[1], c.args[2]
	if stride == nil || stride.months != 0 || anySpecial(c.args) || stride.days > 1e5 || stride.days < 0 || stride.integer < 0 {
		return value{}, false
	}
	width := stride.integer + int64(stride.days)*microsPerDay
	past := infix(call("epoch_us", v.sql), "-", call("epoch_us", origin.sql))
	sql := fmt.Sprintf("make_timestamp(epoch_us(%s) - (%s %% %[3]d + %[3]d) %% %[3]d)", v.sql, past, width)
	return c.result(call("check_timestamp", sql)), width > 0
}

// field is a part of a time: an integer of up to digits digits, to be divided by 10^scale.
type field struct {
	format        string
	digits, scale int
}

// There is no year 0: DuckDB's is 1 BC.
var dateFields = map[string]field{
	"year":    {"(year(%[1]s) - CAST(year(%[1]s) <= 0 AS INTEGER))", 7, 0},
	"isoyear": {"(isoyear(%[1]s) - CAST(isoyear(%[1]s) <= 0 AS INTEGER))", 7, 0},
	"quarter": {"quarter(%s)", 1, 0}, "month": {"month(%s)", 2, 0}, "week": {"week(%s)", 2, 0}, "day": {"day(%s)", 2, 0},
	"dow": {"dayofweek(%s)", 1, 0}, "isodow": {"isodow(%s)", 1, 0}, "doy": {"dayofyear(%s)", 3, 0},
}

var timeFields = map[string]field{
	"hour": {"hour(%s)", 2, 0}, "minute": {"minute(%s)", 2, 0}, "second": {"microsecond(%s)", 8, 6},
	"millisecond": {"microsecond(%s)", 8, 3}, "microsecond": {"microsecond(%s)", 8, 0},
}

func (p *printer) field(name string, v value) (f field, of string, ok bool) {
	switch {
	case v.typ.Is("interval") && name == "epoch":
		// A year counts 365.25 days here, not twelve months of 30.
		return field{"(epoch_us(%[1]s) + datepart('year', %[1]s) * 453600000000)", 19, 6}, v.sql, true
	case v.typ.Is("interval") && name == "second":
		return field{"datepart('microsecond', %s)", 8, 6}, v.sql, true
	case v.typ.Is("interval"):
		return field{"datepart('" + name + "', %s)", 10, 0}, v.sql, slices.Contains([]string{"year", "month", "day", "hour", "minute"}, name)
	case v.special && !v.typ.Is("time"):
		return f, "", false
	case name == "epoch" && v.typ.Is("date"):
		return field{"((%s - DATE '1970-01-01') * 86400)", 15, 0}, v.sql, true
	case name == "epoch":
		return field{"epoch_us(%s)", 19, 6}, v.sql, true
	}
	if f, ok = dateFields[name]; !ok || v.typ.Is("time") {
		f, ok = timeFields[name]
		ok = ok && !v.typ.Is("date")
	}
	return f, p.wallClock(v).sql, ok
}

// extract serves EXTRACT, which gives a numeric, and date_part, which gives a float.
func extract(c invocation) (value, bool) {
	f, of, ok := c.p.field(unit(c.args[0]), c.args[1])
	if !ok {
		return value{}, false
	}
	count := fmt.Sprintf(f.format, of)
	switch {
	case c.e.Type.Is("float8") && f.scale == 0:
		return value{sql: cast(count, "DOUBLE"), whole: true}, true
	case c.e.Type.Is("float8") && unit(c.args[0]) == "second":
		return value{sql: fmt.Sprintf("(%[1]s // 1000000 + (%[1]s %% 1000000) / 1e6)", count)}, true
	case c.e.Type.Is("float8") && c.args[1].typ.Is("interval"):
		// PostgreSQL adds the parts up as floats, in this order.
		return value{sql: fmt.Sprintf("(%s / 1e6 + 31557600e0 * datepart('year', %s) + 2592000e0 * datepart('month', %[2]s) + 86400e0 * %s)",
			cast(microsOf(of), "DOUBLE"), of, daysOf(of))}, true
	case c.e.Type.Is("float8"):
		return value{sql: infix(cast(count, "DOUBLE"), "/", "1e6")}, unit(c.args[0]) == "epoch" && family(c.args[1].typ) == "moment"
	}
	return pointed(count, f.digits-f.scale, f.scale), true
}

// makeDate leaves the years before 1, which PostgreSQL counts in another way, to PostgreSQL.
func makeDate(c invocation) (value, bool) {
	return c.unless(c.args[0].sql+" NOT BETWEEN 1 AND 9999", call("make_date", mapped(c.args, sqlOf)...)), true
}

// fromEpoch serves to_timestamp. A fraction of a second is rounded in a way of PostgreSQL's own.
func fromEpoch(c invocation) (value, bool) {
	seconds := c.args[0].sql
	usual := fmt.Sprintf("(%[1]s BETWEEN 0 AND 8e9 AND %[1]s = trunc(%[1]s))", seconds)
	return c.unless("NOT "+usual, call("make_timestamp", infix(cast(seconds, "BIGINT"), "*", "1000000"))), true
}
