package ducksql

import "strings"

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
	totalSquares, rows := g.squares(v), g.addends(v)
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

// squares sums those of finite numerics.
func (g gathering) squares(v value) value {
	square := times(v, v)
	if square.spelled {
		return g.spelledSquares(v)
	}
	square.typ = v.typ
	total, _ := g.total(square)
	return total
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
