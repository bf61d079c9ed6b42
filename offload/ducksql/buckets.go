package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

const mostBuckets = 9999

// widthBucket takes constant bounds. Versions of PostgreSQL round the quotient in different ways, which cannot
// show while the numbers are this short.
func widthBucket(c invocation) (value, bool) {
	const longest = 12
	x, low, high := c.args[0], c.args[1], c.args[2]
	count, ok := c.args[3].within(1, mostBuckets)
	from, to := low.rational(), high.rational()
	if !ok || from == nil || to == nil || from.Cmp(to) >= 0 || x.special || span(c.args[1:3]).digits+span(c.args[:3]).scale >= longest {
		return value{}, false
	}
	keys := numberKeys(c.args[:3])
	place := x.term().then("-", low.term()).then("*", given(fmt.Sprint(count))).then("/", high.term().then("-", low.term())).then("f")
	inside := infix(cast(place.call("num_digits"), "INTEGER"), "+", "1")
	return value{sql: choose(infix(keys[0], "<", keys[1]), "0", choose(infix(keys[0], ">=", keys[2]), fmt.Sprint(count+1), inside))}, true
}

// floatBucket takes constant bounds. Versions of PostgreSQL multiply and divide in a different order, so it asks
// about the few values for which that shows.
func floatBucket(c invocation) (value, bool) {
	const largest = 1e100
	x, low, high := c.args[0].sql, c.args[1], c.args[2]
	count, ok := c.args[3].within(1, mostBuckets)
	if !ok || low.known == nil || high.known == nil || low.known.null || high.known.null ||
		!(-largest < low.known.float && low.known.float < high.known.float && high.known.float < largest) {
		return value{}, false
	}
	along, width := infix(x, "-", low.sql), infix(high.sql, "-", low.sql)
	first := fmt.Sprintf("floor(%d * %s / %s + 1)", count, along, width)
	second := fmt.Sprintf("least(floor(%d * (%s / %s)) + 1, %[1]d)", count, along, width)
	doubtful := fmt.Sprintf("(isnan(%s) OR %[1]s >= %s AND %[1]s < %[3]s AND %s <> %s)", x, low.sql, high.sql, first, second)
	bucket := fmt.Sprintf("CASE WHEN %s < %s THEN 0 WHEN %[1]s >= %[3]s THEN %d ELSE %s END", x, low.sql, high.sql, count+1, cast(first, "INTEGER"))
	return value{sql: c.unless(doubtful, bucket).sql}, true
}

// thresholdBucket spells out PostgreSQL's binary search, which gives some answer even if the thresholds are not in order.
func thresholdBucket(c invocation) (value, bool) {
	const mostThresholds = 64
	x, array := c.args[0], c.args[1]
	// One dimension has one brace.
	if text, ok := array.text(); !ok || strings.Count(text, "{") != 1 || array.typ.Element != x.typ.OID {
		return value{}, false
	}
	thresholds := c.p.elements(array, x.typ)
	if len(thresholds) > mostThresholds || slices.ContainsFunc(thresholds, func(v value) bool { return v.known.null }) {
		return value{}, false
	}
	keys, ok := c.p.comparable(tree.Builtin("<", tree.BoolType), append(thresholds, x))
	if !ok {
		return value{}, false
	}
	key := keys[len(thresholds)]
	var search func(from, to int) string
	search = func(from, to int) string {
		if from == to {
			return fmt.Sprint(from)
		}
		middle := (from + to) / 2
		return choose(infix(key, "<", keys[middle]), search(from, middle), search(middle+1, to))
	}
	return value{sql: choose(key+" IS NULL", "NULL", search(0, len(thresholds)))}, true
}
