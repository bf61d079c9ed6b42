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

// like serves LIKE and ILIKE, and their negations, with a constant pattern.
func like(c invocation) (value, bool) {
	pattern, ok := c.args[1].text()
	dangling := (len(pattern)-len(strings.TrimRight(pattern, `\`)))%2 == 1
	if !ok || dangling {
		return value{}, false
	}
	text, op, escape := c.args[0].padded().sql, "LIKE", ""
	if strings.HasPrefix(c.e.Func.Name, "!") {
		op = "NOT LIKE"
	}
	if strings.Contains(pattern, `\`) {
		// Without it DuckDB finds prefixes and substrings faster.
		escape = ` ESCAPE '\'`
	}
	if !strings.HasSuffix(c.e.Func.Name, "*") {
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

func substring(c invocation) (value, bool) {
	for i, arg := range c.args[1:] {
		if _, ok := arg.within(int64(1-i), math.MaxInt32/2); !ok {
			return value{}, false
		}
	}
	return value{sql: call("substring", mapped(c.args, sqlOf)...)}, true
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
	_, forwards := c.args[2].within(1, math.MaxInt32)
	return value{sql: call("split_part", mapped(c.args, sqlOf)...)}, separator != "" && forwards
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
