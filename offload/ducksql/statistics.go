package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/offload/pgsql"
)

// spread computes variance and standard deviation as PostgreSQL does.
func spread(g gathering) (value, bool) {
	v, name := g.args[0], g.e.Func.Name
	population, root := strings.HasSuffix(name, "_pop"), strings.HasPrefix(name, "stddev")
	if g.e.Over.Distinct {
		return value{}, false
	}
	if g.e.Type.Is("float8") {
		g.p.plan.CanFail = true
		others := g.of("count", v.sql)
		if !population {
			others = call("nullif", infix(others, "-", "1"), "0")
		}
		variance := infix(call("float_deviations", g.where(v.sql+" IS NOT NULL").of("list", cast(v.sql, "DOUBLE"))), "/", others)
		if root {
			variance = call("sqrt", variance)
		}
		return value{sql: variance}, true
	}
	if class(v.typ) == "int" {
		v = fixed(v.sql, integerDigits[v.typ.Builtin], 0)
	}
	v.typ = g.e.Type
	if v.special {
		return value{}, false
	}
	squares := times(v, v)
	squares.typ = v.typ
	total, _ := g.total(v)
	totalSquares, _ := g.total(squares)
	rows := g.of("count", v.sql)
	n, x, others := cast(rows, "VARCHAR"), total.asText().sql, rows
	if !population {
		others = infix(rows, "-", "1")
	}
	excess := call("num_sub", call("num_mul", n, totalSquares.asText().sql), call("num_mul", x, x))
	result := spelled(call("num_div", excess, call("num_mul", n, cast(call("nullif", others, "0"), "VARCHAR"))), false)
	if root {
		result.sql = call("num_sqrt", result.sql)
	}
	zero := infix(infix(others, ">", "0"), "AND", infix(call("num_key", excess), "=", "num_key('0')"))
	return spelled(choose(zero, "'0'", result.sql), false), true
}

// sortedValues lists a group's values in the order of WITHIN GROUP.
func (g gathering) sortedValues() (value, bool) {
	key := g.e.Over.Order[0]
	v := g.p.expr(key.Expr).single()
	present := g.where(v.sql + " IS NOT NULL")
	if order, ok := orderKey(v, v.collation); !ok || order != v.sql {
		return v.with(present.of("list", v.sql+g.ordered())), true
	}
	return v.with(call("list_sort", present.of("list", v.sql), pgsql.Quote(strings.Fields(pgsql.Direction(key))[0]))), true
}

func percentile(g gathering) (value, bool) {
	if g.args[0].known == nil || g.args[0].known.null {
		return value{}, false
	}
	sorted, _ := g.sortedValues()
	fractions, many := g.args, g.args[0].typ.Element != 0
	if many {
		if text, _ := g.args[0].text(); strings.Count(text, "{") != 1 || text == "{}" || text[0] != '{' {
			return value{}, false
		}
		fractions = g.p.elements(g.e.Args[0], float8Type)
	}
	var results []value
	for _, f := range fractions {
		if f.known.null || f.special || f.known.float < 0 || f.known.float > 1 {
			return value{}, false
		}
		at := func(place string) string {
			return fmt.Sprintf("list_extract(%s, %s)", sorted.sql, cast(place, "BIGINT"))
		}
		if g.e.Func.Name == "percentile_disc" {
			results = append(results, sorted.with(at(fmt.Sprintf("greatest(ceil(%s * len(%s)), 1)", f.sql, sorted.sql))))
			continue
		}
		if !sorted.typ.Is("float8") || sorted.special {
			return value{}, false
		}
		place := fmt.Sprintf("(%s * (len(%s) - 1))", f.sql, sorted.sql)
		low, high := at(call("floor", place)+" + 1"), at(call("ceil", place)+" + 1")
		results = append(results, sorted.with(fmt.Sprintf("(%[1]s + (%[3]s - floor(%[3]s)) * (%[2]s - %[1]s))", low, high, place)))
	}
	if !many {
		return results[0], true
	}
	return g.p.ask(g.e.Type, g.e.Collation, func(a []string) string {
		return "CASE WHEN " + a[0] + " IS NOT NULL THEN ARRAY[" + list(a) + "] END"
	}, results...), true
}

// mode takes the first of the commonest values, in the order of WITHIN GROUP.
func mode(g gathering) (value, bool) {
	key := g.e.Over.Order[0]
	v := g.p.expr(key.Expr)
	if order, ok := orderKey(v, v.collation); !ok || order != v.sql || v.scaleSQL != "" || key.Desc || !v.typ.Is("int2", "int4", "int8", "date", "bool") {
		return value{}, false
	}
	counts := g.of("histogram", v.sql)
	return v.with(fmt.Sprintf("list_extract(map_keys(%[1]s), list_position(map_values(%[1]s), list_max(map_values(%[1]s))))", counts)), true
}
