package bind

import (
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

func (b *binder) fromList(nodes []*pg.Node, s *scope) relation {
	var all relation
	for i, node := range nodes {
		next := b.fromItem(node, s.beside(all))
		if i > 0 {
			next = relation{
				source: &tree.Join{Kind: "INNER", Left: all.source, Right: next.source, Lateral: lateral(node)},
				fields: slices.Concat(all.fields, next.fields), items: slices.Concat(all.items, next.items),
			}
		}
		all = next
	}
	return all
}

func lateral(node *pg.Node) bool {
	if j := node.GetJoinExpr(); j != nil {
		return lateral(j.Larg) || lateral(j.Rarg)
	}
	return node.GetRangeFunction() != nil || node.GetRangeSubselect().GetLateral()
}

func (b *binder) fromItem(node *pg.Node, s *scope) (r relation) {
	switch n := node.Node.(type) {
	case *pg.Node_JoinExpr:
		return b.join(n.JoinExpr, s)
	case *pg.Node_RangeVar:
		r = b.rangeVar(n.RangeVar, s)
	case *pg.Node_RangeFunction:
		r = b.rangeFunction(n.RangeFunction, s)
	case *pg.Node_RangeSubselect:
		outer := s
		if !n.RangeSubselect.Lateral {
			outer = s.blind()
		}
		r = b.subquery(n.RangeSubselect.Subquery.GetSelectStmt(), outer).named("", "", n.RangeSubselect.Alias)
	default:
		eligibility.Unsupportedf("%s in FROM", construct(node))
	}
	for _, f := range r.fields {
		s.own[f.expr.Column] = true
	}
	if r.tableOID != nil {
		s.own[r.tableOID.Column] = true
	}
	return r
}

func (b *binder) rangeVar(v *pg.RangeVar, s *scope) relation {
	if found := s.cte(v.Relname); found != nil && v.Schemaname == "" {
		return b.cteRef(found).named(v.Relname, "", v.Alias)
	}
	rel := eligibility.Must(b.catalog.Relation(relationName(v)))
	if rel.System {
		eligibility.Abandon(eligibility.Refuse(eligibility.NoTable, "%s is in the catalog", rel.Name))
	}
	if rel.Kind == "v" {
		return b.accessed(rel, b.expandView(rel)).namedAfter(rel, v.Alias)
	}
	return b.accessed(rel, b.table(rel, v.Inh)).namedAfter(rel, v.Alias)
}

var joinKinds = map[pg.JoinType]string{
	pg.JoinType_JOIN_INNER: "INNER", pg.JoinType_JOIN_LEFT: "LEFT", pg.JoinType_JOIN_RIGHT: "RIGHT", pg.JoinType_JOIN_FULL: "FULL",
}

func (b *binder) join(j *pg.JoinExpr, s *scope) relation {
	left := b.fromItem(j.Larg, s)
	right := b.fromItem(j.Rarg, s.beside(left))
	join := &tree.Join{Kind: joinKinds[j.Jointype], Left: left.source, Right: right.source, Lateral: lateral(j.Rarg)}
	using := names(j.UsingClause)
	for _, f := range left.fields {
		if j.IsNatural && findField(right.fields, f.name) != nil {
			using = append(using, f.name)
		}
	}
	r := relation{source: join, items: slices.Concat(left.items, right.items)}
	if join.Kind == "RIGHT" || join.Kind == "FULL" {
		b.optional(r.items[:len(left.items)], &join.Left, s)
	}
	if join.Kind == "LEFT" || join.Kind == "FULL" {
		b.optional(r.items[len(left.items):], &join.Right, s)
	}
	var conditions []*tree.Expr
	for _, name := range using {
		l, rt := findField(left.fields, name), findField(right.fields, name)
		conditions = append(conditions, b.operator(equals, l, rt))
		r.fields = append(r.fields, field{name, b.merged(join.Kind, l, rt)})
	}
	if j.JoinUsingAlias != nil {
		r.items = append(r.items, item{name: j.JoinUsingAlias.Aliasname, fields: r.fields, usingAlias: true})
	}
	for _, f := range slices.Concat(left.fields, right.fields) {
		if !slices.Contains(using, f.name) {
			r.fields = append(r.fields, f)
		}
	}
	if j.Quals != nil {
		conditions = append(conditions, b.condition(j.Quals, s.blind().beside(r)))
	}
	if len(conditions) > 0 {
		join.On = b.logic(tree.And, conditions...)
	}
	if j.Alias != nil {
		return r.named("", "", j.Alias)
	}
	return r
}

// optional notes that the items on one side of an outer join may be missing. Only a whole row needs to know when.
func (b *binder) optional(items []item, side *tree.Source, s *scope) {
	present := sync.OnceValue(func() *tree.Expr {
		marker := b.define(b.typed(pgtype.BoolOID, "true"))
		*side, s.own[marker] = &tree.Select{From: *side, Pass: true, Out: []*tree.Column{marker}}, true
		return marker.Ref()
	})
	for i := range items {
		if items[i].present == nil && !items[i].usingAlias {
			items[i].present = present
		}
	}
}

// merged is the column that USING makes of two. An inner join prefers the side that needs no cast.
func (b *binder) merged(kind string, left, right *tree.Expr) *tree.Expr {
	both := b.unify([]*tree.Expr{left, right})
	switch {
	case kind == "FULL":
		return b.node(tree.Expr{Op: tree.Coalesce, Type: both[0].Type, Args: both})
	case kind == "RIGHT", kind == "INNER" && both[0] != left && both[1] == right:
		return both[1]
	}
	return both[0]
}

func (b *binder) rangeFunction(f *pg.RangeFunction, s *scope) relation {
	node := f.Functions[0].GetList().Items[0]
	if len(f.Functions) > 1 || f.IsRowsfrom {
		eligibility.Unsupportedf("ROWS FROM")
	}
	call := &tree.Expr{}
	if node.GetFuncCall() != nil {
		call = b.funcCall(node.GetFuncCall(), s)
	}
	if call.Op != tree.Call {
		eligibility.Unsupportedf("%s in FROM", construct(node))
	}
	name := call.Func.Name
	if f.Alias != nil {
		name = f.Alias.Aliasname
	}
	if len(f.Coldeflist) > 0 {
		return b.definedScan(call, f.Coldeflist).named(name, "", f.Alias)
	}
	r := b.tableCall(call, name)
	if f.Ordinality {
		r.fields = append(r.fields, field{"ordinality", b.ordinality(&r)})
	}
	typed := r.fields
	if r = r.named(name, "", f.Alias); call.Type.Kind == "c" && !f.Ordinality {
		r.items[0].typed = typed
	}
	r.items[0].scalar = len(r.fields) == 1 && call.Type.Kind != "c"
	return r
}

// definedScan binds a function that returns records, with its column definition list.
func (b *binder) definedScan(call *tree.Expr, list []*pg.Node) relation {
	if f := call.Func; !f.Builtin && (f.Volatility != "i" || !b.mayCall(f, eligibility.Must(b.catalog.Body(f.OID)))) {
		eligibility.Unsupportedf("%s returns records, and is not IMMUTABLE", f.Name)
	}
	scan := &tree.FunctionScan{Call: call, Ordinality: b.column(b.typeOf(pgtype.Int8OID), nil)}
	r := relation{source: scan, order: []tree.Sort{{Expr: scan.Ordinality.Ref()}}}
	for _, node := range list {
		def := node.GetColumnDef()
		written := b.typeNamed(def.TypeName)
		t, _ := b.base(written.OID, -1)
		c := b.column(t, b.collation(written.Collation))
		if def.CollClause != nil {
			c.Collation = eligibility.Must(b.catalog.CollationNamed(names(def.CollClause.Collname)))
		}
		b.declared[c] = tree.Attribute{Type: written.OID, Mod: -1}
		scan.Columns, r.fields = append(scan.Columns, c), append(r.fields, field{def.Colname, c.Ref()})
		scan.Definitions = append(scan.Definitions, tree.Definition{Name: def.Colname, Type: written, Mods: modifiers(def.TypeName)})
	}
	return r
}

func (b *binder) ordinality(r *relation) *tree.Expr {
	if scan, ok := r.source.(*tree.FunctionScan); ok {
		return scan.Ordinality.Ref()
	}
	place := b.number(r)
	r.order = []tree.Sort{{Expr: place}}
	return place
}

func (b *binder) functionScan(call *tree.Expr, name string) (*tree.FunctionScan, []field) {
	scan := &tree.FunctionScan{Call: call, Ordinality: b.column(b.typeOf(pgtype.Int8OID), nil)}
	outputs := call.Func.Outputs
	if call.Type.Kind == "c" && len(outputs) == 0 {
		var fields []field
		for _, a := range eligibility.Must(b.catalog.Fields(call.Type.OID)) {
			t, _ := b.base(a.Type, a.Mod)
			c := b.column(t, b.collation(a.Collation))
			scan.Columns, fields, b.declared[c] = append(scan.Columns, c), append(fields, field{a.Name, c.Ref()}), *a
		}
		return scan, fields
	}
	if len(outputs) <= 1 {
		if len(outputs) == 1 && outputs[0].Name != "" {
			name = outputs[0].Name
		}
		outputs = []tree.Output{{Name: name, Type: call.Type.OID}}
	}
	var fields []field
	for _, o := range outputs {
		t, _ := b.base(o.Type, -1)
		if t.IsPseudo() || t.Kind == "c" {
			eligibility.Unsupportedf("function %s returns records", call.Func.Name)
		}
		c := b.column(t, call.Input)
		if !b.typeOf(call.Func.Result).IsPseudo() || len(outputs) > 1 {
			b.declared[c] = tree.Attribute{Type: o.Type, Mod: -1}
		}
		scan.Columns, fields = append(scan.Columns, c), append(fields, field{o.Name, c.Ref()})
	}
	return scan, fields
}
