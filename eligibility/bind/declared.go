package bind

import (
	"slices"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// mayBeDomain reports whether PostgreSQL might give an expression a domain that matches, or an array of one. The
// tree has only base types.
func (b *binder) mayBeDomain(e *tree.Expr, match func(domain *tree.Type) bool) bool {
	is := func(oid uint32) bool {
		t := b.typeOf(oid)
		return t.Base != 0 && match(t) || t.Element != 0 && b.typeOf(t.Element).Base != 0 && match(b.typeOf(t.Element))
	}
	known := map[*tree.Column]bool{}
	var may func(e *tree.Expr) bool
	may = func(e *tree.Expr) bool {
		switch {
		case e.Op == tree.Ref:
			if a, ok := b.declared[e.Column]; ok {
				return is(a.Type)
			}
			return e.Column.Def == nil && e.Column.Inputs == nil || follow(known, e.Column, may)
		case e.Op == tree.Param:
			return is(b.params[e.Number-1])
		case e.Op == tree.Cast && e.Element != nil:
			return is(e.Element.OID)
		case e.Op == tree.Cast && e.Type != e.Args[0].Type:
			return is(e.Type.OID)
		case e.Op == tree.Scalar:
			return may(e.Query.Out[0].Def)
		case e.Func != nil && !b.typeOf(e.Func.Result).IsPseudo():
			return is(e.Func.Result)
		case e.Op == tree.Test:
			return false
		}
		return slices.ContainsFunc(e.Args, may)
	}
	return may(e)
}

// checkDomains refuses a call that may be an exact match for an overload over a domain. Any other call resolves by
// its operands' base types.
func (b *binder) checkDomains(candidates []candidate, args []*tree.Expr) {
	for _, c := range candidates {
		exact := len(candidates) > 1 && c.overDomain()
		for i := 0; exact && i < len(args); i++ {
			base, _ := b.base(c.params[i].OID, -1)
			exact = args[i].Type == c.params[i] || args[i].Type.Is("unknown") ||
				args[i].Type == base && b.mayBeDomain(args[i], func(domain *tree.Type) bool { return domain == c.params[i] })
		}
		if exact && slices.ContainsFunc(args, func(e *tree.Expr) bool { return !e.Type.Is("unknown") }) {
			eligibility.Unsupportedf("an overload of %s for a domain", c.function.Name)
		}
	}
}

func (c candidate) overDomain() bool {
	return slices.ContainsFunc(c.params, func(t *tree.Type) bool { return t.Base != 0 })
}

// attribute describes the column that an expression only renames. For any other, its Mod is -1.
func (b *binder) attribute(e *tree.Expr) tree.Attribute {
	for e != nil && e.Op == tree.Ref {
		c := e.Column
		if a, ok := b.declared[c]; ok {
			return a
		}
		if e = c.Def; len(c.Inputs) == 1 {
			e = c.Inputs[0].Ref()
		}
	}
	return tree.Attribute{Mod: -1}
}

// intoDomain has a domain's checks made, unless the value is known to have passed them.
func (b *binder) intoDomain(e *tree.Expr, domain *tree.Type) *tree.Expr {
	if domain.Base == 0 || b.attribute(e).Type == domain.OID {
		return e
	}
	return b.node(tree.Expr{Op: tree.Cast, Type: e.Type, Element: domain, Args: []*tree.Expr{e}})
}

// assign converts a value as PostgreSQL does for a column, or for a function's result.
func (b *binder) assign(e *tree.Expr, to tree.Attribute) *tree.Expr {
	declared := b.typeOf(to.Type)
	t, mod := b.base(to.Type, to.Mod)
	number := func(t *tree.Type) bool { return t.Is("int2", "int4", "int8", "float4", "float8", "numeric") }
	cast, _, _ := b.catalog.Cast(e.Type.OID, t.OID)
	if t.IsPseudo() || !b.implicit(e.Type, t) && !t.Is("text", "varchar", "bpchar") && (!number(t) || !number(e.Type)) &&
		(!cast || t.Category != "D" || e.Type.Category != "D") {
		eligibility.Unsupportedf("the assignment of %s to %s", e.Type.SQL, declared.SQL)
	}
	from := b.attribute(e)
	fitted := from.Type == to.Type && from.Mod == to.Mod
	e = b.coerce(e, t)
	switch {
	case declared != t:
		if !fitted && mod >= 0 && !t.Is("numeric") {
			eligibility.Unsupportedf("the assignment of a value to %s", declared.SQL)
		}
		e = b.intoDomain(e, declared)
	case fitted || mod < 0:
	case t.Is("numeric"):
		precision, scale := replica.NumericModifier(mod)
		e = b.node(tree.Expr{Op: tree.Cast, Type: t, Mods: []int32{int32(precision), int32(scale)}, Args: []*tree.Expr{e}})
	case t.Is("varchar", "bpchar"):
		// Unlike a cast, this raises an error for a value that is too long.
		e = b.function([]string{"pg_catalog", t.Builtin}, []*tree.Expr{e, b.integer(int64(mod)), b.typed(b.boolean().OID, "false")}, nil)
	case t.Is("timestamp", "timestamptz", "time", "timetz"):
		e = b.node(tree.Expr{Op: tree.Cast, Type: t, Mods: []int32{mod}, Args: []*tree.Expr{e}})
	default:
		eligibility.Unsupportedf("the assignment of a value to %s with a modifier", t.SQL)
	}
	return b.collated(e, b.collation(to.Collation))
}

// collated gives a value a collation as a column has one. Nil leaves its own.
func (b *binder) collated(e *tree.Expr, collation *tree.Collation) *tree.Expr {
	if e.Type.Collation == 0 || collation == nil || e.Collation == collation && !e.Explicit {
		return e
	}
	return b.node(tree.Expr{Op: tree.Cast, Type: e.Type, Collation: collation, Args: []*tree.Expr{e}})
}
