package trinosql

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/pgsql"
)

// mostKept bounds a LIMIT, whose rows Trino keeps in memory.
const mostKept = 10_000_000

// from prints a source as a FROM item, and records the value of each of its columns.
func (p *printer) from(s tree.Source) string {
	switch s := s.(type) {
	case *tree.Table:
		return p.table(s)
	case *tree.Select:
		return "(" + p.block(s) + ")"
	case *tree.Join:
		require(!s.Lateral)
		left, right := p.from(s.Left), p.from(s.Right)
		if s.On == nil && s.Kind == "INNER" {
			return infix(left, "CROSS JOIN", right)
		}
		on := "true"
		if s.On != nil {
			on = p.within(clause{subqueries: s.Kind == "INNER"}, s.On).sql
		}
		return infix(left, s.Kind+" JOIN", right+" ON "+on)
	case *tree.SetOp:
		return p.setOperation(s)
	case *tree.CTERef:
		return p.inlined(s)
	}
	unsupported()
	return ""
}

func (p *printer) table(t *tree.Table) string {
	require(t.SourceRows == "")
	return "(" + strings.Join(mapped(t.Leaves, func(leaf tree.Leaf) string {
		var items []string
		for i, c := range t.Columns {
			switch name := t.Relation.Attributes[i].Name; {
			case !c.Used:
			case name == tree.TableOID:
				items = append(items, p.export(c, value{sql: fmt.Sprintf("'%d'", leaf.OID)})...)
			default:
				items = append(items, p.export(c, value{sql: replica.ColumnName(leaf.Numbers[name]), Form: p.speller.Stored(t, i)}.parsed())...)
			}
		}
		return selectList(items) + " FROM " + p.speller.Pinned().Tables[leaf.OID].Name
	}), " UNION ALL ") + ")"
}

// rows prints a block's FROM and WHERE.
func (p *printer) rows(b *tree.Select) string {
	require(b != p.cut && b.From != nil)
	sql := " FROM " + p.from(b.From)
	if b.Where != nil {
		sql += " WHERE " + p.within(clause{subqueries: true, outer: b == p.correlated}, b.Where).sql
	}
	return sql
}

func (p *printer) block(b *tree.Select) string {
	rows := p.rows(b)
	var items, keys []string
	if b.Pass {
		items = []string{"*"}
	}
	for _, c := range b.Out {
		var v value
		switch {
		case !c.Used:
			continue
		case b.Group == nil:
			v = p.within(clause{subqueries: true}, c.Def)
		case slices.Contains(b.Group.Keys, c):
			v = p.within(clause{}, c.Def).itself()
			keys = append(keys, v.sql)
		default:
			v = p.aggregate(c.Def)
		}
		items = append(items, p.export(c, v)...)
	}
	if b.Group != nil {
		if require(b.Group.Sets == nil); keys != nil {
			rows += " GROUP BY " + list(keys)
		} else if items == nil {
			items = []string{"count(*) AS present"}
		}
	}
	if limit, offset := p.count(b.Limit), p.count(b.Offset); limit >= 0 || offset > 0 {
		require(limit >= 0)
		rows += p.orderBy(b.Order) + fmt.Sprintf(" OFFSET %d LIMIT %d", max(offset, 0), limit)
	}
	return selectList(items) + rows
}

// count is the value of a LIMIT or an OFFSET, or -1 for none.
func (p *printer) count(e *tree.Expr) int64 {
	if e == nil || p.speller.Constant(e).Null {
		return -1
	}
	return p.expr(e).integer(0, mostKept)
}

func (p *printer) orderBy(order []tree.Sort) string {
	var keys []string
	for _, key := range order {
		if v := p.within(clause{}, key.Expr); v.known == nil {
			keys = append(keys, v.orderKey(v.collation)+pgsql.Direction(key))
		}
	}
	if keys == nil {
		return ""
	}
	return " ORDER BY " + list(keys)
}

func (p *printer) setOperation(op *tree.SetOp) string {
	require(!op.All || op.Kind == "UNION")
	rows, items := make([]string, len(op.Arms)), make([][]string, len(op.Arms))
	cells := make([][]value, len(op.Columns))
	for arm, b := range op.Arms {
		rows[arm] = p.rows(b)
		for i, c := range op.Columns {
			if c.Used {
				cells[i] = append(cells[i], p.within(clause{}, c.Inputs[arm].Def))
			}
		}
	}
	for i, c := range op.Columns {
		if !c.Used {
			continue
		}
		values, form := align(cells[i])
		for arm, v := range values {
			if form.sql, form.beside = v.sql, v.beside; !op.All {
				form.itself()
			}
			items[arm] = append(items[arm], p.export(c, form)...)
		}
	}
	keyword := " " + op.Kind + " "
	if op.All {
		keyword += "ALL "
	}
	for arm := range rows {
		rows[arm] = selectList(items[arm]) + rows[arm]
	}
	return "(" + strings.Join(rows, keyword) + ")"
}

// inlined repeats a CTE's body, as Trino itself would. One that is read twice must then be cheap, and give the same rows.
func (p *printer) inlined(ref *tree.CTERef) string {
	require(!ref.CTE.Recursive && (ref.CTE.Uses == 1 || repeatable(ref.CTE.Body)))
	var items []string
	from := p.from(ref.CTE.Body)
	for _, c := range ref.Columns {
		if c.Used {
			items = append(items, p.export(c, p.values[c.Inputs[0]])...)
		}
	}
	require(len(from) < maxSQL)
	return "(" + selectList(items) + " FROM " + from + ")"
}

func repeatable(body tree.Source) bool {
	return !slices.ContainsFunc(tree.Sources(body), func(s tree.Source) bool {
		block, isBlock := s.(*tree.Select)
		_, isRef := s.(*tree.CTERef)
		return isRef || isBlock && !plain(block)
	})
}
