package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

type cte struct {
	def    *tree.CTE
	fields []field
	order  []tree.Sort
	// open is set while a recursive CTE's own body is bound.
	open bool
}

func (s *scope) cte(name string) *cte {
	for ; s != nil; s = s.parent {
		if found := s.ctes[name]; found != nil {
			return found
		}
	}
	return nil
}

func (b *binder) with(clause *pg.WithClause, s *scope) []*tree.CTE {
	s.ctes = map[string]*cte{}
	if clause.Recursive {
		// Later names are in scope from the start, and must not fall through to tables.
		for _, node := range clause.Ctes {
			s.ctes[node.GetCommonTableExpr().Ctename] = &cte{}
		}
	}
	var defs []*tree.CTE
	for _, node := range clause.Ctes {
		n := node.GetCommonTableExpr()
		body := n.Ctequery.GetSelectStmt()
		if body == nil {
			eligibility.Abandon(eligibility.Refuse(eligibility.NotReadOnly, "WITH %s writes", n.Ctename))
		}
		if n.SearchClause != nil || n.CycleClause != nil {
			eligibility.Unsupportedf("SEARCH or CYCLE")
		}
		c := &cte{def: &tree.CTE{ID: b.id()}}
		var r relation
		plainUnion := body.Op == pg.SetOperation_SETOP_UNION && body.WithClause == nil &&
			body.SortClause == nil && body.LimitCount == nil && body.LimitOffset == nil
		if clause.Recursive && plainUnion {
			r = b.recursiveUnion(n, c, s)
		} else {
			r = b.subquery(body, s)
		}
		c.def.Body, c.fields, c.order = r.source, renamed(r.fields, n.Aliascolnames), r.order
		c.def.Columns = r.columns()
		s.ctes[n.Ctename] = c
		defs = append(defs, c.def)
	}
	return defs
}

// columns lists the columns that a subquery exposes, its sort keys included.
func (r relation) columns() []*tree.Column {
	var columns []*tree.Column
	for _, f := range r.fields {
		columns = append(columns, f.expr.Column)
	}
	for _, key := range r.order {
		columns = append(columns, key.Expr.Column)
	}
	return columns
}

func (b *binder) recursiveUnion(n *pg.CommonTableExpr, c *cte, s *scope) relation {
	body := n.Ctequery.GetSelectStmt()
	first := b.query(body.Larg, s)
	working := &tree.SetOp{Kind: "UNION", All: body.All}
	for _, f := range first.fields {
		column := b.column(b.known(f.expr).Type, f.expr.Collation)
		working.Columns, c.fields = append(working.Columns, column), append(c.fields, field{f.name, column.Ref()})
	}
	c.fields, c.open = renamed(c.fields, n.Aliascolnames), true
	s.ctes[n.Ctename] = c
	second := b.query(body.Rarg, s)
	c.open = false
	if !c.def.Recursive {
		return b.setOperation("UNION", body.All, first, second)
	}
	b.recurs = true
	for _, arm := range []relation{first, second} {
		block := &tree.Select{From: arm.source}
		for i, column := range working.Columns {
			input := b.define(b.coerce(arm.fields[i].expr, column.Type))
			block.Out, column.Inputs = append(block.Out, input), append(column.Inputs, input)
		}
		working.Arms = append(working.Arms, block)
	}
	return relation{source: working, fields: c.fields}
}

func (b *binder) cteRef(c *cte) relation {
	if c.def == nil {
		eligibility.Unsupportedf("this form of WITH RECURSIVE")
	}
	c.def.Recursive = c.def.Recursive || c.open
	ref := &tree.CTERef{CTE: c.def}
	fresh := func(e *tree.Expr) *tree.Expr {
		column := b.column(e.Type, e.Collation)
		column.Inputs = []*tree.Column{e.Column}
		ref.Columns = append(ref.Columns, column)
		return column.Ref()
	}
	r := relation{source: ref}
	for _, f := range c.fields {
		r.fields = append(r.fields, field{f.name, fresh(f.expr)})
	}
	for _, key := range c.order {
		key.Expr = fresh(key.Expr)
		r.order = append(r.order, key)
	}
	return r
}
