package ducksql

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// jsonbPath serves #> and #>> with a constant path of keys.
func jsonbPath(c invocation) (value, bool) {
	if c.args[1].known == nil || c.args[1].known.null {
		return value{}, false
	}
	sql := c.args[0].sql
	path := c.p.elements(c.args[1], tree.TextType)
	for i, step := range path {
		key, ok := step.text()
		// A number may index an array.
		if _, err := strconv.Atoi(strings.TrimSpace(key)); !ok || err == nil {
			return value{}, false
		}
		if i == len(path)-1 && c.e.Type.Is("text") {
			return value{sql: call("jsonb_field_text", sql, step.sql)}, true
		}
		sql = call("jsonb_field", sql, step.sql)
	}
	if c.e.Type.Is("text") {
		sql = call("jsonb_text", sql)
	}
	return value{sql: sql}, true
}

// jsonbContains serves @> with a constant object whose leaves have one spelling: no numbers and no arrays.
func jsonbContains(c invocation) (value, bool) {
	wanted, _ := c.args[1].text()
	if !strings.HasPrefix(wanted, "{") {
		return value{}, false
	}
	doc := c.args[0].sql
	test, ok := contains(doc, json.RawMessage(wanted))
	return value{sql: choose(doc+" IS NULL", "NULL", call("coalesce", test, "false"))}, ok
}

func contains(doc string, wanted json.RawMessage) (string, bool) {
	if wanted[0] != '{' {
		return infix(doc, "=", wire.Quote(string(wanted))), strings.IndexByte(`"tfn`, wanted[0]) >= 0
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(wanted, &fields) != nil {
		return "", false
	}
	tests := []string{call("starts_with", doc, "'{'")}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		test, ok := contains(call("jsonb_field", doc, wire.Quote(key)), fields[key])
		if !ok {
			return "", false
		}
		tests = append(tests, test)
	}
	return "(" + strings.Join(tests, " AND ") + ")", true
}

const jsonbTypeof = `(CASE left(%[1]s, 1) WHEN '{' THEN 'object' WHEN '[' THEN 'array' WHEN '"' THEN 'string' ` +
	`WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' WHEN 'n' THEN 'null' ELSE left('number' || %[1]s, 6) END)`
