package ducksql

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
)

// invocation is an operation whose operands are printed.
type invocation struct {
	p    *printer
	e    *tree.Expr
	args []value
}

// translation prints an operation for DuckDB, or declines.
type translation func(invocation) (value, bool)

var rulesByName = map[string][]Rule{}

func init() {
	for _, rule := range Rules {
		for _, name := range strings.Fields(rule.Names) {
			rulesByName[name] = append(rulesByName[name], rule)
		}
	}
}

// class groups the types that one rule serves.
func class(t *tree.Type) string {
	switch {
	case t.Is("int2", "int4", "int8"):
		return "int"
	case t.Is("float4", "float8"):
		return "float"
	case t.Is("varchar"):
		return "text"
	case listed(t):
		return "array"
	case t.Is("int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange"):
		return "range"
	}
	return t.Builtin
}

// Class is the name under which rules know a type.
func Class(t *tree.Type) string { return class(t) }

// Takes reports whether a rule's Args fit the types of some operands.
func Takes(args string, operands []*tree.Type) bool {
	return args == "..." || slices.EqualFunc(strings.Fields(args), operands, func(classes string, t *tree.Type) bool {
		return classes == "any" || slices.Contains(strings.Split(classes, "|"), class(t))
	})
}

// computed is the result, from DuckDB or else from PostgreSQL.
func (c invocation) computed() value {
	if v, ok := c.native(); ok {
		return v
	}
	c.p.ships(false, c.args...)
	c.p.plan.Slices = c.p.plan.Slices || c.e.Op == tree.Subscript && c.e.Type.Element != 0
	return c.p.askFor(c.e, c.args)
}

func (c invocation) native() (value, bool) {
	switch e := c.e; {
	case e.Op == tree.Cast && e.Element == nil:
		return c.convert()
	case e.Op == tree.Extreme:
		return c.extreme()
	case e.Op == tree.Array:
		return c.construct()
	case e.Op == tree.Subscript && e.Text == "[?]":
		return c.lookup("[]")
	case !isPositionalBuiltin(e):
		return value{}, false
	case e.Op == tree.Any:
		return c.anyOfArray()
	case slices.Contains(comparisons, e.Func.Name):
		return c.compare()
	}
	return c.lookup(c.e.Func.Name)
}

// isPositionalBuiltin reports a call that may have a translation. Named arguments can stand in any order.
func isPositionalBuiltin(e *tree.Expr) bool { return e.Func != nil && e.Func.Builtin && e.Names == nil }

func (c invocation) lookup(name string) (value, bool) {
	types := mapped(c.args, func(v value) *tree.Type { return v.typ })
	for _, rule := range rulesByName[name] {
		if Takes(rule.Args, types) {
			c.p.plan.CanFail = c.p.plan.CanFail || c.e.Type.Category != "S" && c.e.Type.Category != "B"
			return rule.translate(c)
		}
	}
	return value{}, false
}

// result is a value that is special only if an operand may be.
func (c invocation) result(sql string) value {
	special := slices.ContainsFunc(c.args, func(v value) bool { return v.special && v.typ.Category != "S" && class(v.typ) != "int" })
	return value{sql: sql, special: special}
}

// unless is the fast way, except for the rows that meet the condition: those are asked about.
func (c invocation) unless(condition, fast string) value {
	return c.result(choose(condition, c.p.rarely(func() value { return c.p.askFor(c.e, c.args) }), fast))
}

// orAsked is the fast way, except where that gives NULL for a first operand that is not.
func (c invocation) orAsked(fast string) value {
	return c.result(call("coalesce", fast, c.unless(c.args[0].sql+" IS NOT NULL", "NULL").sql))
}

func form(format string) translation {
	return func(c invocation) (value, bool) {
		return c.result(template(format)(mapped(c.args, value.plain))), true
	}
}

func whole(format string) translation {
	return func(c invocation) (value, bool) {
		v, _ := form(format)(c)
		v.whole = true
		return v, true
	}
}
