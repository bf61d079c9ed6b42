package ducksql

import (
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// gathering is an aggregate or a window function whose operands are printed.
type gathering struct {
	invocation
	// filter and window end every call that it is built from.
	filter, window string
}

// Aggregates are the aggregates and window functions that DuckDB computes. For any other aggregate it
// gathers each group's values, and asks.
var Aggregates = map[string]func(gathering) (value, bool){}

func init() {
	for names, translate := range map[string]func(gathering) (value, bool){
		"count": count, "regr_count": countPairs, "sum": sum, "avg": average, "min max": extremum, "bool_and bool_or every": logical,
		"bit_and bit_or bit_xor":                                  bitwise,
		"var_samp variance var_pop stddev stddev_samp stddev_pop": spread, "string_agg": stringAgg, "array_agg": arrayAgg,
		"corr covar_pop covar_samp regr_slope regr_intercept regr_r2 regr_sxx regr_syy regr_sxy regr_avgx regr_avgy": regression,
		"percentile_cont percentile_disc": percentile, "mode": mode,
		"row_number rank dense_rank percent_rank cume_dist ntile": ranking, "lag lead first_value last_value nth_value": neighbour,
	} {
		for _, name := range strings.Fields(names) {
			Aggregates[name] = translate
		}
	}
}

// gather prints an aggregate's operands. The caller has entered a position.
func (p *printer) gather(e *tree.Expr) gathering {
	p.gathering = true
	g := gathering{invocation: invocation{p, e, p.exprs(guarded(e))}}
	if e.Over.Filter != nil {
		g.filter = p.expr(e.Over.Filter).sql
	}
	if e.Over.Window != nil {
		g.window = p.window(e.Over.Window)
	}
	return g
}

func (p *printer) aggregate(e *tree.Expr) value {
	defer p.enter()()
	g := p.gather(e)
	// Hypothetical-set aggregates share the names of window functions.
	hypothetical := e.Over.Within && !slices.Contains([]string{"percentile_cont", "percentile_disc", "mode"}, e.Func.Name)
	if translate := Aggregates[e.Func.Name]; translate != nil && e.Func.Builtin && !hypothetical {
		if v, ok := translate(g); ok {
			return v
		}
	}
	return g.asked()
}

// guarded returns an aggregate's operands. DuckDB computes them before it applies FILTER, which is often there to keep
// a divisor from being zero.
func guarded(e *tree.Expr) []*tree.Expr {
	return mapped(e.Args, func(arg *tree.Expr) *tree.Expr {
		divides := arg.Find(func(part *tree.Expr) bool {
			return part.Op == tree.Call && part.Func.Operator && (part.Func.Name == "/" || part.Func.Name == "%") && !part.Args[len(part.Args)-1].Constant
		})
		if e.Over.Filter == nil || !divides || arg.Type.IsPseudo() || e.Over.Within {
			return arg
		}
		null := (&tree.Expr{Op: tree.Null, Type: arg.Type}).Sealed()
		return (&tree.Expr{Op: tree.Case, Type: arg.Type, Collation: arg.Collation, Args: []*tree.Expr{e.Over.Filter, arg, null}}).Sealed()
	})
}

// of prints one DuckDB aggregate over the same rows.
func (g gathering) of(function string, args ...string) string {
	sql := call(function, args...)
	if g.filter != "" {
		sql += " FILTER (WHERE " + g.filter + ")"
	}
	return sql + g.window
}

// where narrows the rows.
func (g gathering) where(condition string) gathering {
	if g.filter != "" {
		condition = infix(g.filter, "AND", condition)
	}
	g.filter = condition
	return g
}

// operand is the argument, under DISTINCT if the aggregate has it.
func (g gathering) operand(sql string) string {
	if g.e.Over.Distinct {
		return "DISTINCT " + sql
	}
	return sql
}

func count(g gathering) (value, bool) {
	operand := "*"
	if len(g.args) > 0 {
		operand = g.args[0].sql
	}
	if g.e.Over.Distinct {
		operand = "DISTINCT " + g.p.groupable(g.args[0])
	}
	return value{sql: g.of("count", operand), number: number{digits: rowDigits}}, true
}

// total is the exact sum of integers or numerics, as a numeric.
func (g gathering) total(v value) (value, bool) {
	g.p.plan.CanFail = true
	if class(v.typ) == "int" {
		return fixed(g.of("sum", g.operand(v.sql)), v.integerBound()+rowDigits, 0), true
	}
	if !v.fits() {
		return g.spelledTotal(v)
	}
	v = v.asDecimal()
	// Where the bound is cut short, an overflow is an error and the source answers.
	n := number{digits: min(v.digits+rowDigits, replica.MaxPrecision-v.scale), scale: v.scale}
	if v.scaleSQL != "" {
		n.scaleSQL = g.of("max", choose(v.sql+" IS NULL", "NULL", v.scaleSQL))
	}
	return value{sql: g.of("sum", g.operand(v.sql)), number: n}, !g.e.Over.Distinct || v.scaleSQL == ""
}

// addends counts the values that total adds up.
func (g gathering) addends(v value) string {
	if class(v.typ) != "int" && !v.fits() && !g.e.Over.Distinct {
		// The sum needs the addend anyway, so counting it spares spelling each value.
		return g.of("count", v.addend("scale"))
	}
	return g.of("count", g.operand(v.sql))
}

func sum(g gathering) (value, bool) {
	v := g.args[0]
	switch {
	case g.e.Type.Is("int8"):
		return value{sql: cast(g.of("sum", g.operand(v.sql)), "BIGINT"), number: number{digits: v.integerBound() + rowDigits}}, true
	case g.e.Type.Is("numeric"):
		return g.total(v)
	case g.e.Type.Is("float8"):
		// DuckDB starts from 0, so it would lose the sign of a sum of -0.
		total := g.floatSum(v).sql
		return value{sql: choose(g.of("bool_and", call("signbit", v.sql)), "(- abs("+total+"))", total)}, true
	case g.e.Type.Is("float4"):
		// PostgreSQL adds these in single precision.
		g.p.plan.CanFail = true
		return g.result(call("float_sum", g.where(v.sql+" IS NOT NULL").of("list", g.operand(v.sql)))), true
	case g.e.Type.Is("money"):
		return g.p.money(cast(g.of("sum", g.operand(cents(v))), "BIGINT")), true
	case g.e.Type.Is("interval"):
		g.p.plan.CanFail = true
		return value{sql: eachPart(v.sql, func(part string) string { return g.of("sum", part) })}, !g.e.Over.Distinct
	}
	return value{}, false
}

// floatSum raises an error on any infinity or NaN, since only PostgreSQL knows if that is an overflow.
func (g gathering) floatSum(v value) value {
	g.p.plan.CanFail = true
	return value{sql: call("float_finite", g.of("sum", g.operand(cast(v.sql, "DOUBLE"))))}
}

func average(g gathering) (value, bool) {
	v := g.args[0]
	switch {
	case g.e.Type.Is("numeric"):
		total, ok := g.total(v)
		return quotient(total, fixed(g.addends(v), rowDigits, 0)), ok
	case g.e.Type.Is("float8"):
		// PostgreSQL also sums squares here, and raises an error when they overflow.
		mean := infix(g.floatSum(v).sql, "/", g.of("count", g.operand(v.sql)))
		return value{sql: choose(g.of("max", call("abs", v.sql))+" > 1e140", "error('overflow')", mean)}, true
	case g.e.Type.Is("interval"):
		total, ok := sum(g)
		total.typ = v.typ
		rows := value{sql: g.of("count", v.sql), typ: tree.Int8Type}
		asked := g.p.rarely(func() value {
			return g.p.ask(v.typ, nil, template("pg_catalog.interval_div(%s, %s::pg_catalog.float8)"), total, rows)
		})
		return value{sql: call("coalesce", call("interval_div", total.sql, cast(rows.sql, "DOUBLE")), choose(rows.sql+" > 0", asked, "NULL"))}, ok
	}
	return value{}, false
}

func extremum(g gathering) (value, bool) {
	if v, ok := g.collatedExtremum(); ok {
		return v, true
	}
	v, key := g.p.keyed(g.args[0], orderOf)
	by := "arg_" + g.e.Func.Name
	if v.scaleSQL != "" {
		v.scaleSQL = g.of(by, v.scaleSQL, key)
	}
	if key == v.sql {
		return v.with(g.of(g.e.Func.Name, v.sql)), true
	}
	return v.with(g.of(by, v.sql, key)), true
}

func logical(g gathering) (value, bool) {
	return value{sql: g.of(strings.Replace(g.e.Func.Name, "every", "bool_and", 1), g.args[0].sql)}, true
}

func bitwise(g gathering) (value, bool) {
	return value{sql: g.of(g.e.Func.Name, g.operand(g.args[0].sql))}, class(g.e.Type) == "int"
}
