// Package ducksql prints the typed tree as DuckDB SQL that gives PostgreSQL's answer.
//
// An operation runs in DuckDB only through a row of the function table, where the two are known to agree.
// For any other, DuckDB asks: it sends the distinct operands to the client's backend, and PostgreSQL
// computes the results itself.
package ducksql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// maxSQL bounds one printed expression. Some translations repeat an operand, so nesting multiplies.
const maxSQL = 8 << 20

// Source is the client's backend, for what only PostgreSQL knows.
type Source interface {
	// Evaluate runs a query in which $n are the client's parameters.
	Evaluate(sql string, formats []int16) (wire.Batch, error)
	// Parameter returns a setting such as TimeZone.
	Parameter(name string) string
	// Offsets tabulates a time zone for step_shift. convert wraps its operand in the conversion, and
	// fromUTC says which way that goes.
	Offsets(convert func(string) string, fromUTC bool) (string, error)
}

type printer struct {
	source Source
	pinned replica.Pinned
	handle int64
	// proofs are the collations that the node has. Nothing that is stored may rely on them.
	proofs map[uint32]replica.Proof
	plan   Plan
	values map[*tree.Column]value
	// constants are the values that PostgreSQL gave ahead of the run.
	constants map[string]value
	names     int
	position
	// cut is the block whose LIMIT may be left to the caller.
	cut cut
	// leaders are the windows of which only each partition's first rows are kept.
	leaders []*tree.Window
	// early are the expressions that a member of a join computes.
	early map[tree.Source][]*tree.Expr
	// items stand for those, and for the subscripts of arrays that are never built. root is the query that the latter are found in.
	items map[*tree.Expr]*tree.Column
	root  *tree.Select
	// given are the query's Values.
	given map[string][]byte
}

// position is where in the query the printer is. Whatever changes it does so under enter.
type position struct {
	block *block
	// correlated counts the enclosing subqueries that may read an outer row.
	correlated int
	// gathering is set within the operands of an aggregate, and comparing within those of a comparison of floats.
	gathering, comparing bool
	// windowing is set within a window's definition.
	windowing bool
	// sealed is set inside a Sealed block, where nothing may be asked: a client can read whatever reaches its backend.
	sealed bool
}

// enter returns what puts the position back.
func (p *printer) enter() (leave func()) {
	outer := p.position
	return func() { p.position = outer }
}

// Rewrite returns a query to print in place of one that it leaves as it is.
type Rewrite func(*tree.Query, *Speller) *tree.Query

// Print translates a query for one snapshot.
func Print(query *tree.Query, pinned replica.Pinned, handle int64, source Source, rewrites ...Rewrite) (plan *Plan, err error) {
	defer eligibility.Catch(&err)
	p := &printer{
		source: source, pinned: pinned, handle: handle, given: query.Values,
		values: map[*tree.Column]value{}, constants: map[string]value{}, proofs: pinned.Collations,
	}
	p.plan.Confidential = slices.ContainsFunc(query.Tables, hidesUsed)
	if len(query.Root.Out) == 0 {
		eligibility.Unsupportedf("an empty select list")
	}
	if !ExactFloats(source.Parameter) {
		// A view's or a policy's literal has come as the session prints it.
		tree.FindIn(query.Root, func(e *tree.Expr) bool {
			if e.Op == tree.Literal {
				p.checkTravelsAsText(e.Type)
			}
			return false
		})
	}
	p.fold(query.Constants)
	for _, rewrite := range rewrites {
		query = rewrite(query, &Speller{p})
	}
	p.root, p.items, p.early = query.Root, map[*tree.Expr]*tree.Column{}, map[tree.Source][]*tree.Expr{}
	p.plan.SQL = p.result(query)
	checkSubqueries(p.plan.SQL)
	return &p.plan, nil
}

// name returns a new identifier.
func (p *printer) name(prefix string) string {
	p.names++
	return fmt.Sprintf("%s%d", prefix, p.names)
}

func (p *printer) derived(sql string) string { return "(" + sql + ") AS " + p.name("r") }

// export makes a value a column of the block being printed, and returns its select items.
func (p *printer) export(c *tree.Column, v value) []string {
	return p.exportAs(fmt.Sprintf("v%d", c.ID), c, v)
}

func (p *printer) exportAs(name string, c *tree.Column, v value) []string {
	items := []string{v.sql + " AS " + name}
	v.sql, v.known, v.remote, v.depth = name, nil, nil, p.correlated
	if v.scaleSQL != "" {
		items = append(items, v.scaleSQL+" AS "+name+"s")
		v.scaleSQL = name + "s"
	}
	p.values[c] = v
	return items
}

func (p *printer) selectList(items []string) string {
	if len(items) == 0 {
		return "SELECT 1 AS " + p.name("n")
	}
	return "SELECT " + list(items)
}

func list(items []string) string { return strings.Join(items, ", ") }

func call(name string, args ...string) string { return name + "(" + list(args) + ")" }

func cast(sql, to string) string { return "CAST(" + sql + " AS " + to + ")" }

func infix(left, op, right string) string { return "(" + left + " " + op + " " + right + ")" }

func choose(condition, then, otherwise string) string {
	return "(CASE WHEN " + condition + " THEN " + then + " ELSE " + otherwise + " END)"
}

func mapped[T, U any](from []T, f func(T) U) []U {
	to := make([]U, len(from))
	for i, item := range from {
		to[i] = f(item)
	}
	return to
}

func used(columns []*tree.Column) []*tree.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *tree.Column) bool { return !c.Used })
}
