// Package bind resolves a parsed SELECT into a typed tree, by PostgreSQL's rules. PostgreSQL has already
// accepted the query, so the binder does not look for mistakes: whatever it does not know, it refuses.
package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/sqltext"
)

// Catalog is what the binder needs to know of the source.
type Catalog interface {
	Relation(name []string) (*tree.Relation, error)
	Type(oid uint32) (*tree.Type, error)
	TypeNamed(name []string) (*tree.Type, error)
	Collation(oid uint32) (*tree.Collation, error)
	CollationNamed(name []string) (*tree.Collation, error)
	Routines(schema, name string, operator bool) ([]*tree.Function, error)
	Cast(from, to uint32) (found, implicit, unsafe bool)
	Fields(composite uint32) ([]*tree.Attribute, error)
	RowSecurity(table, role uint32) (*tree.RowSecurity, error)
	Body(function uint32) (*tree.Body, error)
	Schemas(path []string, role uint32) ([]string, error)
	Analyze(sql, path string, schemas []string) (bool, error)
}

// maxNodes bounds a query's columns and each expression, after views and shorthands are expanded.
const maxNodes = 200_000

type binder struct {
	context
	findings
	// session resolves names as the client's session does.
	session     Catalog
	params      []uint32
	ids, bodies int
	// declared has the domain and the modifier of the columns that tables and functions supply.
	declared map[*tree.Column]tree.Attribute
	// scalarNames has the name of each scalar subquery's column, which a * in it does not show.
	scalarNames map[*pg.SubLink]string
	// lookups are the functions that were not inlined and may read tables.
	lookups map[*tree.Function]bool
}

// findings are what the binder notes beside the tree.
type findings struct {
	accesses []access
	calls    []tree.Privilege
	// secured are the blocks that apply policies.
	secured []*tree.Select
	// hidden counts the Privileged tables.
	hidden int
	// recurs and stopsEarly together may mean a recursion that only a LIMIT ends.
	recurs, stopsEarly bool
	readsClock         bool
}

// Parse returns the SELECT that is the whole of sql.
func Parse(sql string) (*pg.SelectStmt, error) {
	parsed, err := sqltext.Parse(sql)
	switch {
	case err == sqltext.ErrTooComplex: //nolint:errorlint // Parse returns it bare.
		return nil, eligibility.Refuse(eligibility.TooComplex, "%v", err)
	case err != nil:
		return nil, eligibility.Refuse(eligibility.Unsupported, "syntax that the parser does not know")
	case len(parsed.Stmts) != 1 || parsed.Stmts[0].Stmt.GetSelectStmt() == nil:
		return nil, eligibility.Refuse(eligibility.NotReadOnly, "not a SELECT")
	}
	return parsed.Stmts[0].Stmt.GetSelectStmt(), nil
}

// Query binds a statement whose parameters have the given types.
func Query(catalog Catalog, statement *pg.SelectStmt, params []uint32) (query *tree.Query, err error) {
	defer eligibility.Catch(&err)
	b := &binder{
		context: context{catalog: catalog}, session: catalog, params: params,
		declared: map[*tree.Column]tree.Attribute{}, lookups: map[*tree.Function]bool{}, scalarNames: map[*pg.SubLink]string{},
	}
	result := b.subquery(statement, nil)
	root := &tree.Select{From: result.source, Order: result.order}
	for _, f := range result.fields {
		root.Out = append(root.Out, b.define(f.expr))
	}
	if b.recurs && b.stopsEarly {
		eligibility.Unsupportedf("WITH RECURSIVE with a LIMIT that has no ORDER BY")
	}
	if len(b.lookups) > 0 {
		b.evaluateOnce(tree.Places(root))
	}
	b.raiseBarriers(root)
	query = tree.Analyze(root)
	query.Cut, query.Privileges, query.ReadsClock = result.cut, b.privileges(root), b.readsClock
	if len(query.Tables) == 0 {
		return nil, &eligibility.Refusal{Reason: eligibility.NoTable}
	}
	return query, nil
}

func (b *binder) id() int {
	if b.ids++; b.ids > maxNodes {
		eligibility.Abandon(eligibility.Refuse(eligibility.TooComplex, "more than %d columns", maxNodes))
	}
	return b.ids
}

func (b *binder) column(t *tree.Type, collation *tree.Collation) *tree.Column {
	if collation == nil || t.Collation == 0 {
		collation = b.collation(t.Collation)
	}
	return &tree.Column{ID: b.id(), Type: t, Collation: collation}
}

func (b *binder) define(e *tree.Expr) *tree.Column {
	if e.Type.Is("record") {
		eligibility.Unsupportedf("a record as a column")
	}
	c := b.column(e.Type, e.Collation)
	c.Def = e
	return c
}

// output adds an expression to a block, unless it is there, and returns a reference to it.
func (b *binder) output(block *tree.Select, e *tree.Expr) *tree.Expr {
	var found *tree.Column
	for _, c := range block.Out {
		if c.Def.Size == e.Size && c.Def.Equal(e) {
			found = c
		}
	}
	if found == nil {
		found = b.define(e)
		block.Out = append(block.Out, found)
	}
	return standIn(found, e)
}

// standIn is a reference that takes the place of e inside a larger expression.
func standIn(c *tree.Column, e *tree.Expr) *tree.Expr {
	ref := c.Ref()
	ref.Explicit = e.Explicit
	return ref
}

func (b *binder) collation(oid uint32) *tree.Collation {
	return eligibility.Must(b.catalog.Collation(oid))
}

func (b *binder) typeOf(oid uint32) *tree.Type { return eligibility.Must(b.catalog.Type(oid)) }

// base sees through domains, which only add checks on the way in.
func (b *binder) base(oid uint32, mod int32) (*tree.Type, int32) {
	t := b.typeOf(oid)
	for t.Base != 0 {
		t, mod = b.typeOf(t.Base), t.BaseMod
	}
	return t, mod
}

func names(nodes []*pg.Node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.GetString_().GetSval()
	}
	return list
}
