package trinosql

import (
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/ducksql"
	"accelproxy/offload/pgsql"
)

var comparisons = []string{"=", "<>", "<", "<=", ">", ">="}

// tests are the forms of IS, of which Trino has only those of NULL.
var tests = map[string]string{
	"NULL": "NULL", "UNKNOWN": "NULL", "NOT NULL": "NOT NULL", "NOT UNKNOWN": "NOT NULL",
	"TRUE": "NOT DISTINCT FROM true", "NOT TRUE": "DISTINCT FROM true", "FALSE": "NOT DISTINCT FROM false", "NOT FALSE": "DISTINCT FROM false",
}

func sqlOf(v value) string { return v.sql }

func (p *printer) exprs(list []*tree.Expr) []value { return mapped(list, p.expr) }

func (p *printer) expr(e *tree.Expr) value {
	require(!e.Type.IsPseudo() && (e.Collation == nil || e.Collation.Deterministic) && (e.Input == nil || e.Input.Deterministic))
	v := p.translate(e)
	require(len(v.sql)+len(v.beside) < maxSQL)
	v.typ, v.collation = e.Type, e.Collation
	return v
}

func (p *printer) translate(e *tree.Expr) value {
	if e.Constant {
		return constant(e.Type, p.speller.Constant(e))
	}
	switch e.Op {
	case tree.Ref:
		v, ok := p.values[e.Column]
		require(ok && (v.depth == p.depth || p.clause.outer && v.depth == p.depth-1))
		return v
	case tree.And, tree.Or, tree.Not:
		return value{sql: pgsql.Conditional(e, mapped(p.exprs(e.Args), sqlOf))}
	case tree.Test:
		require(e.Args[0].Type.Kind != "c" && tests[e.Text] != "")
		return value{sql: infix(p.expr(e.Args[0]).sql, "IS", tests[e.Text])}
	case tree.Case, tree.Coalesce:
		return p.conditional(e)
	case tree.Cast:
		if require(e.Mods == nil && e.Element == nil); e.Type == e.Args[0].Type {
			return p.expr(e.Args[0])
		}
		return p.lookup("::"+ducksql.Class(e.Type), e)
	case tree.Exists, tree.Scalar, tree.Compare:
		return p.subquery(e)
	case tree.Call, tree.In, tree.Distinct, tree.Any:
		if require(e.Func.Builtin && e.Names == nil && !e.Func.ReturnsSet); slices.Contains(comparisons, e.Func.Name) {
			return value{sql: p.compare(e)}
		}
		require(e.Op == tree.Call)
		return p.lookup(e.Func.Name, e)
	default:
		unsupported()
		return value{}
	}
}

// conditional prints CASE and COALESCE, whose results must share one form.
func (p *printer) conditional(e *tree.Expr) value {
	args := p.exprs(e.Args)
	var places []int
	for i := range args {
		if e.Op == tree.Coalesce || i%2 == 1 || i == len(args)-1 {
			places = append(places, i)
		}
	}
	results, form := align(mapped(places, func(i int) value { return args[i] }))
	texts, scales := mapped(args, sqlOf), mapped(args, sqlOf)
	for n, i := range places {
		if texts[i], scales[i] = results[n].sql, results[n].beside; e.Op == tree.Coalesce {
			scales[i] = call("if", texts[i]+" IS NOT NULL", scales[i])
		}
	}
	if form.sql = pgsql.Conditional(e, texts); form.Scaled {
		form.beside = pgsql.Conditional(e, scales)
	}
	// Trino's COALESCE takes two at least.
	require(len(args) > 1)
	return form
}

// family names the types that compare with one another.
func family(t *tree.Type) string {
	switch {
	case t.Is("date", "timestamp", "timestamptz"):
		return moment
	case t.Is("name"):
		return "text"
	case t.Builtin == "":
		return t.SQL
	}
	return ducksql.Class(t)
}

// comparable returns keys that Trino compares as the operator of e compares the values.
func (p *printer) comparable(e *tree.Expr, values []value) []string {
	scale := 0
	for _, v := range values {
		require(family(v.typ) == family(values[0].typ))
		scale = max(scale, v.Scale)
	}
	switch family(values[0].typ) {
	case moment:
		return p.momentKeys(values)
	case "float":
		// Trino would take either of two equal columns for the other, and -0 equals 0.
		return mapped(values, func(v value) string { return infix(v.equalityKey(), "+", "0") })
	case "numeric":
		return mapped(values, func(v value) string { return v.atScale(scale) })
	}
	if e.Func.Name == "=" || e.Func.Name == "<>" {
		return mapped(values, value.equalityKey)
	}
	return mapped(values, func(v value) string { return v.orderKey(e.Input) })
}

// membership is the operator for = ANY and <> ALL, the only such comparisons in the dialect.
func membership(e *tree.Expr) string {
	if e.All {
		require(e.Func.Name == "<>")
		return "NOT IN"
	}
	require(e.Func.Name == "=")
	return "IN"
}

func (p *printer) compare(e *tree.Expr) string {
	var values []value
	if e.Op == tree.Any {
		require(e.Args[1].Constant)
		items, ok := p.speller.Elements(e.Args[1], e.Element)
		require(ok && len(items) > 0)
		values = append(p.exprs(e.Args[:1]), mapped(items, func(k ducksql.Constant) value { return constant(e.Element, k) })...)
	} else {
		values = p.exprs(e.Args)
	}
	switch keys := p.comparable(e, values); e.Op {
	case tree.Any, tree.In:
		return infix(keys[0], membership(e), "("+list(keys[1:])+")")
	case tree.Distinct:
		return infix(keys[0], "IS DISTINCT FROM", keys[1])
	default:
		return infix(keys[0], e.Func.Name, keys[1])
	}
}
