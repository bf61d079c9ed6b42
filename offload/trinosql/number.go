package trinosql

import (
	"fmt"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/ducksql"
)

// Trino rounds a decimal whose type would need over 38 digits. So the operands of arithmetic are cast to the types that
// their bounds need, and a result that these do not fit is left to DuckDB. Division always is.

// rowDigits bounds what summing adds to a number. A cast raises an error on a sum that has outgrown it.
const rowDigits = 12

// integerDigits is the most that each type holds, though not every number of as many.
var integerDigits = map[string]int{"int2": 5, "int4": 10, "int8": 19}

func decimalType(digits, scale int) string {
	return fmt.Sprintf("DECIMAL(%d,%d)", min(max(digits, 1)+scale, replica.MaxPrecision), scale)
}

func decimal(sql string, digits, scale int) value {
	return value{sql: cast(sql, decimalType(digits, scale)), typ: tree.NumericType, Form: tree.Form{Digits: digits, Scale: scale}}
}

func (v value) isDecimal() bool { return !v.Spelled && !v.Divided }

// parsed turns the text of a numeric into a decimal, if its bounds fit one.
func (v value) parsed() value {
	if !v.Spelled || v.Special || v.Digits+v.Scale > replica.MaxPrecision {
		return v
	}
	number := decimal(v.sql, v.Digits, v.Scale)
	if number.Scaled = v.Scale > 0; number.Scaled {
		number.beside = fmt.Sprintf("if(strpos(%[1]s, '.') = 0, 0, length(%[1]s) - strpos(%[1]s, '.'))", v.sql)
	}
	return number
}

func (v value) ownScale() string {
	if v.Scaled {
		return v.beside
	}
	return bigint(int64(v.Scale))
}

// atScale gives a decimal a scale that is no less than its own.
func (v value) atScale(scale int) string {
	if require(v.isDecimal()); scale == v.Scale {
		return v.sql
	}
	require(v.Digits+scale <= replica.MaxPrecision)
	return cast(v.sql, decimalType(v.Digits, scale))
}

func (v value) tight() string {
	require(v.isDecimal())
	return cast(v.sql, decimalType(v.Digits, v.Scale))
}

func numericArithmetic(c invocation) value {
	a, b, op := c.args[0], c.args[1], c.e.Func.Name
	digits, scale, own := max(a.Digits, b.Digits, 1)+1, max(a.Scale, b.Scale), call("greatest", a.ownScale(), b.ownScale())
	if op == "*" {
		digits, scale, own = max(a.Digits, 1)+max(b.Digits, 1), a.Scale+b.Scale, infix(a.ownScale(), "+", b.ownScale())
	}
	require(digits+scale < replica.MaxPrecision)
	v := value{sql: infix(a.tight(), op, b.tight()), Form: tree.Form{Digits: digits, Scale: scale, Scaled: a.Scaled || b.Scaled}}
	if v.Scaled {
		v.beside = own
	}
	return v
}

// round relies on the cast, which takes a half away from zero.
func round(c invocation) value {
	const mostPlaces = 12
	v, places := c.args[0], 0
	if len(c.args) > 1 {
		places = int(c.args[1].integer(0, mostPlaces))
	}
	require(v.isDecimal() && v.Digits+1+places <= replica.MaxPrecision)
	return decimal(v.sql, v.Digits+1, places)
}

// integer is a result of some digits. Every integer is a BIGINT, so a narrower type's overflow takes a cast.
func (c invocation) integer(sql string, digits int) value {
	if most := integerDigits[c.e.Type.Builtin]; digits >= most {
		if c.p.fallible(); !c.e.Type.Is("int8") {
			sql = cast(cast(sql, string(ducksql.KindOf(c.e.Type))), "BIGINT")
		}
		digits = most
	}
	return value{sql: sql, Form: tree.Form{Digits: digits}}
}

func integerArithmetic(c invocation) value {
	a, b, op := c.args[0], c.args[1], c.e.Func.Name
	digits := max(a.Digits, b.Digits) + 1
	switch op {
	case "*":
		digits = a.Digits + b.Digits
	case "/", "%":
		if digits = a.Digits; b.known == nil || b.known.Integer == 0 {
			c.p.fallible()
		}
	}
	return c.integer(infix(a.sql, op, b.sql), digits)
}

// unary serves negation and abs.
func unary(format string) translation {
	return func(c invocation) value {
		v := c.args[0]
		if v.class() == "int" {
			return c.integer(fmt.Sprintf(format, v.sql), v.Digits)
		}
		require(v.isDecimal())
		return v.with(fmt.Sprintf(format, v.sql))
	}
}

// floatArithmetic raises an error where PostgreSQL may: Trino gives infinity or zero instead.
func floatArithmetic(c invocation) value {
	a, b, op := cast(c.args[0].sql, "DOUBLE"), cast(c.args[1].sql, "DOUBLE"), c.e.Func.Name
	require(c.e.Type.Is("float8") && !c.args[0].Special && !c.args[1].Special)
	result := infix(a, op, b)
	lost := "NOT " + call("is_finite", result)
	if op == "*" || op == "/" {
		lost += fmt.Sprintf(" OR %s = 0 AND %s <> 0 AND %s <> 0", result, a, b)
	}
	return value{sql: c.p.unless(lost, result)}
}

func toInteger(c invocation) value {
	v := c.args[0]
	switch {
	case v.typ.Is("numeric"):
		require(v.isDecimal())
		return c.integer(cast(v.sql, "BIGINT"), v.Digits+min(v.Scale, 1))
	case v.typ.Is("bool"):
		return c.integer(cast(v.sql, "BIGINT"), 1)
	case integerDigits[v.typ.Builtin] < integerDigits[c.e.Type.Builtin]:
		return v
	}
	return c.integer(v.sql, v.Digits)
}

// toFloat takes only a numeric that a double holds digit for digit, so that one division rounds it.
func toFloat(c invocation) value {
	const exactDigits = 15
	v := c.args[0]
	if require(c.e.Type.Is("float8")); v.typ.Is("numeric") {
		require(v.Digits+v.Scale <= exactDigits)
		v.sql = v.tight()
	}
	return value{sql: cast(v.sql, "DOUBLE"), Form: tree.Form{Special: v.Special}}
}
