package ducksql

import (
	"slices"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

func (p *printer) exprs(list []*tree.Expr) []value { return mapped(list, p.expr) }

func (p *printer) expr(e *tree.Expr) value {
	if e.Collation != nil && !e.Collation.Deterministic {
		eligibility.Unsupportedf("the nondeterministic collation %s", e.Collation.SQL)
	}
	if e.Func != nil && e.Func.ReturnsSet {
		eligibility.Unsupportedf("the set-returning %s in this place", e.Func.Name)
	}
	if e.Op != tree.Row && e.Type.IsPseudo() {
		eligibility.Unsupportedf("a value of type %s", e.Type.SQL)
	}
	v := p.translate(asSubstring(e))
	if len(v.sql)+len(v.scaleSQL) > maxSQL {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "an expression longer than %d bytes", maxSQL))
	}
	v.typ, v.collation = e.Type, e.Collation
	return v
}

func (p *printer) translate(e *tree.Expr) value {
	if e.Constant {
		return p.constant(e)
	}
	if e.Op == tree.Test && (e.Args[0].Type.Kind == "c" || e.Args[0].Op == tree.Row) || e.Op == tree.Row && !e.Type.IsPseudo() {
		return p.askFor(e, p.exprs(e.Args))
	}
	if item := p.items[e]; item != nil {
		return p.column(item)
	}
	if v, ok := p.testPeriod(e); ok {
		return v
	}
	switch e.Op {
	case tree.Ref:
		return p.column(e.Column)
	case tree.And, tree.Or, tree.Not, tree.Test:
		return value{sql: pgsql.Conditional(e, mapped(p.exprs(e.Args), sqlOf))}
	case tree.Case, tree.Coalesce:
		return p.conditional(e)
	case tree.Row:
		// DuckDB has no form for it: it can only be an operand of an ask, or be counted.
		fields := p.exprs(e.Args)
		row := value{remote: &remote{func(a []string) string { return pgsql.Apply(e, a) }, fields}}
		if e.All {
			row.present = fields[len(fields)-1].sql
		}
		row.sql = row.rowOf(mapped(fields, sqlOf))
		return row
	case tree.Aggregate:
		return p.aggregate(e)
	case tree.Combine:
		return p.combined(e)
	case tree.Pick:
		return pick(p.expr(e.Args[0]))
	case tree.Grouping:
		keys := mapped(e.Args, func(key *tree.Expr) string { return p.block.keys[key.Column] })
		return value{sql: cast(call("GROUPING", keys...), "INTEGER")}
	case tree.Exists, tree.Scalar, tree.Compare:
		return p.subquery(e)
	default:
		defer p.enter()()
		if e.Func != nil && slices.Contains(comparisons, e.Func.Name) {
			p.comparing = class(e.Args[0].Type) == "float"
		}
		c := invocation{p, e, p.exprs(e.Args)}
		v := c.computed()
		if v.origin = (Origin{}); keepsDistinct(e) {
			v.origin = firstOrigin(c.args)
		}
		return v
	}
}

// column reads a column. DuckDB runs a correlated subquery once for all the outer values that are equal,
// which is wrong for those that still differ: '1 month' and '30 days', or 0 and -0.
func (p *printer) column(c *tree.Column) value {
	v := p.values[c]
	if v.depth < p.correlated && (c.Type.Is("interval") || class(c.Type) == "float" && !p.comparing) {
		eligibility.Unsupportedf("this use of an outer query's %s in a subquery", c.Type.Builtin)
	}
	return v
}

// conditional prints CASE and COALESCE, whose results must share one form.
func (p *printer) conditional(e *tree.Expr) value {
	// Few rows may reach a branch.
	defer func(before []Shipment) { p.plan.Shipments = before }(p.plan.Shipments)
	args := p.exprs(e.Args)
	var places []int
	for i := range args {
		if e.Op == tree.Coalesce || i%2 == 1 || i == len(args)-1 {
			places = append(places, i)
		}
	}
	results, form := align(mapped(places, func(i int) value { return args[i] }))
	texts := mapped(args, sqlOf)
	scales := slices.Clone(texts)
	for n, i := range places {
		texts[i], scales[i] = results[n].sql, results[n].scaleSQL
		if e.Op == tree.Coalesce {
			scales[i] = choose(texts[i]+" IS NULL", "NULL", scales[i])
		}
	}
	form.sql, form.origin = pgsql.Conditional(e, texts), args[0].origin
	if form.scaleSQL != "" {
		form.scaleSQL = pgsql.Conditional(e, scales)
	}
	return form
}

func pick(v value) value {
	if v.scaleSQL != "" {
		v.scaleSQL = call("arg_min", v.scaleSQL, v.sql)
	}
	return v.with(call("any_value", v.sql))
}
