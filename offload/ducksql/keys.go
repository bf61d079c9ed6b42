package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

// rank is a key for values that DuckDB cannot order, such as text under a collation. The node or PostgreSQL sorts
// their distinct values once, and DuckDB joins the places back to the rows.
func (p *printer) rank(v value) string {
	b := p.block
	spec, text, inNode := p.collated(v, v.collation)
	if !inNode {
		p.checkTravels(v.typ)
		p.ships(false, v)
		text = v.plain()
	}
	text = p.let(text)
	order := fromPortable("x", v.typ, v.collation)
	if place := b.ranked[text+order]; place != "" {
		return place
	}
	if b.input == "" {
		b.input = p.name("i")
	}
	key, place, all := p.name("k"), p.name("k"), p.name("k")
	places := call("collated_ranks", spec, all)
	if !inNode {
		places = p.ask(tree.TextType, nil, func(a []string) string {
			return "(SELECT pg_catalog.string_agg(r::pg_catalog.text, ',' ORDER BY n) FROM (SELECT n, pg_catalog.dense_rank() OVER (ORDER BY " + order +
				") AS r FROM pg_catalog.json_array_elements_text(" + a[0] + "::pg_catalog.json) WITH ORDINALITY AS t(x, n)) AS s)"
		}, asJSON(all)).sql
	}
	distinct := p.derived(fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %[1]s IS NOT NULL", text, b.input))
	dictionary := p.derived(fmt.Sprintf("SELECT unnest(%s) AS %s, CAST(unnest(string_split(%s, ',')) AS INTEGER) AS %s FROM %s",
		all, key, places, place, p.derived(fmt.Sprintf("SELECT list(%s) AS %s FROM %s", text, all, distinct))))
	b.ranks = append(b.ranks, fmt.Sprintf(" LEFT JOIN %s ON %s = %s", dictionary, text, key))
	b.ranked[text+order] = place
	return place
}

func orderOf(v value) (string, bool) { return orderKey(v, v.collation) }

// keyed gives a value its native key, or else its rank. A ranked value is then read from the input, where it is
// already computed.
func (p *printer) keyed(v value, native func(value) (string, bool)) (value, string) {
	if key, ok := native(v); ok {
		if p.windowing && strings.Contains(key, "error(") {
			// DuckDB counts that as volatile, and refuses it in a window's keys.
			key = p.let(key)
		}
		return v, key
	}
	key := p.rank(v)
	if v.plain() == v.sql && !v.typ.Is("bpchar") {
		v = v.with(p.let(v.sql))
	}
	return v, key
}

func (p *printer) sortable(v value) string {
	_, key := p.keyed(v, orderOf)
	return key
}

func (p *printer) groupable(v value) string {
	if v.typ.IsPseudo() {
		return v.rowOf(mapped(v.remote.args, p.groupable))
	}
	_, key := p.keyed(v, equalityKey)
	return key
}

// sortKeys prints an order's keys, but for the constant ones, within a format that takes each and its direction.
func (p *printer) sortKeys(order []tree.Sort, format string) string {
	var keys []string
	for _, key := range order {
		if !key.Expr.Constant {
			keys = append(keys, fmt.Sprintf(format, p.sortable(p.expr(key.Expr)), pgsql.Direction(key)[1:]))
		}
	}
	return list(keys)
}

func (p *printer) orderBy(order []tree.Sort) string {
	if keys := p.sortKeys(order, "%s %s"); keys != "" {
		return " ORDER BY " + keys
	}
	return ""
}

// sortKey is one value that sorts bytewise in an order, or "" if there is none.
func (p *printer) sortKey(order []tree.Sort) string {
	if keys := p.sortKeys(order, "%s, '%s'"); keys != "" {
		return call("create_sort_key", keys)
	}
	return ""
}
