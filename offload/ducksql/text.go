package ducksql

import (
	"fmt"
	"math"
	"strings"

	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
)

func notASCII(sql string) string { return infix(call("strlen", sql), "<>", call("length", sql)) }

// foldsASCII reports whether the collation changes the case of ASCII as C does. Turkish does not.
func (c invocation) foldsASCII() bool {
	if own := c.p.locale(c.e.Input); own != nil {
		return string(own.AppendLower(own.AppendUpper(nil, []byte("iI")), []byte("iI"))) == "IIii"
	}
	sample := pgsql.Collate("'iI'::pg_catalog.text", c.e.Args[0].Type, c.e.Input)
	return c.p.evaluateText(fmt.Sprintf("pg_catalog.textcat(pg_catalog.upper(%[1]s), pg_catalog.lower(%[1]s))", sample)) == "IIii"
}

// inCase prints what use makes of a text in lower or upper case. DuckDB's own functions serve for ASCII.
func (c invocation) inCase(function, text string, use func(string) string) (value, bool) {
	spec, inNode := c.p.inNode(c.e.Input)
	switch own := call("collated_"+function, spec, text); {
	case inNode && c.foldsASCII():
		return value{sql: use(choose(notASCII(text), own, call(function, text)))}, true
	case inNode:
		return value{sql: use(own)}, true
	}
	return c.unless(notASCII(text), use(call(function, text))), c.foldsASCII()
}

func changeCase(c invocation) (value, bool) {
	return c.inCase(c.e.Func.Name, c.args[0].sql, func(changed string) string { return changed })
}

// like serves LIKE and its negation, and with a constant pattern, those of ILIKE.
func like(c invocation) (value, bool) {
	text, op, escape := c.args[0].padded().sql, "LIKE", ""
	if strings.HasPrefix(c.e.Func.Name, "!") {
		op = "NOT LIKE"
	}
	folds := strings.HasSuffix(c.e.Func.Name, "*")
	if varying := c.args[1]; varying.known == nil && !folds {
		return c.unless(call("contains", varying.sql, `'\'`), infix(text, op, varying.sql)), true
	}
	pattern, ok := c.args[1].text()
	dangling := (len(pattern)-len(strings.TrimRight(pattern, `\`)))%2 == 1
	if !ok || dangling {
		return value{}, false
	}
	if strings.Contains(pattern, `\`) {
		// Without it DuckDB finds prefixes and substrings faster.
		escape = ` ESCAPE '\'`
	}
	if !folds {
		return value{sql: infix(text, op, wire.Quote(pattern)+escape)}, true
	}
	// ILIKE is LIKE on both sides in lower case.
	var lowered string
	if own := c.p.locale(c.e.Input); own != nil {
		lowered = string(own.AppendLower(nil, []byte(pattern)))
	} else {
		lowered = c.p.evaluateText("pg_catalog.lower(" + pgsql.Collate(wire.Quote(pattern)+"::pg_catalog.text", c.e.Args[1].Type, c.e.Input) + ")")
	}
	return c.inCase("lower", text, func(lower string) string { return infix(lower, op, wire.Quote(lowered)+escape) })
}

// substring counts the places before the first character against the length, where DuckDB would count from the end.
func substring(c invocation) (value, bool) {
	usual := true
	for i, arg := range c.args[1:] {
		_, ok := arg.within(int64(1-i), math.MaxInt32/2)
		usual = usual && ok
	}
	if usual {
		return value{sql: call("substring", mapped(c.args, sqlOf)...)}, true
	}
	text, start := c.args[0].sql, cast(c.args[1].sql, "BIGINT")
	atLeast := func(least, sql string) string { return choose(infix(sql, "<", least), least, sql) }
	if len(c.args) == 2 {
		return value{sql: call("substring", text, atLeast("1", start))}, true
	}
	length := c.args[2].sql
	left := atLeast("0", infix(length, "+", call("least", infix(start, "-", "1"), "0")))
	return c.unless(infix(length, "<", "0"), call("substring", text, atLeast("1", start), left)), true
}

// reverse leaves the rest of Unicode, which DuckDB turns by grapheme, to PostgreSQL.
func reverse(c invocation) (value, bool) {
	return c.unless(notASCII(c.args[0].sql), call("reverse", c.args[0].sql)), true
}

// right leaves out the least integer, whose negation overflows in PostgreSQL.
func right(c invocation) (value, bool) {
	sql := call("right", c.args[0].sql, c.args[1].sql)
	if _, ok := c.args[1].within(-math.MaxInt32, math.MaxInt32); ok {
		return value{sql: sql}, true
	}
	return c.unless(infix(c.args[1].sql, "=", fmt.Sprint(math.MinInt32)), sql), true
}

func splitPart(c invocation) (value, bool) {
	separator, _ := c.args[1].text()
	field, ok := c.args[2].within(-math.MaxInt32, math.MaxInt32)
	return value{sql: call("split_part", mapped(c.args, sqlOf)...)}, separator != "" && ok && field != 0
}

func pad(c invocation) (value, bool) {
	const longest = 1 << 16
	args := mapped(c.args, sqlOf)
	filler := " "
	if len(args) == 3 {
		filler, _ = c.args[2].text()
	}
	_, ok := c.args[1].within(0, longest)
	return value{sql: call(c.e.Func.Name, args[0], args[1], wire.Quote(filler))}, ok && filler != ""
}

func bpcharLength(c invocation) (value, bool) {
	return value{sql: cast(call("length", c.args[0].trimmed()), "INTEGER")}, true
}

// concatenate serves ||, which casts an operand that is not text.
func concatenate(c invocation) (value, bool) {
	left, leftOK := c.p.asString(c.args[0])
	right, rightOK := c.p.asString(c.args[1])
	return value{sql: infix(left, "||", right)}, leftOK && rightOK && c.e.Type.Is("text")
}

// concat serves concat and concat_ws, which print their operands and skip NULLs.
func concat(c invocation) (value, bool) {
	texts, ok := spellAll(c.args, c.p.output)
	return value{sql: call(c.e.Func.Name, texts...)}, ok
}

// format serves a constant format whose only specifier is %s.
func format(c invocation) (value, bool) {
	layout, known := c.args[0].text()
	between := strings.Split(layout, "%s")
	texts, ok := spellAll(c.args[1:], c.p.output)
	if !known || !ok || len(texts) != len(between)-1 || strings.Count(layout, "%") != len(texts) {
		return value{}, false
	}
	parts := []string{wire.Quote(between[0])}
	for i, text := range texts {
		parts = append(parts, text, wire.Quote(between[i+1]))
	}
	return value{sql: call("concat", parts...)}, true
}
