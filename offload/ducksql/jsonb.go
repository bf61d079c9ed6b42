package ducksql

import (
	"regexp"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

var plainIndex = regexp.MustCompile(`^\d{1,9}$`)

// jsonbPath serves #> and #>> with a constant path, and the functions that take it step by step.
func jsonbPath(c invocation) (value, bool) {
	sql, path := c.args[0].sql, c.args[1:]
	if c.e.Func.Operator {
		if c.args[1].known == nil || c.args[1].known.null {
			return value{}, false
		}
		path = c.p.elements(c.args[1], tree.TextType)
	}
	indexes := 0
	for i, step := range path {
		key, ok := step.text()
		_, notNumber := strconv.Atoi(strings.TrimSpace(key))
		switch {
		// An index repeats the text so far.
		case plainIndex.MatchString(key) && indexes < 2:
			sql, indexes = choose(call("starts_with", sql, "'['"), call("jsonb_element", sql, key), call("jsonb_field", sql, step.sql)), indexes+1
		case !ok || notNumber == nil:
			return value{}, false
		case i == len(path)-1 && c.e.Type.Is("text"):
			return value{sql: call("jsonb_field_text", sql, step.sql)}, true
		default:
			sql = call("jsonb_field", sql, step.sql)
		}
	}
	if c.e.Type.Is("text") {
		sql = call("jsonb_text", sql)
	}
	return value{sql: sql}, true
}

// jsonField serves the type json. PostgreSQL reads all of a document for that, and fails on some escapes.
func jsonField(function string) translation {
	return func(c invocation) (value, bool) {
		doc := c.args[0].sql
		doubtful := infix(call("contains", doc, wire.Quote(`\u`)), "AND", call("regexp_matches", doc, wire.Quote(`\\u(0000|[dD][89a-fA-F])`)))
		return c.unless(doubtful, call(function, doc, c.args[1].sql)), true
	}
}

const jsonbTypeof = `(CASE left(%[1]s, 1) WHEN '{' THEN 'object' WHEN '[' THEN 'array' WHEN '"' THEN 'string' ` +
	`WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' WHEN 'n' THEN 'null' ELSE left('number' || %[1]s, 6) END)`
