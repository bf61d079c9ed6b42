package bind

import (
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// node completes an expression: it derives the collation from the operands, as PostgreSQL does.
func (b *binder) node(e tree.Expr) *tree.Expr {
	sources := e.Args
	if e.Over != nil && e.Over.Within {
		sources = []*tree.Expr{e.Over.Order[0].Expr}
	}
	var explicit bool
	e.Input, explicit = commonCollation(sources)
	if e.Type.Collation != 0 && e.Collation == nil {
		e.Collation, e.Explicit = e.Input, explicit
		if e.Collation == nil {
			e.Collation = b.collation(e.Type.Collation)
		}
	}
	if e.Sealed().Size > maxNodes {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "an expression of more than %d parts", maxNodes))
	}
	return &e
}

func commonCollation(exprs []*tree.Expr) (common *tree.Collation, explicit bool) {
	if at := slices.IndexFunc(exprs, func(e *tree.Expr) bool { return e.Explicit }); at >= 0 {
		return exprs[at].Collation, true
	}
	for _, e := range exprs {
		switch c := e.Collation; {
		case c == nil || c == common:
		case common == nil || common.OID == tree.DefaultCollation:
			common = c
		case c.OID != tree.DefaultCollation:
			eligibility.Unsupportedf("a mix of the collations %s and %s", common.SQL, c.SQL)
		}
	}
	return common, false
}

// relativeTime matches the literals that PostgreSQL fixes when it parses a statement, not when it runs it.
var relativeTime = regexp.MustCompile(`(?i)now|today|tomorrow|yesterday`)

// coerce converts an expression to a type that PostgreSQL lets it have.
func (b *binder) coerce(e *tree.Expr, to *tree.Type) *tree.Expr {
	switch {
	case e.Type == to:
		return e
	case b.path != nil && to.Is("regclass", "regtype", "regproc", "regprocedure", "regoper", "regoperator", "regcollation"):
		eligibility.Unsupportedf("a cast to %s under another search path", to.Builtin)
	case e.Type.Is("unknown"):
		if strings.Contains("DRAC", to.Category) && !to.Is("_text", "_varchar", "_jsonb") && relativeTime.MatchString(e.Text) {
			return b.clockLiteral(e.Text, to)
		}
		return b.node(tree.Expr{Op: e.Op, Type: to, Text: e.Text})
	}
	if e.Op == tree.Row && to.Kind == "c" {
		return b.node(tree.Expr{Op: tree.Row, Type: to, Args: e.Args, Names: e.Names, All: e.All})
	}
	if _, _, unsafe := b.catalog.Cast(e.Type.OID, to.OID); unsafe {
		eligibility.Unsupportedf("the cast from %s to %s is not IMMUTABLE", e.Type.SQL, to.SQL)
	}
	return b.node(tree.Expr{Op: tree.Cast, Type: to, Args: []*tree.Expr{e}})
}

// clockLiteral binds a literal that may hold 'now' or 'today'. Like CURRENT_DATE, it is not the same for every run.
func (b *binder) clockLiteral(text string, to *tree.Type) *tree.Expr {
	if b.depth > 0 {
		eligibility.Unsupportedf("a literal such as 'now' or 'today' in a definition")
	}
	b.readsClock = true
	return b.node(tree.Expr{Op: tree.Keyword, Type: to, Text: wire.Quote(text) + "::" + to.SQL})
}

// known gives a bare literal the type text.
func (b *binder) known(e *tree.Expr) *tree.Expr {
	if e.Type.Is("unknown") {
		return b.coerce(e, b.typeOf(pgtype.TextOID))
	}
	return e
}

// implicit reports whether a value converts without being asked to.
func (b *binder) implicit(from, to *tree.Type) bool {
	if from == to || from.Is("unknown") {
		return true
	}
	found, implicit, _ := b.catalog.Cast(from.OID, to.OID)
	if !found && from.Element != 0 && to.Element != 0 && !to.Is("oidvector", "int2vector") {
		return b.implicit(b.element(from), b.element(to))
	}
	return implicit
}

