package tree

import "slices"

// Filters lists, by leaf table, the columns that the query compares with constants. An order by one of them
// would let a scan skip rows.
func (q *Query) Filters() map[uint32][]int16 {
	compared := map[*Column]bool{}
	var visit func(slot **Expr)
	visit = func(slot **Expr) {
		switch e := *slot; {
		case e.Op == And:
			for _, operand := range e.Operands() {
				visit(operand)
			}
		case e.Op == In || e.Op == Call && e.Func.Operator && slices.Contains([]string{"=", "<", "<=", ">", ">="}, e.Func.Name):
			if varying := slices.DeleteFunc(slices.Clone(e.Args), func(arg *Expr) bool { return arg.Constant }); len(varying) == 1 {
				compared[varying[0].origin()] = true
			}
		}
	}
	for _, slot := range Places(q.Root) {
		visit(slot)
	}
	filters := map[uint32][]int16{}
	for _, t := range q.Tables {
		for i, column := range t.Columns {
			if !compared[column] || t.Relation.Attributes[i].Name == TableOID {
				continue
			}
			for _, leaf := range t.Leaves {
				filters[leaf.OID] = append(filters[leaf.OID], leaf.Numbers[t.Relation.Attributes[i].Name])
			}
		}
	}
	return filters
}

// origin is the column that an expression only renames or casts, or nil.
func (e *Expr) origin() *Column {
	switch {
	case e.Op == Cast:
		return e.Args[0].origin()
	case e.Op != Ref:
		return nil
	case e.Column.Def != nil:
		return e.Column.Def.origin()
	}
	return e.Column
}
