package ducksql

import (
	"strings"

	"accelproxy/eligibility/tree"
)

// listed reports an array type whose elements are equal exactly when their text is.
func listed(t *tree.Type) bool { return t.Is("_text", "_varchar", "_int2", "_int4", "_int8", "_uuid") }

// irregular is true for an array of several dimensions, or one that does not start at 1.
func irregular(array string) string {
	return infix(call("starts_with", array, "'['"), "OR", call("starts_with", array, "'{{'"))
}

// element is a value as it stands in an array.
func (p *printer) element(v value) (string, bool) {
	text, ok := p.output(v)
	if v.typ.Category != "N" {
		text = call("pgarray_quote", text)
	}
	return call("coalesce", text, "'NULL'"), ok && v.typ.Element == 0
}

func braced(elements string) string { return "('{' || " + elements + " || '}')" }

func (c invocation) construct() (value, bool) {
	texts, ok := spellAll(c.args, c.p.element)
	return value{sql: braced(strings.Join(texts, " || ',' || "))}, ok && listed(c.e.Type)
}

func subscript(c invocation) (value, bool) {
	array := c.args[0].sql
	return c.unless(irregular(array), cast(call("pgarray_element", array, c.args[1].sql), string(KindOf(c.e.Type)))), true
}

func arrayLength(c invocation) (value, bool) {
	array := c.args[0].sql
	_, first := c.args[1].within(1, 1)
	return c.unless(irregular(array), call("nullif", call("pgarray_size", array), "0")), first
}

// appendElement takes a NULL array for an empty one.
func appendElement(c invocation) (value, bool) {
	text, ok := c.p.element(c.args[1])
	array := c.args[0].sql
	open := choose(infix(array, "<>", "'{}'"), infix(call("left", array, "-1"), "||", "','"), "'{'")
	return c.unless(irregular(array), "("+open+" || "+text+" || '}')"), ok
}

// anyOfColumn prints = ANY and <> ALL of an array that is not constant.
func (c invocation) anyOfColumn() (value, bool) {
	left, array := c.args[0], c.args[1]
	if !listed(array.typ) || class(left.typ) != class(c.e.Element) {
		return value{}, false
	}
	text, _ := c.p.output(left)
	sql := choose(infix(array.sql, "=", "'{}'"), "false", call("pgarray_has", array.sql, text))
	if c.e.All {
		sql = "(NOT " + sql + ")"
	}
	return value{sql: sql}, true
}

func splitToArray(c invocation) (value, bool) {
	separator, _ := c.args[1].text()
	return value{sql: call("pgarray_split", c.args[0].sql, c.args[1].sql)}, separator != ""
}

// holds serves @>, &&, ?| and ?& with a constant array, which join their tests of its elements. NULL equals no
// element, and is no key to look for.
func holds(has, join, ofNone string) translation {
	return func(c invocation) (value, bool) {
		const mostElements = 16
		if c.args[1].known == nil || c.args[1].known.null {
			return value{}, false
		}
		array, tests := c.args[0].sql, []string{ofNone}
		for _, item := range c.p.elements(c.args[1], tree.TextType) {
			if !item.known.null || c.e.Func.Name != "?&" {
				tests = append(tests, call("coalesce", call(has, array, item.sql), "false"))
			}
		}
		return value{sql: choose(array+" IS NULL", "NULL", strings.Join(tests, " "+join+" "))}, len(tests) <= mostElements
	}
}
