package trinosql

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/ducksql"
)

// maxSQL bounds one expression, since some translations repeat an operand.
const maxSQL = 200 << 10

// setting is what all the printers of a query share.
type setting struct {
	speller *ducksql.Speller
	// cut is the query's Cut, which DuckDB must run to keep the order.
	cut *tree.Select
	// guarded forbids what can fail.
	guarded bool
}

type printer struct {
	*setting
	values map[*tree.Column]value
	// depth counts the enclosing subqueries. Only the WHERE of correlated may read the row around the innermost.
	depth      int
	correlated *tree.Select
	// clause is what the expression in hand may do.
	clause clause
}

type clause struct{ subqueries, outer bool }

var errDialect = eligibility.Refuse(eligibility.Unsupported, "it is outside Trino's dialect")

func unsupported() { eligibility.Abandon(errDialect) }

func require(holds bool) {
	if !holds {
		unsupported()
	}
}

func (s *setting) newPrinter() *printer {
	return &printer{setting: s, values: map[*tree.Column]value{}, clause: clause{subqueries: true}}
}

// attempt reports whether all that work prints is in the dialect. If not, the printer is left as it was.
func (p *printer) attempt(work func()) bool {
	before := *p
	p.values = maps.Clone(p.values)
	err := func() (err error) {
		defer eligibility.Catch(&err)
		work()
		return nil
	}()
	if _, refused := errors.AsType[*eligibility.Refusal](err); refused {
		*p = before
	} else if err != nil {
		eligibility.Abandon(err)
	}
	return err == nil
}

// within prints under the rules of a clause.
func (p *printer) within(c clause, e *tree.Expr) value {
	defer func(outer clause) { p.clause = outer }(p.clause)
	p.clause = c
	return p.expr(e)
}

// fallible comes before what some value can make Trino fail on.
func (p *printer) fallible() { require(!p.guarded) }

// unless is a result, or an error where a condition holds. The source then answers, or raises its own error.
func (p *printer) unless(condition, result string) string {
	p.fallible()
	return call("if", condition, "fail('a value needs PostgreSQL')", result)
}

// export makes a value a column of the block being printed, and returns its select items.
func (p *printer) export(c *tree.Column, v value) []string {
	name := fmt.Sprintf("v%d", c.ID)
	items, column := []string{v.sql + " AS " + name}, value{sql: name, typ: c.Type, collation: c.Collation, Form: v.Form, depth: p.depth}
	if v.beside != "" {
		items, column.beside = append(items, v.beside+" AS "+name+"s"), name+"s"
	}
	p.values[c] = column
	return items
}

func selectList(items []string) string {
	if len(items) == 0 {
		return "SELECT true AS present"
	}
	return "SELECT " + list(items)
}

func list(items []string) string              { return strings.Join(items, ", ") }
func call(name string, args ...string) string { return name + "(" + list(args) + ")" }
func cast(sql, to string) string              { return "CAST(" + sql + " AS " + to + ")" }
func infix(left, op, right string) string     { return "(" + left + " " + op + " " + right + ")" }

func mapped[T, U any](from []T, f func(T) U) []U {
	to := make([]U, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}
