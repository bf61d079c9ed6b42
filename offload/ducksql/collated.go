package ducksql

import (
	"fmt"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/collation"
	"accelproxy/internal/wire"
)

// mostKept bounds the LIMIT for which the node keeps the best texts so far.
const mostKept = 100_000

// inNode is the first operand of the node's collated_ functions. It is false unless the node has proved that it has
// the source's own collation.
func (p *printer) inNode(c *tree.Collation) (spec string, ok bool) {
	if c == nil {
		return "", false
	}
	proof, ok := p.proofs[c.OID]
	return wire.Quote(proof.Spec), ok
}

// locale is a collation in this process, which need not be on the node's machine. It is nil unless it passes the
// node's test too.
func (p *printer) locale(c *tree.Collation) *collation.Collation {
	if _, ok := p.inNode(c); !ok {
		return nil
	}
	proof := p.proofs[c.OID]
	if own, err := collation.Open(proof.Spec); err == nil && own.Digest() == proof.Digest {
		return own
	}
	return nil
}

func isString(t *tree.Type) bool { return t.Is("text", "varchar", "bpchar", "name") }

// collated returns the text that a value is ordered by, if the node can order it.
func (p *printer) collated(v value, c *tree.Collation) (spec, text string, ok bool) {
	if spec, ok = p.inNode(c); !ok || !isString(v.typ) || c.Bytewise {
		return "", "", false
	}
	text, _ = equalityKey(v)
	return spec, text, true
}

// compareCollated serves <, <=, > and >= between texts.
func (c invocation) compareCollated() (value, bool) {
	spec, left, ok := c.p.collated(c.args[0], c.e.Input)
	_, right, alike := c.p.collated(c.args[1], c.e.Input)
	return value{sql: infix(call("collated_compare", spec, left, right), c.e.Func.Name, "0")}, ok && alike
}

// collatedExtremum serves min and max of a group's texts.
func (g gathering) collatedExtremum() (value, bool) {
	v := g.args[0]
	spec, text, ok := g.p.collated(v, v.collation)
	return v.with(g.of("collated_"+g.e.Func.Name, spec, text)), ok && text == v.sql && g.window == ""
}

// leading keeps the rows that were among the first n when the node saw them, by a first key that is collated. Few
// others are. The function remembers what it has seen, so it must see each row once, and only after all filters.
func (p *printer) leading(rows string, order []tree.Sort, n int64) string {
	first := p.expr(order[0].Expr)
	spec, text, ok := p.collated(first, first.collation)
	if !ok || n > mostKept {
		return rows
	}
	leads := p.name("k")
	test := call("collated_leads", spec, text, fmt.Sprint(p.handle), fmt.Sprint(n), fmt.Sprint(order[0].Desc), fmt.Sprint(order[0].NullsFirst), fmt.Sprint(len(order) > 1))
	return fmt.Sprintf("SELECT * FROM %s WHERE %s", p.derived(fmt.Sprintf("SELECT *, %s AS %s FROM %s", test, leads, p.derived(rows))), leads)
}
