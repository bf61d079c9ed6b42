package ducksql

import (
	"regexp"
	"strings"

	"accelproxy/offload/pgsql"
)

// The parts of the patterns that mean the same to PostgreSQL and to RE2 on ASCII text: no back-references,
// look-around, word boundaries, embedded options or named classes.
const (
	escapedSyntax    = `\\[!-/:-@\[-^{-~]`
	memberSyntax     = `(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|\\[dw]|` + escapedSyntax + `|[ -,./\d:-Z_a-~])`
	characterSyntax  = `(?:[ -#%-',-/\d:->@-Z_a-z~]|` + escapedSyntax + `|\\[dwDW]|\[\^?` + memberSyntax + `+-?\])`
	quantifierSyntax = `(?:[*+?]|\{\d{1,2}(?:,\d{0,2})?\})?`
)

var (
	sharedSyntax = regexp.MustCompile(`^(?:(?:` + characterSyntax + `|\))` + quantifierSyntax + `|\((?:\?:)?|[|^$])*$`)
	// With one quantifier, at the end, the greedy match is also the longest, and it is never empty.
	oneWaySyntax = regexp.MustCompile(`^\^?` + characterSyntax + `+(?:\+|` + characterSyntax + `\*)?\$?$`)
)

// regexpReplace leaves a column of few values to PostgreSQL, whose answers are remembered.
func regexpReplace(c invocation) (value, bool) {
	pattern, _ := c.args[1].text()
	replacement, ok := c.args[2].text()
	args := []string{c.args[0].sql, pgsql.Quote("(?s)" + pattern), c.args[2].sql}
	if len(c.args) > len(args) {
		flags, _ := c.args[3].text()
		args, ok = append(args, "'g'"), ok && flags == "g"
	}
	if _, err := regexp.Compile(pattern); !ok || err != nil || !oneWaySyntax.MatchString(pattern) || strings.Contains(replacement, `\`) {
		return value{}, false
	}
	if c.p.statistics(c.args[0].origin).Distinct > 0 {
		return value{}, false
	}
	return c.unless(notASCII(args[0]), call("regexp_replace", args...)), true
}

// matches serves ~ and its kin. Whether there is a match does not depend on which one is preferred, and
// that is where the engines differ most.
func matches(c invocation) (value, bool) {
	pattern, ok := c.args[1].text()
	flags := "(?s)"
	if strings.HasSuffix(c.e.Func.Name, "*") {
		flags, ok = "(?si)", ok && c.foldsASCII()
	}
	if _, err := regexp.Compile(pattern); !ok || err != nil || !sharedSyntax.MatchString(pattern) {
		return value{}, false
	}
	text := c.args[0].padded().sql
	sql := call("regexp_matches", text, pgsql.Quote(flags+pattern))
	if strings.HasPrefix(c.e.Func.Name, "!") {
		sql = "(NOT " + sql + ")"
	}
	return c.unless(notASCII(text), sql), true
}
