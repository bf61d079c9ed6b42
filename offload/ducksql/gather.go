package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

// joined is an aggregate's texts in its order, with a separator between them. PostgreSQL finds distinct values
// by sorting them, so those come in order too.
func (g gathering) joined(text, separator string) (string, bool) {
	order := g.e.Over.Order
	if v := g.args[0]; g.e.Over.Distinct {
		if !oneSpelling(v) || class(v.typ) == "float" {
			return "", false
		}
		order = append(slices.Clone(order), tree.Sort{Expr: g.e.Args[0]})
	}
	key := g.p.sortKey(order)
	if key == "" {
		return g.of("string_agg", g.operand(text), separator), true
	}
	return call("join_sorted", g.of("string_agg", g.operand(call("sorted_item", text, key)), "''"), separator), true
}

func stringAgg(g gathering) (value, bool) {
	if _, constant := g.args[1].text(); !constant || !g.e.Type.Is("text") {
		return value{}, false
	}
	sql, ok := g.joined(g.args[0].sql, g.args[1].sql)
	return value{sql: sql}, ok
}

func arrayAgg(g gathering) (value, bool) {
	text, ok := g.p.element(g.args[0])
	if !ok {
		return value{}, false
	}
	sql, ok := g.joined(text, "','")
	return value{sql: braced(sql)}, ok
}

// asked gathers each group's operands as JSON, and has PostgreSQL aggregate them.
func (g gathering) asked() value {
	var sent []*tree.Expr
	var cells []string
	var read func(e *tree.Expr) string
	read = func(e *tree.Expr) string {
		if e.Op == tree.Row && e.Type.IsPseudo() {
			return pgsql.Apply(e, mapped(e.Args, read))
		}
		if e.Constant && e.Op != tree.Once {
			return pgsql.Constant(e)
		}
		at := slices.IndexFunc(sent, e.Equal)
		if at < 0 {
			v := g.p.expr(e)
			g.p.ships(!g.e.Over.Distinct && g.filter == "", v)
			at, sent, cells = len(sent), append(sent, e), append(cells, portable(v))
		}
		return fromPortable(fmt.Sprintf("pg_catalog.json_array_element_text(e, %d)", at), e.Type, e.Collation)
	}
	args, order := g.operand(list(mapped(g.e.Args, read))), ""
	if args == "" && !g.e.Over.Within {
		args = "*"
	}
	if g.e.Over.Order != nil {
		order = " ORDER BY " + list(mapped(g.e.Over.Order, func(key tree.Sort) string { return read(key.Expr) + pgsql.Direction(key) }))
	}
	sql := call(pgsql.Name(g.e.Func), args+order)
	if g.e.Over.Within {
		sql = call(pgsql.Name(g.e.Func), args) + " WITHIN GROUP (" + order + ")"
	}
	rows := asJSON(g.of("list", g.operand("["+list(append(cells, "''"))+"]")))
	return g.p.ask(g.e.Type, g.e.Collation, func(a []string) string {
		return "(SELECT " + sql + " FROM pg_catalog.json_array_elements(" + a[0] + "::pg_catalog.json) AS t(e))"
	}, rows)
}
