package tree

import "slices"

// Columns returns the columns that a source gives to the block above it.
func Columns(s Source) []*Column {
	switch s := s.(type) {
	case *Select:
		if s.Pass {
			return slices.Concat(Columns(s.From), s.Out)
		}
		return s.Out
	case *Join:
		return slices.Concat(Columns(s.Left), Columns(s.Right))
	case *Table:
		return s.Columns
	case *Fragment:
		return s.Columns
	case *SetOp:
		return s.Columns
	case *Values:
		return s.Columns
	case *FunctionScan:
		return append(slices.Clip(s.Columns), s.Ordinality)
	case *CTERef:
		return s.Columns
	}
	return nil
}
