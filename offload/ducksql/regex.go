package ducksql

import (
	"fmt"
	"regexp"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql/pattern"
)

// pattern translates the second operand.
func (c invocation) pattern(ignoreCase bool) (*pattern.Pattern, bool) {
	text, ok := c.args[1].text()
	if !ok || ignoreCase && !c.foldsASCII() {
		return nil, false
	}
	return pattern.Translate(text, ignoreCase, c.p.locale(c.e.Input))
}

// matched is the result of a pattern, for the texts that its translation holds for.
func (c invocation) matched(p *pattern.Pattern, sql string) value {
	if p.OnlyASCII {
		return c.unless(notASCII(c.args[0].sql), sql)
	}
	return value{sql: sql}
}

// matches serves ~ and its kin. Whether there is a match does not depend on which one is preferred, and
// that is where the engines differ most.
func matches(c invocation) (value, bool) {
	p, ok := c.pattern(strings.HasSuffix(c.e.Func.Name, "*"))
	if !ok {
		return value{}, false
	}
	sql := call("regexp_matches", c.args[0].padded().sql, wire.Quote(p.RE2))
	if strings.HasPrefix(c.e.Func.Name, "!") {
		sql = "(NOT " + sql + ")"
	}
	return c.matched(p, sql), true
}

// fewValues are as many as the first rows of a scan are likely to show, so that few asks are needed.
const fewValues = 1000

// ofFewValues reports a first operand that is quicker left to PostgreSQL, whose answers are remembered.
func (c invocation) ofFewValues() bool {
	distinct := c.p.statistics(c.args[0].origin).Distinct
	return distinct > 0 && distinct <= fewValues
}

var escape = regexp.MustCompile(`(?s)\\.?`)

func regexpReplace(c invocation) (value, bool) {
	replacement, ok := c.args[2].text()
	flags := ""
	if len(c.args) > 3 && ok {
		flags, ok = c.args[3].text()
	}
	p, shared := c.pattern(strings.Contains(flags, "i"))
	if !ok || !shared || !p.OneWay() || strings.Trim(flags, "gi") != "" {
		return value{}, false
	}
	replacement = escape.ReplaceAllStringFunc(replacement, func(found string) string {
		if found == `\&` {
			return `\0`
		}
		ok = ok && (found == `\\` || found >= `\1` && found <= fmt.Sprintf(`\%d`, min(p.Groups, 9)))
		return found
	})
	args := []string{c.args[0].sql, wire.Quote(p.RE2), wire.Quote(replacement)}
	if strings.Contains(flags, "g") {
		// RE2 skips an empty match that follows another match.
		args, ok = append(args, "'g'"), ok && !p.MayBeEmpty()
	}
	if !ok || c.ofFewValues() {
		return value{}, false
	}
	return c.matched(p, call("regexp_replace", args...)), true
}

// firstMatch serves regexp_substr, and substring with a pattern, which gives the first group if there is one.
func firstMatch(c invocation) (value, bool) {
	p, ok := c.pattern(false)
	if !ok || !p.OneWay() || p.HasOptionalGroup() {
		return value{}, false
	}
	text, re2, group := c.args[0].sql, wire.Quote(p.RE2), min(p.Groups, 1)
	if c.e.Func.Name == "regexp_substr" {
		group = 0
	}
	return c.matched(p, choose(call("regexp_matches", text, re2), call("regexp_extract", text, re2, fmt.Sprint(group)), "NULL")), true
}

// splitByPattern lists the texts between the matches. DuckDB searches the rest of the text anew after each one, where
// a caret would match again.
func (c invocation) splitByPattern() (string, bool) {
	p, ok := c.pattern(false)
	if !ok || len(c.args) != 2 || p.OnlyASCII || !p.OneWay() || p.MayBeEmpty() || p.HasCaret() {
		return "", false
	}
	return call("regexp_split_to_array", c.args[0].sql, wire.Quote(p.RE2)), true
}

// asSubstring restates (regexp_match(text, pattern))[1], and returns any other expression as it is.
func asSubstring(e *tree.Expr) *tree.Expr {
	if e.Op != tree.Subscript || e.Constant || e.Text != "[?]" || e.Args[1].Op != tree.Literal || e.Args[1].Text != "1" {
		return e
	}
	match := e.Args[0]
	if match.Op != tree.Call || !isPositionalBuiltin(match) || match.Func.Name != "regexp_match" || len(match.Args) != 2 {
		return e
	}
	first := tree.Builtin("substring", e.Type, match.Args...)
	first.Collation, first.Input = e.Collation, match.Input
	return first
}
