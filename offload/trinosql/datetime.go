package trinosql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// A timestamp is a count of microseconds since 1970, and a date is Trino's own.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	epoch  = "DATE '1970-01-01'"
	// mostSteps is the longest array that Trino takes.
	mostSteps = 254
)

var lengths = map[string]int64{"day": day, "hour": hour, "minute": minute, "second": second}

func dateLiteral(days int64) string {
	if date := time.Unix(days*86400, 0).UTC(); date.Year() >= 1 && date.Year() <= 9999 {
		return "DATE '" + date.Format(time.DateOnly) + "'"
	}
	return call("date_add", "'day'", bigint(days), epoch)
}

func floor(sql string, unit int64) string {
	return fmt.Sprintf("(%[1]s - (%[1]s %% %[2]d + %[2]d) %% %[2]d)", sql, unit)
}

// timestamp makes a date its midnight.
func (p *printer) timestamp(v value) value {
	// Later midnights overflow.
	const lastDay = 100_000_000
	switch {
	case !v.typ.Is("date"):
		return v
	case v.known != nil:
		k := *v.known
		require(k.Integer < lastDay)
		k.Integer *= day
		return constant(tree.TimestampType, k)
	}
	require(!v.Special)
	p.fallible()
	return midnight(v.sql)
}

func midnight(date string) value {
	return value{sql: infix(call("date_diff", "'day'", epoch, date), "*", bigint(day)), typ: tree.TimestampType, day: date}
}

// date is that of a finite date or timestamp.
func (v value) date() string {
	switch {
	case v.typ.Is("date"):
		return v.sql
	case v.day != "":
		return v.day
	}
	return call("date_add", "'day'", infix(floor(v.sql, day), "/", bigint(day)), epoch)
}

// shift moves between UTC and the session's zone, by offsets that PostgreSQL has tabulated. A time outside the table
// raises an error.
func (p *printer) shift(v value, to *tree.Type) value {
	if v.typ = to; p.speller.InUTC() || v.known != nil && v.known.Null {
		return v
	}
	var starts, offsets []int64
	for step := range strings.SplitSeq(p.speller.Offsets(to), ",") {
		start, offset, _ := strings.Cut(step, ":")
		if starts = append(starts, second*eligibility.Must(strconv.ParseInt(start, 10, 64))); offset != "" {
			offsets = append(offsets, second*eligibility.Must(strconv.ParseInt(offset, 10, 64)))
		}
	}
	if v.known != nil {
		k := *v.known
		after, _ := slices.BinarySearch(starts, k.Integer+1)
		require(after > 0 && after < len(starts))
		k.Integer += offsets[after-1]
		return constant(to, k)
	}
	require(len(starts) <= mostSteps && !v.Special)
	p.fallible()
	array := func(numbers []int64, format string) string {
		return "ARRAY[" + list(mapped(numbers, func(n int64) string { return fmt.Sprintf(format, n/second) })) + "]"
	}
	step := call("width_bucket", cast(v.sql, "DOUBLE"), array(starts, "%de6"))
	return v.with(fmt.Sprintf("(%s + %s[%s] * %s)", v.sql, array(offsets, "%d"), step, bigint(second)))
}

// wallClock is a finite date or time as the session's clock shows it.
func (p *printer) wallClock(v value) value {
	if require(!v.Special); v.typ.Is("timestamptz") {
		return p.shift(v, tree.TimestampType)
	}
	return v
}

func castMoment(c invocation) value {
	v := c.p.wallClock(c.args[0])
	switch {
	case c.e.Type.Is("date"):
		return value{sql: v.date()}
	case c.e.Type.Is("timestamptz"):
		return c.p.shift(c.p.timestamp(v), tree.TimestamptzType)
	}
	return c.p.timestamp(v)
}

