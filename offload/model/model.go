// Package model takes apart the statements that build a table from a query: CREATE TABLE AS, SELECT INTO and
// INSERT … SELECT. It works on PostgreSQL's own parse tree, and trusts printed text only if that parses back the same.
package model

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"accelproxy/eligibility"
	"accelproxy/internal/sqltext"
)

// Build is such a statement.
type Build struct {
	// Select is its query, alone.
	Select string
	// Target is the table that an INSERT names.
	Target []string
	// Resolves says that it has expressions outside the query, whose meaning was fixed when it was parsed.
	Resolves bool

	version int32
	query   *pg.SelectStmt
	// around gives the statement with another query.
	around func(*pg.SelectStmt) *pg.Node
}

func stays(detail string) error { return eligibility.Refuse(eligibility.NotReadOnly, "%s", detail) }

// Split returns nil and no error for any other statement.
func Split(sql string) (b *Build, err error) {
	parsed, err := sqltext.Parse(sql)
	if err != nil || len(parsed.Stmts) != 1 {
		return nil, nil //nolint:nilerr // the binder says what is wrong with it
	}
	switch node := parsed.Stmts[0].Stmt; {
	case node.GetInsertStmt() != nil:
		b, err = splitInsert(node)
	case node.GetCreateTableAsStmt() != nil:
		b, err = splitCreate(node)
	case node.GetSelectStmt() != nil:
		b = splitInto(node.GetSelectStmt())
	}
	if b == nil {
		return nil, err
	}
	b.version = parsed.Version
	b.Select, err = b.print(asNode(b.query))
	return b, err
}

func asNode(query *pg.SelectStmt) *pg.Node {
	return &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}
}

func splitCreate(node *pg.Node) (*Build, error) {
	create := node.GetCreateTableAsStmt()
	if create.Objtype != pg.ObjectType_OBJECT_TABLE || create.Into.SkipData || create.Query.GetSelectStmt() == nil {
		return nil, stays("it does not fill a table from a SELECT")
	}
	return &Build{query: create.Query.GetSelectStmt(), around: func(query *pg.SelectStmt) *pg.Node {
		create.Query = asNode(query)
		return node
	}}, nil
}

func splitInto(query *pg.SelectStmt) *Build {
	first := query
	for first.Larg != nil {
		first = first.Larg
	}
	into := first.IntoClause
	if into == nil {
		return nil
	}
	first.IntoClause = nil
	return &Build{query: query, around: func(query *pg.SelectStmt) *pg.Node {
		query.IntoClause = into
		return asNode(query)
	}}
}

func splitInsert(node *pg.Node) (*Build, error) {
	insert := node.GetInsertStmt()
	query := insert.SelectStmt.GetSelectStmt()
	if query == nil || query.ValuesLists != nil {
		return nil, stays("it does not fill a table from a SELECT")
	}
	if insert.WithClause != nil && query.WithClause != nil {
		return nil, stays("WITH both before and after INSERT")
	} else if insert.WithClause != nil {
		query.WithClause = insert.WithClause
	}
	insert.WithClause, insert.SelectStmt = nil, nil
	subquery := false
	sqltext.Walk(insert, func(part proto.Message) {
		_, is := part.(*pg.SubLink)
		subquery = subquery || is
	})
	if subquery {
		// It would see a later commit than the query did.
		return nil, stays("a subquery in ON CONFLICT or RETURNING")
	}
	literals := untypedLiterals(query)
	b := &Build{query: query, Resolves: insert.OnConflictClause != nil || insert.ReturningList != nil || len(literals) > 0}
	b.Target = slices.DeleteFunc([]string{insert.Relation.Schemaname, insert.Relation.Relname}, func(part string) bool { return part == "" })
	b.around = func(query *pg.SelectStmt) *pg.Node {
		for at, literal := range literals {
			query.TargetList[(at+len(query.TargetList))%len(query.TargetList)].GetResTarget().Val = literal
		}
		insert.SelectStmt = asNode(query)
		return node
	}
	return b, nil
}

// untypedLiterals finds the columns that take their type from the target, which a query alone would make text.
// After a star, places are counted back from the end.
func untypedLiterals(query *pg.SelectStmt) map[int]*pg.Node {
	isStar := func(target *pg.Node) bool {
		value := target.GetResTarget().Val
		parts := slices.Concat(value.GetColumnRef().GetFields(), value.GetAIndirection().GetIndirection())
		return len(parts) > 0 && parts[len(parts)-1].GetAStar() != nil
	}
	literals, targets := map[int]*pg.Node{}, query.TargetList
	for i, target := range targets {
		value := target.GetResTarget().Val
		switch c := value.GetAConst(); {
		case !c.GetIsnull() && c.GetSval() == nil:
		case !slices.ContainsFunc(targets[:i], isStar):
			literals[i] = value
		case !slices.ContainsFunc(targets[i:], isStar):
			literals[i-len(targets)] = value
		}
	}
	return literals
}

// From returns the statement with another query, which gives the same columns.
func (b *Build) From(sql string) (string, error) {
	parsed, err := sqltext.Parse(sql)
	if err != nil {
		return "", eligibility.Refuse(eligibility.TooComplex, "%v", err)
	}
	return b.print(b.around(parsed.Stmts[0].Stmt.GetSelectStmt()))
}

func (b *Build) print(node *pg.Node) (string, error) {
	sql, err := pg.Deparse(&pg.ParseResult{Version: b.version, Stmts: []*pg.RawStmt{{Stmt: node}}})
	if err == nil {
		if again, err := sqltext.Parse(sql); err == nil && len(again.Stmts) == 1 && proto.Equal(unplaced(node), unplaced(again.Stmts[0].Stmt)) {
			return sql, nil
		}
	}
	return "", eligibility.Refuse(eligibility.Unsupported, "its query cannot be taken out of the statement")
}

// unplaced drops what tells where in the text a part stood.
func unplaced(node *pg.Node) *pg.Node {
	sqltext.Walk(node, func(part proto.Message) {
		message := part.ProtoReflect()
		if location := message.Descriptor().Fields().ByName("location"); location != nil {
			message.Clear(location)
		}
	})
	return node
}
