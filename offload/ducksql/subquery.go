package ducksql

import (
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

const (
	subqueryMark = "/* subquery */"
	// mostSubqueries counts each time that a translation repeats one. DuckDB's planner takes minutes over a few
	// hundred, and cannot be interrupted.
	mostSubqueries = 100
)

func checkSubqueries(sql string) {
	if strings.Count(sql, subqueryMark) > mostSubqueries {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "more than %d subqueries", mostSubqueries))
	}
}

func (p *printer) subquery(e *tree.Expr) value {
	var left, result value
	if e.Op == tree.Compare {
		left = p.expr(e.Args[0])
	}
	leave := p.enter()
	p.correlated, p.gathering, p.windowing = p.correlated+1, false, false
	sql := "(" + subqueryMark + p.selectBlock(e.Query, false, func() []string {
		if e.Op == tree.Exists {
			return nil
		}
		result = p.expr(e.Query.Out[0].Def)
		if e.Op == tree.Scalar {
			result = result.single()
			return []string{result.sql}
		}
		keys, ok := p.comparable(e, []value{left, result})
		if !ok {
			eligibility.Unsupportedf("%s between %s and a subquery", e.Func.Name, left.typ.SQL)
		}
		left.sql = keys[0]
		return keys[1:]
	}) + ")"
	leave()
	switch e.Op {
	case tree.Exists:
		return value{sql: "(EXISTS " + sql + ")"}
	case tree.Scalar:
		p.plan.CanFail = true
		if p.gathering {
			// Aggregates repeat their operands most.
			sql = p.letIn(&p.block.subqueries, sql)
		}
		return result.with(sql)
	default:
		return value{sql: infix(left.sql, e.Func.Name+" "+pgsql.Quantifier(e), sql)}
	}
}