func (b *binder) element(array *tree.Type) *tree.Type {
	t, _ := b.base(array.Element, -1)
	return t
}

func (b *binder) arrayOf(t *tree.Type) *tree.Type {
	if t.Element != 0 {
		return t
	}
	return b.typeOf(t.Array)
}

// commonOf picks the type that UNION, CASE and their kin resolve to, or nil if there is none.
func (b *binder) commonOf(types []*tree.Type) *tree.Type {
	var common *tree.Type
	for _, t := range types {
		switch {
		case t.Is("unknown") || t == common:
		case common == nil:
			common = t
		case t.Category != common.Category:
			return nil
		case !common.Preferred && b.implicit(common, t) && !b.implicit(t, common):
			common = t
		}
	}
	if common == nil {
		return b.typeOf(pgtype.TextOID)
	}
	if slices.ContainsFunc(types, func(t *tree.Type) bool { return !b.implicit(t, common) }) {
		return nil
	}
	return common
}

func typesOf(exprs []*tree.Expr) []*tree.Type {
	types := make([]*tree.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.Type
	}
	return types
}

func (b *binder) commonType(exprs []*tree.Expr) *tree.Type {
	common := b.commonOf(typesOf(exprs))
	if common == nil {
		eligibility.Unsupportedf("values without a common type")
	}
	return common
}

func (b *binder) unify(exprs []*tree.Expr) []*tree.Expr {
	return b.coerceAll(exprs, b.commonType(exprs))
}

func (b *binder) coerceAll(exprs []*tree.Expr, to *tree.Type) []*tree.Expr {
	coerced := make([]*tree.Expr, len(exprs))
	for i, e := range exprs {
		coerced[i] = b.coerce(e, to)
	}
	return coerced
}

func (b *binder) typeNamed(name *pg.TypeName) *tree.Type {
	t := eligibility.Must(b.catalog.TypeNamed(names(name.Names)))
	if len(name.ArrayBounds) > 0 {
		return b.arrayOf(t)
	}
	return t
}

func modifiers(name *pg.TypeName) (mods []int32) {
	for _, node := range name.Typmods {
		if node.GetAConst().GetIval() == nil {
			eligibility.Unsupportedf("a type modifier that is not a number")
		}
		mods = append(mods, node.GetAConst().GetIval().Ival)
	}
	return mods
}

func (b *binder) typeCast(c *pg.TypeCast, s *scope) *tree.Expr {
	to := b.typeNamed(c.TypeName)
	if base, _ := b.base(to.OID, -1); base != to && base.Collation == to.Collation {
		return b.node(tree.Expr{
			Op: tree.Cast, Type: base, Element: to, Args: []*tree.Expr{b.coerce(b.expr(c.Arg, s), base)},
		})
	}
	if to.Base != 0 || to.IsPseudo() {
		eligibility.Unsupportedf("a cast to %s", to.SQL)
	}
	var e *tree.Expr
	if array := c.Arg.GetAArrayExpr(); array != nil && to.Element != 0 {
		if c.TypeName.Typmods != nil && to.Is("_interval", "_bit") {
			eligibility.Unsupportedf("ARRAY[...] cast to %s with a modifier", to.SQL)
		}
		e = b.array(array, to, s)
	} else {
		e = b.expr(c.Arg, s)
	}
	coerced, mods := b.coerce(e, to), modifiers(c.TypeName)
	if mods == nil {
		return coerced
	}
	// The modifier takes part in the conversion itself, as in interval '1' year and 5::bit(8).
	if e.Type.Is("unknown") && !to.Is("interval") {
		e = coerced
	}
	return b.node(tree.Expr{Op: tree.Cast, Type: to, Mods: mods, Args: []*tree.Expr{e}})
}

func (b *binder) collate(c *pg.CollateClause, s *scope) *tree.Expr {
	e := b.known(b.expr(c.Arg, s))
	collation := eligibility.Must(b.catalog.CollationNamed(names(c.Collname)))
	return b.node(tree.Expr{Op: tree.Cast, Type: e.Type, Args: []*tree.Expr{e}, Collation: collation, Explicit: true})
}
