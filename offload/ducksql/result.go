package ducksql

import (
	"fmt"
	"slices"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/collation"
	"accelproxy/internal/wire"
	"accelproxy/offload/pgsql"
)

// LateSort is an ORDER BY that is left to the caller, because only PostgreSQL can order some of its keys.
// For a result of modest size that is faster than a rank inside DuckDB. Each key is one more column of text
// after the result's own.
type LateSort struct {
	Keys []LateKey
	// Limit and Offset are -1 for none.
	Limit, Offset int64
}

// LateKey is compared bytewise, unless Order is set: that is what PostgreSQL orders the text a1 by.
type LateKey struct {
	Order string
	// Direction is how to end Order, and Desc and NullsFirst repeat it.
	Direction        string
	Desc, NullsFirst bool
	// Exact is set where different texts never tie.
	Exact bool
	// Collation, if set, orders the texts as PostgreSQL would by Order.
	Collation *collation.Collation
}

// Compare orders two texts by Collation. nil is NULL.
func (k LateKey) Compare(a, b []byte) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil || b == nil:
		if (a == nil) == k.NullsFirst {
			return -1
		}
		return 1
	case k.Desc:
		a, b = b, a
	}
	return k.Collation.Compare(a, b)
}

// RankSQL pairs the first values of a FROM item with their ranks. It may give more.
func (k LateKey) RankSQL(from string, first int) string {
	order := "ORDER BY " + k.Order + k.Direction
	if !k.Exact {
		return fmt.Sprintf("SELECT a1, pg_catalog.dense_rank() OVER (%s) FROM %s", order, from)
	}
	return fmt.Sprintf("SELECT a1, pg_catalog.row_number() OVER () FROM (SELECT a1 FROM %s %s LIMIT %d) AS sorted", from, order, first)
}

// cut is the block that applies the query's LIMIT. bare is set when the top block only passes on its columns.
type cut struct {
	block *tree.Select
	bare  bool
}

// result prints the query's top block.
func (p *printer) result(query *tree.Query) string {
	root := *query.Root
	root.Order, p.plan.Sort = nil, &LateSort{Limit: -1, Offset: -1}
	if query.Size != tree.Bulky {
		p.cut = cut{query.Cut, onlyRenames(root.Out)}
	}
	// The keys' forms are known only once the input is printed, and the block's own ORDER BY comes after this.
	return p.selectBlock(&root, true, func() []string {
		var items []string
		for _, c := range root.Out {
			p.plan.Columns = append(p.plan.Columns, c.Type)
			p.plan.CanFail = p.plan.CanFail || LosesNaN(c.Type)
			items = append(items, p.expr(c.Def).single().padded().sql)
		}
		order := query.Root.Order
		switch {
		case query.Cut != nil && p.plan.Sort.Limit < 0:
			// The block with the LIMIT has sorted the rows, and DuckDB keeps them so.
		case query.Size == tree.Bulky, !slices.ContainsFunc(order, p.needsRank),
			query.Size == tree.Large && query.Cut == nil && !slices.ContainsFunc(order, p.needsSource):
			root.Order = order
		default:
			return append(items, p.lateKeys(order)...)
		}
		p.plan.Sort = nil
		return items
	})
}

func (p *printer) needsRank(key tree.Sort) bool {
	v := p.expr(key.Expr)
	_, native := orderOf(v)
	return !native && !key.Expr.Constant
}

// needsSource reports a key that only PostgreSQL can order.
func (p *printer) needsSource(key tree.Sort) bool {
	v := p.expr(key.Expr)
	_, _, inNode := p.collated(v, v.collation)
	return !inNode && p.needsRank(key)
}

// cutsLate reports whether a block leaves its sort and its LIMIT to the caller, and only drops the rows that
// cannot win.
func (p *printer) cutsLate(s *tree.Select) bool {
	if s != p.cut.block || p.count(s.Limit) < 0 || len(s.Order) == 0 || s.Order[0].Expr.Constant {
		return false
	}
	first := slices.IndexFunc(s.Order, p.needsRank)
	if first == 0 {
		v := p.expr(s.Order[0].Expr)
		if _, _, inNode := p.collated(v, v.collation); inNode && p.count(s.Limit)+p.count(s.Offset) < mostKept {
			return true
		} else if p.cut.bare && !inNode {
			p.ships(false, v)
		}
	}
	// Where no row can be dropped, nothing should be left to compute for each.
	return first > 0 || first == 0 && p.cut.bare
}

func (p *printer) lateKeys(order []tree.Sort) []string {
	return mapped(order, func(key tree.Sort) string {
		v := p.expr(key.Expr)
		sql, native := orderOf(v)
		late := LateKey{Direction: pgsql.Direction(key), Desc: key.Desc, NullsFirst: key.NullsFirst}
		if native {
			sql = call("hex", call("create_sort_key", sql, wire.Quote(late.Direction[1:])))
		} else {
			p.checkTravels(v.typ)
			sql, late.Order = v.plain(), fromPortable("a1", v.typ, v.collation)
			late.Exact = class(v.typ) == "text" || v.pad > 0
			if _, text, ok := p.collated(v, v.collation); ok && p.locale(v.collation) != nil {
				sql, late.Collation = text, p.locale(v.collation)
			}
		}
		p.plan.Sort.Keys = append(p.plan.Sort.Keys, late)
		return sql
	})
}
