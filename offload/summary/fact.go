package summary

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// fact is a table beneath a grouping, and the way down to it. Each of the table's rows reaches the grouping with
// its own values, or not at all: no outer join stands NULLs in for it.
type fact struct {
	block *tree.Select
	// joined, if set, is a second table. The fact is then their product, and the conditions that link them are filters.
	table, joined *tree.Table
	// path holds the joins and the plain blocks between the two, outermost first.
	path []tree.Source
	// sealed is set if the role may not read all of its rows.
	sealed bool
	// graft, if set, puts the path into the tree.
	graft func()
}

// facts lists the tables that a summary could stand in for. It looks into a sealed block only if that computes nothing,
// as a table's policies do: what the path computes moves out of it, where PostgreSQL may be asked.
func facts(block *tree.Select) (found []fact) {
	var descend func(s tree.Source, path []tree.Source)
	descend = func(s tree.Source, path []tree.Source) {
		below := append(slices.Clip(path), s)
		sealed := slices.ContainsFunc(below, func(s tree.Source) bool { block, ok := s.(*tree.Select); return ok && block.Sealed })
		switch s := s.(type) {
		case *tree.Table:
			if s.SourceRows == "" {
				found = append(found, fact{block: block, table: s, path: path, sealed: sealed || s.Privileged})
			}
		case *tree.Select:
			unfit := slices.ContainsFunc(s.Out, func(c *tree.Column) bool {
				return sealed && c.Def.Op != tree.Ref || c.Def.Find(func(e *tree.Expr) bool { return e.Op == tree.Aggregate })
			})
			if s.Group == nil && s.Limit == nil && s.Offset == nil && !unfit {
				descend(s.From, below)
			}
		case *tree.Join:
			if _, scan := s.Right.(*tree.FunctionScan); scan || s.Lateral {
				return
			}
			if s.Kind == "INNER" || s.Kind == "LEFT" {
				descend(s.Left, below)
			}
			if s.Kind == "INNER" || s.Kind == "RIGHT" {
				descend(s.Right, below)
			}
		}
	}
	descend(block.From, nil)
	return found
}

// conditions lists those of the grouping and of the path.
func (f fact) conditions() []*tree.Expr {
	list := []*tree.Expr{f.block.Where}
	for _, s := range f.path {
		switch s := s.(type) {
		case *tree.Select:
			list = append(list, s.Where)
		case *tree.Join:
			list = append(list, s.On)
		}
	}
	return slices.DeleteFunc(list, func(e *tree.Expr) bool { return e == nil })
}

func (f fact) owns(c *tree.Column) bool {
	return slices.Contains(f.table.Columns, c) || f.joined != nil && slices.Contains(f.joined.Columns, c)
}

// defines reports whether a block on the path computes the column.
func (f fact) defines(c *tree.Column) bool {
	return c.Def != nil && slices.ContainsFunc(f.path, func(s tree.Source) bool {
		block, ok := s.(*tree.Select)
		return ok && slices.Contains(block.Out, c)
	})
}

// inline states an expression without the columns that the path computes. Subqueries are left as they are.
func (f fact) inline(e *tree.Expr) *tree.Expr {
	return e.Replace(func(part *tree.Expr) *tree.Expr {
		if part.Op == tree.Ref && f.defines(part.Column) {
			return f.inline(part.Column.Def)
		}
		return nil
	})
}

// reads reports whether an inlined expression reads the fact, outside its subqueries.
func (f fact) reads(e *tree.Expr) bool {
	return e.Find(func(part *tree.Expr) bool {
		return part.Op == tree.Ref && f.owns(part.Column)
	})
}

// correlates reports whether a subquery within an expression reads the fact or the path.
func (f fact) correlates(e *tree.Expr) bool {
	own := func(part *tree.Expr) bool {
		return part.Op == tree.Ref && (f.owns(part.Column) || f.defines(part.Column))
	}
	return e.Find(func(part *tree.Expr) bool { return part.Query != nil && tree.FindIn(part.Query, own) })
}

// storable reports whether an inlined expression has one value for a row of the fact, whenever it is computed.
// It admits no user's code, since the node has PostgreSQL evaluate its constants as the replication role.
func (f fact) storable(e *tree.Expr) bool {
	return f.reads(e) && !e.Find(func(part *tree.Expr) bool {
		switch part.Op {
		case tree.Ref:
			return !f.owns(part.Column)
		case tree.Param, tree.Keyword:
			return true
		case tree.Literal:
			return part.Type.Builtin == "" && !part.Type.IsEnum()
		case tree.Cast:
			return part.Type.Builtin == "" || part.Constant && part.Args[0].Type.Builtin == ""
		}
		return part.Op >= tree.Aggregate || part.Func != nil && (!part.Func.Builtin || part.Constant && part.Func.Volatility != "i")
	})
}

// harmless reports an expression that no row can make fail. Only such a one is proposed over rows that the role may
// not read: whether it got its summary would tell it about them.
func harmless(e *tree.Expr) bool {
	return !findVarying(e, func(part *tree.Expr) bool {
		switch part.Op {
		case tree.Ref:
			return false
		case tree.Cast:
			from := part.Args[0].Type
			safe := part.Type.Is("numeric") && from.Is("int2", "int4", "int8") ||
				part.Type.Is("date") && from.Is("timestamp", "timestamptz") || part.Type.Is("text") && from.Is("text", "varchar")
			return part.Mods != nil || !safe
		case tree.Call:
			arithmetic := part.Type.Is("numeric") && slices.Contains([]string{"+", "-", "*"}, part.Func.Name)
			return !arithmetic && !slices.Contains([]string{"date_trunc", "->", "->>"}, part.Func.Name)
		}
		return true
	})
}

// groupable refuses a key whose equal values can print differently, such as 0 and -0, or a month and 30 days.
func groupable(e *tree.Expr) bool {
	return !e.Type.Is("float4", "float8", "interval") || e.Op == tree.Call && e.Func.Name == "date_part"
}
