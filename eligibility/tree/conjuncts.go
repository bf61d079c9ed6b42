package tree

// Conjuncts splits a condition, which may be nil, at each AND.
func Conjuncts(e *Expr) (list []*Expr) {
	switch {
	case e == nil:
		return nil
	case e.Op != And || e.Constant:
		return []*Expr{e}
	}
	for _, arg := range e.Args {
		list = append(list, Conjuncts(arg)...)
	}
	return list
}

// Conjunction is nil for no conditions.
func Conjunction(list []*Expr) *Expr {
	switch len(list) {
	case 0:
		return nil
	case 1:
		return list[0]
	}
	return Derived(Expr{Op: And, Type: BoolType, Args: list})
}

// Derived seals an expression that reads rows. If it is made of constants, they are still evaluated one by one.
func Derived(e Expr) *Expr {
	e.Sealed().Constant = false
	return &e
}

// Builtin is a call of one of PostgreSQL's own functions or operators.
func Builtin(name string, result *Type, args ...*Expr) *Expr {
	f := &Function{Schema: "pg_catalog", Name: name, Builtin: true, Operator: name[0] < 'a'}
	return (&Expr{Op: Call, Type: result, Func: f, Args: args}).Sealed()
}
