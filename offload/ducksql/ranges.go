package ducksql

import "accelproxy/eligibility/tree"

// inRange serves @> and <@ between a constant range and a value, as comparisons with the range's bounds.
func inRange(c invocation) (value, bool) {
	at := 0
	if c.e.Func.Name == "<@" {
		at = 1
	}
	bounds, v := c.e.Args[at], c.e.Args[1-at]
	// For these two, what a NULL gives depends on PostgreSQL's version.
	if k := c.args[at].known; k == nil || k.null || k.text == "empty" || k.text == "(,)" {
		return value{}, false
	}
	text, sql := c.args[at].known.text, "true"
	for _, side := range []struct {
		function, op string
		closed       bool
	}{{"lower", ">", text[0] == '['}, {"upper", "<", text[len(text)-1] == ']'}} {
		bound := tree.Builtin(side.function, v.Type, bounds)
		if c.p.constant(bound).known.null {
			continue
		}
		if side.closed {
			side.op += "="
		}
		sql = infix(sql, "AND", c.p.expr(tree.Builtin(side.op, c.e.Type, v, bound)).sql)
	}
	return value{sql: sql}, true
}
