package ducksql

import (
	"fmt"
	"strings"
)

// integerArithmetic computes in the result's type, in which DuckDB too raises an error on overflow.
func integerArithmetic(c invocation) (value, bool) {
	op, result := strings.Replace(c.e.Func.Name, "/", "//", 1), string(KindOf(c.e.Type))
	within, digits := result, max(c.args[0].integerBound(), c.args[1].integerBound())+1
	if op == "*" {
		digits = c.args[0].integerBound() + c.args[1].integerBound()
	}
	if digits >= integerDigits[c.e.Type.Builtin] && strings.Contains("+-*", op) && (c.args[0].known != nil || c.args[1].known != nil) {
		// DuckDB would move the constant out of a sum or across a comparison, and the overflow with it.
		within = map[string]string{"SMALLINT": "INTEGER", "INTEGER": "BIGINT", "BIGINT": "HUGEINT"}[result]
	}
	return value{sql: cast(infix(cast(c.args[0].sql, within), op, cast(c.args[1].sql, within)), result), number: number{digits: digits}}, true
}

// shiftRight takes a distance that every integer type has room for. PostgreSQL leaves others to the processor.
func shiftRight(c invocation) (value, bool) {
	const mostBits = 31
	bits, ok := c.args[1].within(0, mostBits)
	return value{sql: cast(infix(cast(c.args[0].sql, "BIGINT"), ">>", fmt.Sprint(bits)), c.args[0].kind())}, ok
}

// integerBound is the most digits that an integer has.
func (v value) integerBound() int {
	switch {
	case v.known != nil:
		return len(strings.TrimPrefix(fmt.Sprint(v.known.integer), "-"))
	case v.digits > 0:
		return min(v.digits, integerDigits[v.typ.Builtin])
	}
	return integerDigits[v.typ.Builtin]
}

func squareRoot(c invocation) (value, bool) {
	return c.unless(infix(c.args[0].sql, "<", "0"), call("sqrt", c.args[0].sql)), true
}

var floatFunctions = map[string]string{"+": "float_add", "-": "float_sub", "*": "float_mul", "/": "float_div"}

// floatArithmetic uses functions that raise errors where DuckDB's operators give infinity or zero.
func floatArithmetic(c invocation) (value, bool) {
	sql := call(floatFunctions[c.e.Func.Name], cast(c.args[0].sql, "DOUBLE"), cast(c.args[1].sql, "DOUBLE"))
	if c.e.Type.Is("float4") {
		// A double has digits enough that rounding twice changes nothing.
		sql = call("float_narrow", sql)
	}
	v := c.result(sql)
	v.whole = c.args[0].whole && c.args[1].whole && c.e.Func.Name != "/"
	return v, true
}
