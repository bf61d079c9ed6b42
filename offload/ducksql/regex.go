package ducksql

import (
	"regexp"
	"strings"

	"accelproxy/offload/pgsql"
)

// sharedSyntax matches the patterns that mean the same to PostgreSQL and to RE2 on ASCII text: no
// back-references, look-around, word boundaries, embedded options or named classes.
var sharedSyntax = func() *regexp.Regexp {
	const (
		escaped    = `\\[!-/:-@\[-^{-~]`
		member     = `(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|\\[dw]|` + escaped + `|[ -,./\d:-Z_a-~])`
		class      = `\[\^?` + member + `+-?\]`
		atom       = `(?:[ -#%-',-/\d:->@-Z_a-z~]|` + escaped + `|\\[dwDW]|` + class + `|\))`
		quantifier = `(?:[*+?]|\{\d{1,2}(?:,\d{0,2})?\})?`
	)
	return regexp.MustCompile(`^(?:` + atom + quantifier + `|\((?:\?:)?|[|^$])*$`)
}()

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
