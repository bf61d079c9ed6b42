package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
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
		v = fixed(v.sql, v.integerBound(), 0)
	}
	v.typ = g.e.Type
	if v.special {
		return value{}, false
	}
	total, _ := g.total(v)
	totalSquares, rows := g.spelledSquares(v), g.addends(v)
	if squares := times(v, v); !squares.spelled {
		squares.typ = v.typ
		totalSquares, _ = g.total(squares)
	}
	n, x, others := given(rows), total.term(), rows
	if !population {
		others = infix(rows, "-", "1")
	}
	excess := n.then("*", totalSquares.term()).then("-", x.then("q"))
	result := excess.then("/", n.then("*", given(call("nullif", others, "0"))))
	if root {
		result = result.then("s")
	}
	zero := infix(infix(others, ">", "0"), "AND", infix(excess.call("num_key"), "=", given("0").call("num_key")))
	return spelled(choose(zero, "'0'", result.call("num_text")), false), true
}

// regressions are formulas over the sums of the products of deviations xx, yy and xy, the count, and the sums of
// x and of y.
var regressions = map[string]string{
	"corr":           "(CASE WHEN %[1]s <> 0 AND %[2]s <> 0 THEN float_div(%[3]s, sqrt(%[1]s * %[2]s)) END)",
	"covar_pop":      "(%[3]s / %[4]s)",
	"covar_samp":     "(%[3]s / nullif(%[4]s - 1, 0))",
	"regr_slope":     "(%[3]s / nullif(%[1]s, 0))",
	"regr_intercept": "((%[6]s - %[5]s * %[3]s / nullif(%[1]s, 0)) / %[4]s)",
	"regr_sxx":       "%[1]s",
	"regr_syy":       "%[2]s",
	"regr_sxy":       "%[3]s",
	"regr_avgx":      "(%[5]s / %[4]s)",
	"regr_avgy":      "(%[6]s / %[4]s)",
	"regr_r2":        "(CASE WHEN %[1]s = 0 THEN NULL WHEN %[2]s = 0 THEN 1 ELSE float_div(%[3]s * %[3]s, %[1]s * %[2]s) END)",
}

// pairs narrows the rows to those that have both operands.
func (g gathering) pairs() gathering {
	return g.where(infix(g.args[1].sql+" IS NOT NULL", "AND", g.args[0].sql+" IS NOT NULL"))
}

func countPairs(g gathering) (value, bool) {
	return value{sql: g.pairs().of("count", "*"), number: number{digits: rowDigits}}, !g.e.Over.Distinct
}

func regression(g gathering) (value, bool) {
	y, x := g.args[0].sql, g.args[1].sql
	g = g.pairs()
	products := func(a, b string) string { return call("float_codeviations", g.of("list", a), g.of("list", b)) }
	sql := template(regressions[g.e.Func.Name])([]string{products(x, x), products(y, y), products(x, y), g.of("count", x), g.of("sum", x), g.of("sum", y)})
	g.p.plan.CanFail = true
	// PostgreSQL keeps all the sums, and any of them can overflow.
	return value{sql: choose(infix(products(x, x), "+", products(y, y))+" IS NULL", "NULL", call("float_finite", sql))}, !g.e.Over.Distinct
}

// sortedValues lists a group's values in the order of WITHIN GROUP. The format reads a value from an item.
func (g gathering) sortedValues() (_ value, format string) {
	key := g.e.Over.Order[0]
	v := g.p.expr(key.Expr).single()
	present := g.where(v.sql + " IS NOT NULL")
	direction := wire.Quote(strings.Fields(pgsql.Direction(key))[0])
	v, order := g.p.keyed(v, orderOf)
	if order == v.sql {
		return v.with(call("list_sort", present.of("list", v.sql), direction)), "%s"
	}
	return v.with(call("list_sort", present.of("list", call("row", order, v.sql)), direction)), "(%s)[2]"
}

func percentile(g gathering) (value, bool) {
	if g.args[0].known == nil || g.args[0].known.null {
		return value{}, false
	}
	sorted, item := g.sortedValues()
	fractions, many := g.args, g.args[0].typ.Element != 0
	if many {
		if text, _ := g.args[0].text(); strings.Count(text, "{") != 1 || text == "{}" || text[0] != '{' {
			return value{}, false
		}
		fractions = g.p.elements(g.args[0], tree.Float8Type)
	}
	var results []value
	for _, f := range fractions {
		if f.known.null || f.special || f.known.float < 0 || f.known.float > 1 {
			return value{}, false
		}
		at := func(place string) string {
			return fmt.Sprintf(item, call("list_extract", sorted.sql, cast(place, "BIGINT")))
		}
		if g.e.Func.Name == "percentile_disc" {
			results = append(results, sorted.with(at(fmt.Sprintf("greatest(ceil(%s * len(%s)), 1)", f.sql, sorted.sql))))
			continue
		}
		place := fmt.Sprintf("(%s * (len(%s) - 1))", f.sql, sorted.sql)
		low, high := at(call("floor", place)+" + 1"), at(call("ceil", place)+" + 1")
		share := value{sql: infix(place, "-", call("floor", place)), typ: tree.Float8Type}
		if sorted.typ.Is("float8") && !sorted.special {
			results = append(results, sorted.with(fmt.Sprintf("(CASE WHEN %[3]s = 0 THEN %[1]s ELSE %[1]s + %[3]s * (%[2]s - %[1]s) END)", low, high, share.sql)))
			continue
		}
		// The same share of the way between these two is the same value.
		between := template("(SELECT pg_catalog.percentile_cont(%[3]s) WITHIN GROUP (ORDER BY x" + pgsql.Direction(g.e.Over.Order[0]) +
			") FROM (VALUES (%[1]s), (%[2]s)) AS t(x))")
		results = append(results, g.p.ask(sorted.typ, nil, between, sorted.with(low), sorted.with(high), share))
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
	if !oneSpelling(v) || v.spelled || class(v.typ) == "float" {
		return value{}, false
	}
	counts := g.of("histogram", v.sql)
	values := call("map_keys", counts)
	order, ok := orderOf(v.with("e[2]"))
	places := values
	if spec, text, inNode := g.p.collated(v, v.collation); inNode && text == v.sql {
		places, order, ok = call("string_split", call("collated_ranks", spec, values), "','"), cast("e[2]", "INTEGER"), true
	}
	// The first of these rows has the greatest count, and then the first place.
	first, sign := "list_min", "-"
	if key.Desc {
		first, sign = "list_max", ""
	}
	return v.with(fmt.Sprintf("%s(list_transform(list_zip(map_values(%s), %s, %s), lambda e: row(%sCAST(e[1] AS BIGINT), %s, e[3])))[3]",
		first, counts, places, values, sign, order)), ok
}
