package trinosql

import (
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// gathering is the operand of an aggregate. It is NULL where the FILTER does not hold, and so is not computed there.
type gathering struct {
	p *printer
	value
	distinct bool
}

func (p *printer) gather(e *tree.Expr) gathering {
	require(e.Op == tree.Aggregate && e.Func.Builtin && e.Over.Window == nil && !e.Over.Within && len(e.Args) <= 1)
	g := gathering{p, value{sql: "true", typ: tree.BoolType}, e.Over.Distinct}
	if len(e.Args) > 0 {
		g.value = p.within(clause{}, e.Args[0])
	}
	if require(!g.Divided); e.Over.Filter != nil {
		g.value = g.with(call("if", p.within(clause{}, e.Over.Filter).sql, g.sql))
	}
	return g
}

// aggregate prints one of a grouping's columns that is no key.
func (p *printer) aggregate(e *tree.Expr) value {
	if e.Op == tree.Pick {
		v := p.within(clause{}, e.Args[0])
		if v = v.with(call("any_value", v.sql)); v.beside != "" {
			v.beside = call("any_value", v.beside)
		}
		return v
	}
	v := p.gather(e).by(e.Func.Name, e.Type)
	v.typ, v.collation = e.Type, e.Collation
	return v
}

func (g gathering) by(function string, result *tree.Type) value {
	switch function {
	case "count":
		return g.count()
	case "sum":
		return g.sum(result)
	case "avg":
		return g.average(result)
	case "min", "max":
		require(g.orderKey(g.collation) == g.sql)
		v := g.with(call(function, g.sql))
		if v.Scaled {
			v.beside = call(function+"_by", g.beside, g.sql)
		}
		return v
	}
	require(function == "bool_and" || function == "bool_or" || function == "every")
	return value{sql: call(strings.Replace(function, "every", "bool_and", 1), g.sql)}
}

func (g gathering) of(function, operand string) string {
	if g.distinct {
		operand = "DISTINCT " + operand
	}
	return call(function, operand)
}

func (g gathering) count() value {
	operand := g.sql
	if g.distinct {
		operand = g.equalityKey()
	} else if operand == "true" {
		operand = "*"
	}
	return value{sql: g.of("count", operand), typ: tree.Int8Type, Form: tree.Form{Digits: rowDigits}}
}

// sum gives a bigint, a numeric or a double. Trino raises an error where one of the first two overflows.
func (g gathering) sum(result *tree.Type) value {
	digits := min(g.Digits+rowDigits, replica.MaxPrecision-g.Scale)
	switch {
	case result.Is("float8"):
		// Trino starts from 0, so it would lose the sign of a sum of -0.
		negative := fmt.Sprintf("bool_and(%[1]s = 0 AND 1 / %[1]s < 0)", g.sql)
		return value{sql: call("if", negative, "DOUBLE '-0.0'", g.floatSum()), typ: result}
	case result.Is("int8"):
		return value{sql: g.of("sum", g.sql), typ: result, Form: tree.Form{Digits: min(digits, integerDigits["int8"])}}
	case g.class() == "int" && g.Digits < integerDigits["int4"]:
		return decimal(g.of("sum", g.sql), digits, 0)
	case g.class() == "int":
		g.value = decimal(g.sql, g.Digits, 0)
	}
	require(result.Is("numeric") && g.isDecimal() && (!g.Scaled || !g.distinct))
	v := value{sql: g.of("sum", g.sql), typ: result, Form: tree.Form{Digits: digits, Scale: g.Scale, Scaled: g.Scaled}}
	if g.Scaled {
		v.beside = call("max", call("if", g.sql+" IS NOT NULL", g.beside))
	}
	return v
}

// floatSum raises an error on values so large that PostgreSQL's sum of them, or of their squares, might overflow.
func (g gathering) floatSum() string {
	require(g.class() == "float" && !g.Special)
	operand := cast(g.sql, "DOUBLE")
	return call("if", call("max", call("abs", operand))+" > 1e140", "fail('a value needs PostgreSQL')", g.of("sum", operand))
}

// average leaves an exact division to DuckDB.
func (g gathering) average(result *tree.Type) value {
	if result.Is("float8") {
		return value{sql: infix(g.floatSum(), "/", g.count().sql)}
	}
	v := g.sum(result)
	require(!v.Scaled)
	v.Divided, v.beside = true, g.count().sql
	return v
}
