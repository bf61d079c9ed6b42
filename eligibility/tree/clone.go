package tree

import "slices"

// Clone returns a copy that a rewrite may change until it hands it on. Parts that were shared in the original are
// shared in the copy. Constants, the columns that read no others, and the catalog's objects remain the original's.
func (q *Query) Clone() *Query {
	c := cloner{map[Source]Source{}, map[*CTE]*CTE{}, map[*Column]*Column{}, map[*Expr]*Expr{}}
	clone := *q
	clone.Root, clone.Cut = c.block(q.Root), c.block(q.Cut)
	clone.Groupings = each(q.Groupings, c.block)
	clone.Tables = each(q.Tables, func(t *Table) *Table { return c.source(t).(*Table) })
	return &clone
}

// cloner notes each copy before it fills it in, since a recursive CTE leads back to itself.
type cloner struct {
	sources map[Source]Source
	ctes    map[*CTE]*CTE
	columns map[*Column]*Column
	exprs   map[*Expr]*Expr
}

func each[T any](list []T, clone func(T) T) []T {
	list = slices.Clone(list)
	for i, item := range list {
		list[i] = clone(item)
	}
	return list
}

func (c cloner) block(s *Select) *Select {
	if s == nil {
		return nil
	}
	return c.source(s).(*Select)
}

func (c cloner) source(original Source) Source {
	if original == nil || c.sources[original] != nil {
		return c.sources[original]
	}
	switch s := original.(type) {
	case *Select:
		s = new(*s)
		c.sources[original] = s
		s.With, s.From, s.Out, s.Order = each(s.With, c.cte), c.source(s.From), each(s.Out, c.column), slices.Clone(s.Order)
		if s.Group != nil {
			s.Group = &Group{each(s.Group.Keys, c.column), s.Group.Sets}
		}
	case *Table:
		c.sources[original] = new(*s)
	case *Summary:
		c.sources[original] = new(*s)
	case *Join:
		s = new(*s)
		c.sources[original] = s
		s.Left, s.Right = c.source(s.Left), c.source(s.Right)
	case *SetOp:
		s = new(*s)
		c.sources[original] = s
		s.Arms, s.Columns = each(s.Arms, c.block), each(s.Columns, c.column)
	case *Values:
		c.sources[original] = &Values{each(s.Rows, slices.Clone), s.Columns}
	case *FunctionScan:
		c.sources[original] = new(*s)
	case *CTERef:
		s = new(*s)
		c.sources[original] = s
		s.CTE, s.Columns = c.cte(s.CTE), each(s.Columns, c.column)
	default:
		panic("tree: a source that Clone does not know")
	}
	_, slots := parts(c.sources[original])
	c.fill(slots)
	return c.sources[original]
}

func (c cloner) fill(slots []**Expr) {
	for _, slot := range slots {
		*slot = c.expr(*slot)
	}
}

func (c cloner) cte(original *CTE) *CTE {
	if c.ctes[original] == nil {
		cte := new(*original)
		c.ctes[original] = cte
		cte.Body, cte.Columns = c.source(cte.Body), each(cte.Columns, c.column)
	}
	return c.ctes[original]
}

func (c cloner) column(original *Column) *Column {
	if original == nil || original.Def == nil && original.Inputs == nil {
		return original
	}
	if c.columns[original] == nil {
		column := new(*original)
		c.columns[original] = column
		column.Def, column.Inputs = c.expr(column.Def), each(column.Inputs, c.column)
	}
	return c.columns[original]
}

func (c cloner) expr(original *Expr) *Expr {
	if original == nil || original.Constant {
		return original
	}
	if c.exprs[original] == nil {
		e := original.shallow()
		c.exprs[original] = e
		e.Column, e.Query = c.column(e.Column), c.block(e.Query)
		c.fill(e.Operands())
	}
	return c.exprs[original]
}
