package ducksql

import (
	"regexp"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/tochar"
)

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

// toChar formats the common keys itself. It leaves the others to PostgreSQL, but first drops what the format cannot
// show, so that few distinct values are left to ask about.
func toChar(c invocation) (value, bool) {
	format, ok := c.args[1].text()
	if !ok {
		return value{}, false
	}
	if _, common := tochar.Parse(format); common {
		return c.orAsked(call("pg_to_char", c.p.wallClock(c.args[0]).sql, c.args[1].sql)), true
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
		coarse := typed(local, tree.TimestampType, call("date_trunc", "'"+grain.unit+"'", local.sql))
		return c.p.ask(c.e.Type, c.e.Collation, template("pg_catalog.to_char(%s, %s)"), coarse, c.args[1]), true
	}
	return value{}, false
}
