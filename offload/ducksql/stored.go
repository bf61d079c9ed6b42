package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/pgsql"
)

// IsAsked reports a call that has no row in the function table, so that PostgreSQL computes it.
func IsAsked(e *tree.Expr) bool {
	return e.Op == tree.Call && (!e.Func.Builtin || rulesByName[e.Func.Name] == nil && !slices.Contains(comparisons, e.Func.Name))
}

// Evaluate has PostgreSQL compute a text on the client's backend.
func (s *Speller) Evaluate(sql string) string { return s.p.evaluateText(sql) }

// Parameter returns a setting that the server reports, such as TimeZone.
func (s *Speller) Parameter(name string) string { return s.p.source.Parameter(name) }

// Literal states a constant by its value, whether it came from a parameter, a function or a setting. It is nil for
// the types whose text depends on the session.
func (s *Speller) Literal(e *tree.Expr) *tree.Expr {
	if !Textual(e.Type) && class(e.Type) != "int" && !e.Type.Is("bool") {
		return nil
	}
	v := s.p.constant(e)
	literal := &tree.Expr{Op: tree.Literal, Type: e.Type, Collation: e.Collation, Text: v.known.text}
	if v.known.null {
		literal.Op = tree.Null
	} else if !Textual(e.Type) {
		literal.Text = fmt.Sprint(v.known.integer)
	}
	known := *v.known
	known.expr, v.known = literal.Sealed(), &known
	s.p.constants[pgsql.Constant(literal)] = v
	return literal
}

// Expression prints a function of one of a table's rows, for a node to store. It is false if there is no translation.
func (s *Speller) Expression(t *tree.Table, leaf tree.Leaf, e *tree.Expr) (x replica.Expression, ok bool) {
	alone := s.p.apart(replica.FillHandle)
	v, err := alone.overRow(t, leaf, e)
	if !s.spelled(err) {
		return x, false
	}
	x.SQL = v.single().sql
	for i, c := range t.Columns {
		if _, read := alone.values[c]; read {
			x.Reads = append(x.Reads, leaf.Numbers[t.Relation.Attributes[i].Name])
		}
	}
	operand := func(t *tree.Type) replica.Operand { return replica.Operand{OID: t.OID, SQL: t.SQL} }
	for _, ask := range alone.plan.Asks {
		x.Asks = append(x.Asks, replica.Ask{SQL: ask.SQL, Args: mapped(ask.Args, operand), Result: operand(ask.Result)})
	}
	return x, true
}

// scanWithHidden reads the rows that have their stored values apart from the rest, if that spares a column. Only so
// does DuckDB leave it unread. But only in one scan does it fetch the other columns late, for the rows under a LIMIT.
func (p *printer) scanWithHidden(t *tree.Table) string {
	h := t.Hidden
	forms := mapped(h.Values, func(s tree.Stored) value {
		v := eligibility.Must(p.apart(replica.FillHandle).overRow(t, t.Leaves[0], s.Of)).single()
		v.typ, v.collation, v.formula = s.Of.Type, s.Of.Collation, nil
		return v
	})
	hidden := func(known string, serials []int) []string {
		items := p.export(h.Known, value{sql: known, typ: tree.BoolType})
		for i, s := range h.Values {
			sql := "NULL"
			if serials != nil {
				sql = replica.StoredColumn{Serial: serials[i]}.Name()
			}
			items = append(items, p.export(s.Column, forms[i].with(sql))...)
		}
		return items
	}
	var arms []string
	known, whole := p.scans(t, h.Spared), p.scans(t, nil)
	for n, serials := range h.Serials {
		rest := whole[n].print(p, hidden("false", nil))
		if serials == nil {
			arms = append(arms, rest)
			continue
		}
		stamped := fmt.Sprintf("%s >= %d", replica.StampColumn, slices.Max(serials))
		if len(used(h.Spared)) == 0 {
			arms = append(arms, whole[n].print(p, hidden(stamped, serials)))
			continue
		}
		arms = append(arms, known[n].print(p, hidden("true", serials))+" WHERE "+stamped,
			rest+fmt.Sprintf(" WHERE %[1]s IS NULL OR %[1]s < %d", replica.StampColumn, slices.Max(serials)))
	}
	return p.derived(strings.Join(arms, " UNION ALL "))
}
