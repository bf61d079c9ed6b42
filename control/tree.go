package control

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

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
	_ = protorange.Options{Stable: true}.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if node, ok := message.Interface().(*pg.Node); ok {
				all = append(all, node)
			}
		}
		return nil
	}, nil)
	return all
}
