package control

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/internal/sqltext"
)

// template parses SQL of our own.
func template(sql string) *pg.ParseResult {
	tree, err := sqltext.Parse(sql)
	if err != nil {
		panic(err)
	}
	return tree
}

func selectOf(tree *pg.ParseResult) *pg.SelectStmt { return tree.Stmts[0].Stmt.GetSelectStmt() }

func deparse(node *pg.Node) (string, error) {
	tree := template("SELECT") // for its version number
	tree.Stmts[0].Stmt = node
	return pg.Deparse(tree)
}

// nodes lists a tree's nodes in a fixed order.
func nodes(tree *pg.ParseResult) (all []*pg.Node) {
	sqltext.Walk(tree, func(part proto.Message) {
		if node, ok := part.(*pg.Node); ok {
			all = append(all, node)
		}
	})
	return all
}
