package catalog

import (
	"github.com/jackc/pgx/v5"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// comparisons are the operators that a statement can use without naming them.
var comparisons = []string{"=", "<>", "<", "<=", ">", ">="}

// Expect has the names in a parse tree looked up in the next round trip, if the backend can do that. It only saves
// time: a name that it misses is looked up when the binder asks.
func (c *Catalog) Expect(statement proto.Message) {
	memo, ok := c.backend.(*wire.Memo)
	if !ok {
		return
	}
	seen := map[[2]string]bool{}
	expect := func(needed bool, sql string, keys ...string) {
		if key := [2]string{sql, pgx.Identifier(keys).Sanitize()}; needed && !seen[key] {
			seen[key] = true
			memo.Soon(lookup(sql, keys...))
		}
	}
	expect(c.user.Casts, userCastsSQL)
	for _, name := range comparisons {
		expect(c.user.Operators, userOperatorsSQL, name)
	}
	sqltext.Walk(statement, func(part proto.Message) {
		switch n := part.(type) {
		case *pg.RangeVar:
			name := []string{n.Schemaname, n.Relname}
			if n.Schemaname == "" {
				name = name[1:]
			}
			expect(true, relationSQL, pgx.Identifier(name).Sanitize())
		case *pg.FuncCall:
			name := last(n.Funcname)
			expect(c.mayBeUsers(name), userFunctionsSQL, name)
		case *pg.A_Expr:
			expect(c.user.Operators, userOperatorsSQL, last(n.Name))
		case *pg.TypeName:
			name := names(n.Names)
			expect(c.builtinNamed(name) == nil, typeByNameSQL, pgx.Identifier(name).Sanitize())
		case *pg.CollateClause:
			expect(true, collationByNameSQL, pgx.Identifier(names(n.Collname)).Sanitize())
		}
	})
}

func names(nodes []*pg.Node) (list []string) {
	for _, n := range nodes {
		list = append(list, n.GetString_().GetSval())
	}
	return list
}

func last(nodes []*pg.Node) string { return nodes[len(nodes)-1].GetString_().GetSval() }
