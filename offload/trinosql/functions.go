package trinosql

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/ducksql"
)

// invocation is an operation whose operands are printed.
type invocation struct {
	p    *printer
	e    *tree.Expr
	args []value
}

// translation prints an operation, or abandons it.
type translation func(invocation) value

// Rule is a row of the function table, written as a ducksql.Rule.
type Rule struct {
	Names, Args string
	translate   translation
}

const moment = "date|timestamp|timestamptz"

// Rules is the function table. Comparisons, CASE and COALESCE need no row.
var Rules = []Rule{
	{"+ - * / %", "int int", integerArithmetic},
	{"+ - *", "numeric numeric", numericArithmetic},
	{"+ - * /", "float float", floatArithmetic},
	{"-", "int|numeric|float", unary("(- %s)")},
	{"abs @", "int|numeric|float", unary("abs(%s)")},
	{"round", "numeric", round},
	{"round", "numeric int", round},

	{"~~ !~~", "text|bpchar text", like},
	{"||", "text text", form("(%s || %s)")},
	{"length char_length character_length", "text", form("length(%s)")},
	{"starts_with ^@", "text text", form("starts_with(%s, %s)")},
	{"strpos position", "text text", form("strpos(%s, %s)")},
	{"substring substr", "text int", substring},
	{"substring substr", "text int int", substring},
	{"left", "text int", left},

	{"-", "date date", subtractDates},
	{"+ -", moment + " interval", addInterval},
	{"date_trunc", "text timestamp|timestamptz", dateTrunc},
	{"extract date_part", "text " + moment, extract},
	{"date ::date ::timestamp ::timestamptz", moment, castMoment},

	{"::int", "int|numeric|bool", toInteger},
	{"::numeric", "int", func(c invocation) value { return decimal(c.args[0].sql, c.args[0].Digits, 0) }},
	{"::float", "int|numeric|float", toFloat},
	{"::text ::bpchar", "text", form("%s")},
	{"::text", "bpchar|name", func(c invocation) value { return value{sql: c.args[0].equalityKey()} }},
	{"::text", "int|uuid", form("CAST(%s AS VARCHAR)")},
}

func (p *printer) lookup(name string, e *tree.Expr) value {
	types := mapped(e.Args, func(arg *tree.Expr) *tree.Type { return arg.Type })
	at := slices.IndexFunc(Rules, func(r Rule) bool {
		return slices.Contains(strings.Fields(r.Names), name) && ducksql.Takes(r.Args, types)
	})
	require(at >= 0)
	return Rules[at].translate(invocation{p, e, mapped(e.Args, func(arg *tree.Expr) value {
		if arg.Type.Is("interval") { // It has no form here: its rule reads the constant.
			return value{}
		}
		return p.expr(arg)
	})})
}

func form(format string) translation {
	return func(c invocation) value {
		sql := fmt.Sprintf(format, mapped(c.args, func(v value) any { return v.sql })...)
		return value{sql: sql, Form: tree.Form{Digits: integerDigits[c.e.Type.Builtin]}}
	}
}

var escaped = regexp.MustCompile(`(?s)\\.?`)

// like drops each backslash that escapes an ordinary character, which Trino refuses.
func like(c invocation) value {
	pattern := escaped.ReplaceAllStringFunc(c.args[1].text(), func(found string) string {
		if require(len(found) > 1); strings.Contains(`%_\`, found[1:]) {
			return found
		}
		return found[1:]
	})
	op, escape := "LIKE", ""
	if strings.HasPrefix(c.e.Func.Name, "!") {
		op = "NOT LIKE"
	}
	if strings.Contains(pattern, `\`) {
		escape = ` ESCAPE '\'`
	}
	return value{sql: infix(c.args[0].padded().sql, op, wire.Quote(pattern)+escape)}
}

// substring takes a start from 1 on. Trino counts any other in its own way.
func substring(c invocation) value {
	args := []string{c.args[0].sql}
	for i, arg := range c.args[1:] {
		args = append(args, bigint(arg.integer(int64(1-i), math.MaxInt32/2)))
	}
	return value{sql: call("substr", args...)}
}

func left(c invocation) value {
	return value{sql: call("substr", c.args[0].sql, "1", bigint(c.args[1].integer(0, math.MaxInt32/2)))}
}
