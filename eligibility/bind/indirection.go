package bind

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// parts are the types of the elements of those types that take a subscript without being arrays.
var parts = map[string]uint32{"point": pgtype.Float8OID, "line": pgtype.Float8OID, "box": pgtype.PointOID, "lseg": pgtype.PointOID}

// indirection binds the fields and subscripts after a value. Subscripts that follow one another are one step.
func (b *binder) indirection(e *tree.Expr, steps []*pg.Node, s *scope) *tree.Expr {
	for len(steps) > 0 {
		var indexes []*pg.A_Indices
		for ; len(steps) > 0 && steps[0].GetAIndices() != nil; steps = steps[1:] {
			indexes = append(indexes, steps[0].GetAIndices())
		}
		switch {
		case indexes != nil && e.Type.Is("jsonb"):
			e = b.jsonbPath(e, indexes, s)
		case indexes != nil:
			e = b.subscript(e, indexes, s)
		default:
			name := steps[0].GetString_().GetSval()
			if e, steps = findField(b.fieldsOf(e), name), steps[1:]; e == nil {
				eligibility.Unsupportedf("the field or function %s", name)
			}
		}
	}
	return e
}

func (b *binder) jsonbPath(doc *tree.Expr, indexes []*pg.A_Indices, s *scope) *tree.Expr {
	var path []*tree.Expr
	for _, index := range indexes {
		path = append(path, b.coerce(b.expr(index.Uidx, s), b.typeOf(pgtype.TextOID)))
	}
	return b.operator([]string{"pg_catalog", "#>"}, doc, b.node(tree.Expr{Op: tree.Array, Type: b.typeOf(pgtype.TextArrayOID), Args: path}))
}

func (b *binder) subscript(container *tree.Expr, indexes []*pg.A_Indices, s *scope) *tree.Expr {
	e := tree.Expr{Op: tree.Subscript, Type: container.Type, Args: []*tree.Expr{container}}
	bound := func(node *pg.Node) {
		if node != nil {
			e.Text, e.Args = e.Text+"?", append(e.Args, b.coerce(b.expr(node, s), b.typeOf(pgtype.Int4OID)))
		}
	}
	for _, index := range indexes {
		e.Text += "["
		if bound(index.Lidx); index.IsSlice {
			e.Text += ":"
		}
		bound(index.Uidx)
		e.Text += "]"
	}
	switch part := parts[container.Type.Builtin]; {
	case part != 0:
		e.Type = b.typeOf(part)
	case container.Type.Element == 0:
		eligibility.Unsupportedf("a subscript of %s", container.Type.SQL)
	case !slices.ContainsFunc(indexes, (*pg.A_Indices).GetIsSlice):
		e.Type = b.element(container.Type)
	}
	return b.node(e)
}

// fieldsOf binds each field of a row or of a composite value.
func (b *binder) fieldsOf(e *tree.Expr) (fields []field) {
	switch {
	case e.Op == tree.Row && e.Type.IsPseudo():
		for i, name := range e.Names {
			fields = append(fields, field{name, e.Args[i]})
		}
	case e.Type.Kind == "c":
		for _, a := range eligibility.Must(b.catalog.Fields(e.Type.OID)) {
			t, _ := b.base(a.Type, a.Mod)
			selected := tree.Expr{Op: tree.Field, Type: t, Collation: b.collation(a.Collation), Args: []*tree.Expr{e}, Text: a.Name}
			fields = append(fields, field{a.Name, b.node(selected)})
		}
	default:
		eligibility.Unsupportedf("the fields of %s", e.Type.SQL)
	}
	return fields
}

func endsInStar(node *pg.Node) bool {
	steps := node.GetAIndirection().GetIndirection()
	return len(steps) > 0 && steps[len(steps)-1].GetAStar() != nil
}

// allFields binds (value).*.
func (b *binder) allFields(a *pg.A_Indirection, s *scope) []field {
	return b.fieldsOf(b.indirection(b.expr(a.Arg, s), a.Indirection[:len(a.Indirection)-1], s))
}
