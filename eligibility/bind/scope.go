package bind

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
)

// field is a column under the name that SQL knows it by.
type field struct {
	name string
	expr *tree.Expr
}

// relation is a bound query or FROM item.
type relation struct {
	source tree.Source
	fields []field
	// order is the ORDER BY that its rows arrive in. SQL does not promise it to an outer query, but
	// PostgreSQL keeps it and reports rely on that.
	order []tree.Sort
	// cut is the block whose LIMIT has just sorted them, if nothing after it can move a row.
	cut *tree.Select
	// tableOID is the system column of a table.
	tableOID *tree.Expr
	// items are the names that qualify its fields.
	items []item
}

type item struct {
	name, schema string
	fields       []field
	// typed are the fields under the names of a table's or a view's row type, which aliases do not change.
	typed    []field
	tableOID *tree.Expr
	// scalar marks a function of one column, for which the name alone stands too.
	scalar bool
	// usingAlias marks the name after USING (...), whose whole row is never NULL.
	usingAlias bool
	// present is set on a side of an outer join. It gives a column that is NULL where the whole row is.
	present func() *tree.Expr
}

// scope is one query level.
type scope struct {
	parent  *scope
	from    relation
	ctes    map[string]*cte
	windows []*pg.Node
	grouped bool
	// own are the columns that this level's FROM supplies.
	own map[*tree.Column]bool
}

func newScope(parent *scope) *scope {
	return &scope{parent: parent, own: map[*tree.Column]bool{}}
}

// beside returns the scope of a lateral item, which also sees what stands to its left.
func (s *scope) beside(left relation) *scope {
	wider := *s
	wider.from = relation{fields: slices.Concat(s.from.fields, left.fields), items: slices.Concat(s.from.items, left.items)}
	return &wider
}

// blind returns the scope of an item that sees none of its neighbours.
func (s *scope) blind() *scope {
	narrower := *s
	narrower.from = relation{}
	return &narrower
}

func findField(fields []field, name string) *tree.Expr {
	for _, f := range fields {
		if f.name == name {
			return f.expr
		}
	}
	return nil
}

// qualified returns the item that a qualifier stands for.
func (s *scope) qualified(qualifier []string) item {
	name := qualifier[len(qualifier)-1]
	for ; s != nil; s = s.parent {
		for _, it := range s.from.items {
			if it.name == name && (len(qualifier) == 1 || it.schema == qualifier[len(qualifier)-2]) {
				return it
			}
		}
	}
	return item{}
}

func (b *binder) columnRef(ref *pg.ColumnRef, s *scope) *tree.Expr {
	path := names(ref.Fields)
	if b.call != nil {
		if arg := b.call.parameter(path, s); arg != nil {
			return arg
		}
	}
	qualifier, name := path[:len(path)-1], path[len(path)-1]
	if len(path) > 1 && name == "" {
		return b.wholeRow(s.qualified(qualifier), name)
	}
	if len(path) > 1 {
		if e := findField(s.qualified(qualifier).fields, name); e != nil {
			return e
		}
		if e := s.qualified(qualifier).tableOID; e != nil && name == tree.TableOID {
			return e
		}
		eligibility.Unsupportedf("the system column or function %s", name)
	}
	for level := s; level != nil; level = level.parent {
		if e := findField(level.from.fields, name); e != nil {
			return e
		}
		if at := slices.IndexFunc(level.from.items, func(it item) bool { return it.tableOID != nil }); at >= 0 && name == tree.TableOID {
			return level.from.items[at].tableOID
		}
		if slices.Contains(systemColumns, name) {
			eligibility.Unsupportedf("the system column %s", name)
		}
	}
	return b.wholeRow(s.qualified(path), name)
}

func (b *binder) wholeRow(it item, name string) *tree.Expr {
	switch {
	case it.scalar:
		return it.fields[0].expr
	case it.fields == nil:
		eligibility.Unsupportedf("there is no column %s", name)
	case it.typed != nil:
		it.fields = it.typed
	}
	row := b.row(it.fields)
	if it.present != nil {
		row.Args, row.All = append(row.Args, it.present()), true
	}
	return row.Sealed()
}

func (b *binder) row(fields []field) *tree.Expr {
	e := tree.Expr{Op: tree.Row, Type: b.typeOf(pgtype.RecordOID)}
	for _, f := range fields {
		e.Names, e.Args = append(e.Names, f.name), append(e.Args, f.expr)
	}
	return e.Sealed()
}

var systemColumns = []string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}

// named gives a relation its one name, and applies an alias.
func (r relation) named(name, schema string, alias *pg.Alias) relation {
	if alias != nil {
		name, schema = alias.Aliasname, ""
		r.fields = renamed(r.fields, alias.Colnames)
	}
	r.items = []item{{name: name, schema: schema, fields: r.fields, tableOID: r.tableOID}}
	return r
}

// namedAfter names the rows of a table or a view.
func (r relation) namedAfter(rel *tree.Relation, alias *pg.Alias) relation {
	named := r.named(rel.Name, rel.Schema, alias)
	named.items[0].typed = r.fields
	return named
}

func renamed(fields []field, aliases []*pg.Node) []field {
	fields = slices.Clone(fields)
	for i, name := range names(aliases) {
		fields[i].name = name
	}
	return fields
}
