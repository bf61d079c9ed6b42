package bind

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// table binds the rows of a table that the reader sees.
func (b *binder) table(rel *tree.Relation, withHeirs bool) relation {
	scan := &tree.Table{Relation: rel, Privileged: b.reader != 0 && (rel.PoliciesApply || !rel.Readable())}
	if scan.Privileged {
		b.hidden++
	}
	for _, leaf := range rel.Leaves {
		if withHeirs || leaf.OID == rel.OID {
			scan.Leaves = append(scan.Leaves, leaf)
		}
	}
	if len(scan.Leaves) == 0 {
		eligibility.Abandon(eligibility.Refuse(eligibility.NoTable, "%s has no partitions", rel.Name))
	}
	r := relation{source: scan}
	for _, a := range rel.Attributes {
		t, mod := b.base(a.Type, a.Mod)
		c := b.column(t, b.collation(a.Collation))
		scan.Columns, scan.Mods, b.declared[c] = append(scan.Columns, c), append(scan.Mods, mod), a
		r.fields = append(r.fields, field{a.Name, c.Ref()})
	}
	r.tableOID = b.addTableOID(scan)
	if visible := b.policies(rel, r); visible != nil {
		block := &tree.Select{Where: visible, Sealed: true}
		r = b.through(block, r)
		b.secured = append(b.secured, block)
	}
	if slices.ContainsFunc(rel.Attributes, func(a tree.Attribute) bool { return a.Virtual != "" }) {
		// A role may have a right to such a column, and none to those that it is made of.
		r = b.through(&tree.Select{Sealed: !rel.Readable()}, b.generated(rel, r))
		for i, f := range r.fields {
			b.declared[f.expr.Column] = rel.Attributes[i]
		}
	}
	return r
}

func (b *binder) addTableOID(scan *tree.Table) *tree.Expr {
	rel, c := *scan.Relation, b.column(b.typeOf(pgtype.OIDOID), nil)
	rel.Attributes = append(slices.Clip(rel.Attributes), tree.Attribute{Name: tree.TableOID, Type: pgtype.OIDOID, Mod: -1, Readable: rel.Readable()})
	scan.Relation, scan.Columns, scan.Mods = &rel, append(scan.Columns, c), append(scan.Mods, -1)
	return c.Ref()
}

// through puts a block over a relation, with a column of its own for each field.
func (b *binder) through(block *tree.Select, r relation) relation {
	block.From = r.source
	export := func(e *tree.Expr) *tree.Expr {
		block.Out = append(block.Out, b.define(e))
		return block.Out[len(block.Out)-1].Ref()
	}
	outer := relation{source: block}
	for _, f := range r.fields {
		outer.fields = append(outer.fields, field{f.name, export(f.expr)})
	}
	if r.tableOID != nil {
		outer.tableOID = export(r.tableOID)
	}
	for _, key := range r.order {
		if at := slices.IndexFunc(r.fields, func(f field) bool { return f.expr.Equal(key.Expr) }); at >= 0 {
			key.Expr = outer.fields[at].expr
		} else {
			key.Expr = export(key.Expr)
		}
		outer.order = append(outer.order, key)
	}
	return outer
}

// rowScope is that of an expression stored with a table.
func rowScope(rel *tree.Relation, r relation) *scope {
	s := newScope(nil)
	s.from = r.named(rel.Name, rel.Schema, nil)
	for _, f := range r.fields {
		s.own[f.expr.Column] = true
	}
	return s
}

// policies returns the condition that row security puts on a table's rows, or nil.
func (b *binder) policies(rel *tree.Relation, r relation) (visible *tree.Expr) {
	if !rel.HasPolicies || b.reader == 0 && !rel.PoliciesApply {
		return nil
	}
	security := eligibility.Must(b.catalog.RowSecurity(rel.OID, b.reader))
	if !security.Applies {
		return nil
	}
	if security.Off || b.unsecured {
		eligibility.Abandon(eligibility.Refuse(eligibility.DataError, "row_security is off"))
	}
	if len(security.Permissive) == 0 {
		return b.typed(pgtype.BoolOID, "false")
	}
	defer b.enter()()
	b.inPolicy = true
	s := rowScope(rel, b.generated(rel, r))
	conditions := func(texts []string) (list []*tree.Expr) {
		for _, text := range texts {
			list = append(list, b.condition(printedExpr(text), s))
		}
		return list
	}
	if refusal := b.attempt(func() {
		visible = b.logic(tree.And, append(conditions(security.Restrictive), b.logic(tree.Or, conditions(security.Permissive)...))...)
	}); refusal != nil {
		eligibility.Abandon(eligibility.Refuse(eligibility.RowSecurity, "a policy of %s.%s: %s", rel.Schema, rel.Name, refusal.Detail))
	}
	if visible.Op == tree.Literal && visible.Text == "true" {
		return nil
	}
	return b.unjoined(b.onlyIfTrue(visible))
}

// unjoined keeps a condition's subqueries from becoming inner joins, beneath which DuckDB may compute the query's
// aggregates. IN and EXISTS become semi-joins, with which it does not.
func (b *binder) unjoined(e *tree.Expr) *tree.Expr {
	if !e.Find(hasSubquery) || e.Op == tree.Exists || e.Op == tree.Compare && !e.All {
		return e
	}
	if e.Op != tree.And {
		return b.node(tree.Expr{Op: tree.Coalesce, Type: e.Type, Args: []*tree.Expr{e, b.typed(pgtype.BoolOID, "false")}})
	}
	args := slices.Clone(e.Args)
	for i, arg := range args {
		args[i] = b.unjoined(arg)
	}
	return b.logic(tree.And, args...)
}

func hasSubquery(e *tree.Expr) bool { return e.Query != nil }

// generated puts its expression in the place of each virtual column. One that cannot be bound stays the table's,
// which the copy lacks, so only a query that reads it is refused.
func (b *binder) generated(rel *tree.Relation, r relation) relation {
	defer b.enter()()
	s := rowScope(rel, r)
	r.fields = slices.Clone(r.fields)
	for i, a := range rel.Attributes {
		if a.Virtual != "" {
			_ = b.attempt(func() { r.fields[i].expr = b.assign(b.expr(printedExpr(a.Virtual), s), a) })
		}
	}
	return r
}

func (b *binder) expandView(view *tree.Relation) relation {
	defer b.enter()()
	if b.reader = view.Owner; view.Invoker {
		b.reader = b.user()
	}
	hidden := b.hidden
	r := b.subquery(eligibility.Must(Parse(view.Definition)), nil)
	for i, a := range view.Attributes {
		r.fields[i].name = a.Name
	}
	if b.hidden > hidden && !view.Invoker {
		return b.seal(r, view.Readable())
	}
	return r
}

// seal keeps from the session's role all of a relation but its result. shown says that the role may read every field.
func (b *binder) seal(r relation, shown bool) relation {
	// Whatever rows are sorted by may be sent to the backend, so a hidden key gives way to its rank.
	hides := slices.ContainsFunc(r.order, func(key tree.Sort) bool {
		return !shown || !slices.ContainsFunc(r.fields, func(f field) bool { return f.expr.Equal(key.Expr) })
	})
	if hides {
		r.order = []tree.Sort{{Expr: b.number(&r)}}
	}
	return b.through(&tree.Select{Sealed: true, Barrier: true}, r)
}

// number gives each row of a relation its place in the order.
func (b *binder) number(r *relation) *tree.Expr {
	block := &tree.Select{From: r.source, Pass: true}
	r.source = block
	return b.output(block, b.aggregate("row_number", &tree.Over{Window: &tree.Window{Order: r.order}}))
}
