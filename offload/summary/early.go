package summary

import (
	"slices"

	"accelproxy/eligibility/tree"
)

// testEarly moves a condition to before the summary's rows are added up, so that its keys need not be grouped
// by. There it also meets the keys of deleted rows, so it must neither fail nor ask.
func (c *cover) testEarly(e *tree.Expr) bool {
	if c.proposing || !c.reads(e) {
		return false
	}
	early := *c
	early.source.Keys = slices.Clone(c.source.Tested)
	test := early.express(e)
	risky := func(part *tree.Expr) bool {
		switch part.Op {
		case tree.And, tree.Or, tree.Not, tree.Test:
			return false
		case tree.Ref:
			return !slices.ContainsFunc(early.source.Keys, func(s tree.Stored) bool { return s.Column == part.Column })
		case tree.Cast:
			return part.Type != part.Args[0].Type && !part.Type.Is("text", "timestamp", "timestamptz") || part.Args[0].Type.Category != part.Type.Category
		}
		return part.Func == nil || part.Op >= tree.Aggregate || !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, part.Func.Name)
	}
	if early.failed || findVarying(test, risky) {
		return false
	}
	if _, alone := c.spell(c.table.Leaves[0], e); !alone {
		return false
	}
	c.source.Edges = early.source.Edges
	c.source.Tested, c.source.Where = early.source.Keys, tree.Conjunction(append(tree.Conjuncts(c.source.Where), test))
	return true
}

// findVarying is Find that does not look into constants.
func findVarying(e *tree.Expr, match func(*tree.Expr) bool) bool {
	return !e.Constant && (match(e) || slices.ContainsFunc(e.Args, func(arg *tree.Expr) bool { return findVarying(arg, match) }))
}