// momentKeys compares dates as they are where it can, so that the filter reaches the scan.
func (p *printer) momentKeys(values []value) []string {
	zoned := slices.ContainsFunc(values, func(v value) bool { return v.typ.Is("timestamptz") })
	timed := slices.ContainsFunc(values, func(v value) bool {
		return !v.typ.Is("date") && (v.known == nil || v.known.Null || v.known.Integer%day != 0)
	})
	dated := slices.ContainsFunc(values, func(v value) bool { return v.typ.Is("date") && v.known == nil })
	return mapped(values, func(v value) string {
		switch {
		case zoned && !v.typ.Is("timestamptz"):
			return p.shift(p.timestamp(v), tree.TimestamptzType).sql
		case zoned || timed || !dated:
			return p.timestamp(v).sql
		case !v.typ.Is("date"):
			return dateLiteral(v.known.Integer / day)
		}
		return v.sql
	})
}

func unit(v value) string { return strings.TrimSuffix(strings.ToLower(v.text()), "s") }

func dateTrunc(c invocation) value {
	name, v := unit(c.args[0]), c.args[1]
	local := c.p.wallClock(v)
	var start value
	switch length := lengths[name]; {
	case slices.Contains([]string{"year", "quarter", "month", "week"}, name):
		start = midnight(call("date_trunc", "'"+name+"'", local.date()))
	case length == 0:
		unsupported()
	case length < day && local.sql != v.sql:
		// Below a day, the moment keeps its offset even where the wall clock is ambiguous.
		return value{sql: fmt.Sprintf("(%s - (%s %% %[3]d + %[3]d) %% %[3]d)", v.sql, local.sql, length)}
	default:
		start = value{sql: floor(local.sql, length)}
	}
	if v.typ.Is("timestamptz") {
		return c.p.shift(start, tree.TimestamptzType)
	}
	return start
}

// dateFields have up to seven digits. There is no year 0: Trino's is 1 BC.
var dateFields = map[string]string{
	"year": "(year(%[1]s) - CAST(%[1]s < DATE '0001-01-01' AS BIGINT))", "quarter": "quarter(%s)", "month": "month(%s)", "week": "week(%s)",
	"day": "day(%s)", "dow": "(day_of_week(%s) %% 7)", "isodow": "day_of_week(%s)", "doy": "day_of_year(%s)",
}

// extract serves EXTRACT, which gives a numeric, and date_part, which gives a float.
func extract(c invocation) value {
	name, v := unit(c.args[0]), c.p.wallClock(c.args[1])
	var sql string
	if format, ok := dateFields[name]; ok {
		sql = fmt.Sprintf(format, v.date())
	} else {
		whole := map[string]int64{"hour": day, "minute": hour}[name]
		require(whole > 0 && !v.typ.Is("date"))
		sql = fmt.Sprintf("((%s %% %[2]d + %[2]d) %% %[2]d / %d)", v.sql, whole, lengths[name])
	}
	if c.e.Type.Is("float8") {
		return value{sql: cast(sql, "DOUBLE")}
	}
	return decimal(sql, 7, 0)
}

func subtractDates(c invocation) value {
	require(!c.args[0].Special && !c.args[1].Special)
	return value{sql: call("date_diff", "'day'", c.args[1].sql, c.args[0].sql), Form: tree.Form{Digits: integerDigits["int4"]}}
}

// addInterval takes a constant span of a fixed length, and a result in the years 1 to 9999.
func addInterval(c invocation) value {
	const first, last, mostDays = -62135596800 * second, 253402300800 * second, 1_000_000
	v := c.p.timestamp(c.args[0])
	require(c.e.Args[1].Constant && !v.Special)
	span := c.p.speller.Constant(c.e.Args[1])
	require(!span.Null && span.Months == 0 && max(span.Days, -span.Days) < mostDays && max(span.Integer, -span.Integer) < mostDays*day)
	require(span.Days == 0 || !v.typ.Is("timestamptz") || c.p.speller.InUTC())
	sum := infix(v.sql, c.e.Func.Name, bigint(int64(span.Days)*day+span.Integer))
	return value{sql: c.p.unless(fmt.Sprintf("%s NOT BETWEEN %d AND %d", sum, first, last), sum)}
}
