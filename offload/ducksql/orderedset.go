package ducksql

import (
	"fmt"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
)

// orderedSet is a group's values in the order of WITHIN GROUP.
type orderedSet struct {
	value
	// count is their number. at is the one that percentile_disc gives for a fraction if how is "disc", and else
	// the neighbour of percentile_cont's place: "floor" or "ceil".
	count string
	at    func(how, fraction string) string
	// between, if set, is all of percentile_cont.
	between func(fraction string) string
}

// selected finds values without a sort, which takes a third of the time. It is false for keys that the node cannot select by.
func (g gathering) selected(v value, order tree.Sort) (s orderedSet, ok bool) {
	const floatDigits = 15
	kind, key := "integer", cast(v.sql, "BIGINT")
	switch {
	case class(v.typ) == "int":
	case v.typ.Is("interval"):
		key = call("epoch_us", v.sql)
	case v.special:
		return s, false
	case class(v.typ) == "float", v.typ.Is("numeric") && !v.spelled && v.digits+v.scale <= floatDigits:
		kind, key = "float", cast(v.sql, "DOUBLE")
	default:
		return s, false
	}
	g = g.where(v.sql + " IS NOT NULL")
	keys := g.of("list", key)
	choice := func(how, fraction string) string {
		return call(kind+"_percentile_"+how, fraction, fmt.Sprint(order.Desc), keys)
	}
	s = orderedSet{value: v, count: call("len", keys), at: func(how, fraction string) string {
		return call("list_extract", g.of("list", v.sql), call("list_position", keys, choice(how, fraction)))
	}}
	if v.typ.Is("float8") {
		s.between = func(fraction string) string { return choice("cont", fraction) }
	}
	return s, true
}

func (g gathering) sorted(v value, order tree.Sort) orderedSet {
	present := g.where(v.sql + " IS NOT NULL")
	v, key := g.p.keyed(v, orderOf)
	item, format := v.sql, "%s"
	if key != v.sql {
		item, format = call("row", key, v.sql), "(%s)[2]"
	}
	sorted := call("list_sort", present.of("list", item), wire.Quote(strings.Fields(pgsql.Direction(order))[0]))
	count := call("len", sorted)
	return orderedSet{value: v, count: count, at: func(how, fraction string) string {
		place := fmt.Sprintf("%s(%s * (%s - 1)) + 1", how, fraction, count)
		if how == "disc" {
			place = fmt.Sprintf("greatest(ceil(%s * %s), 1)", fraction, count)
		}
		return fmt.Sprintf(format, call("list_extract", sorted, cast(place, "BIGINT")))
	}}
}

func percentile(g gathering) (value, bool) {
	// For more fractions than this, one sort is faster.
	const mostSelected = 5
	if g.args[0].known == nil || g.args[0].known.null {
		return value{}, false
	}
	fractions, many := g.args, g.args[0].typ.Element != 0
	if many {
		if text, _ := g.args[0].text(); strings.Count(text, "{") != 1 || text == "{}" || text[0] != '{' {
			return value{}, false
		}
		fractions = g.p.elements(g.args[0], tree.Float8Type)
	}
	order := g.e.Over.Order[0]
	v := g.p.expr(order.Expr).single()
	set, ok := g.selected(v, order)
	if !ok || len(fractions) > mostSelected {
		set = g.sorted(v, order)
	}
	var results []value
	for _, f := range fractions {
		if f.known.null || f.special || f.known.float < 0 || f.known.float > 1 {
			return value{}, false
		}
		if g.e.Func.Name == "percentile_disc" {
			results = append(results, set.with(set.at("disc", f.sql)))
		} else {
			results = append(results, g.interpolate(set, f.sql))
		}
	}
	if !many {
		return results[0], true
	}
	return g.p.ask(g.e.Type, g.e.Collation, func(a []string) string {
		return "CASE WHEN " + a[0] + " IS NOT NULL THEN ARRAY[" + list(a) + "] END"
	}, results...), true
}

func (g gathering) interpolate(set orderedSet, fraction string) value {
	if set.between != nil {
		return set.with(set.between(fraction))
	}
	place := fmt.Sprintf("(%s * (%s - 1))", fraction, set.count)
	low, high := set.at("floor", fraction), set.at("ceil", fraction)
	share := value{sql: infix(place, "-", call("floor", place)), typ: tree.Float8Type}
	if set.typ.Is("float8") && !set.special {
		return set.with(fmt.Sprintf("(CASE WHEN %[3]s = 0 THEN %[1]s ELSE %[1]s + %[3]s * (%[2]s - %[1]s) END)", low, high, share.sql))
	}
	// The same share of the way between these two is the same value.
	between := template("(SELECT pg_catalog.percentile_cont(%[3]s) WITHIN GROUP (ORDER BY x" + pgsql.Direction(g.e.Over.Order[0]) +
		") FROM (VALUES (%[1]s), (%[2]s)) AS t(x))")
	return g.p.ask(set.typ, nil, between, set.with(low), set.with(high), share)
}

// mode takes the first of the commonest values, in the order of WITHIN GROUP.
func mode(g gathering) (value, bool) {
	key := g.e.Over.Order[0]
	v := g.p.expr(key.Expr)
	if !oneSpelling(v) || v.spelled || class(v.typ) == "float" {
		return value{}, false
	}
	counts := g.of("histogram", v.sql)
	values := call("map_keys", counts)
	order, ok := orderOf(v.with("e[2]"))
	places := values
	if spec, text, inNode := g.p.collated(v, v.collation); inNode && text == v.sql {
		places, order, ok = call("string_split", call("collated_ranks", spec, values), "','"), cast("e[2]", "INTEGER"), true
	}
	// The first of these rows has the greatest count, and then the first place.
	first, sign := "list_min", "-"
	if key.Desc {
		first, sign = "list_max", ""
	}
	return v.with(fmt.Sprintf("%s(list_transform(list_zip(map_values(%s), %s, %s), lambda e: row(%sCAST(e[1] AS BIGINT), %s, e[3])))[3]",
		first, counts, places, values, sign, order)), ok
}
