package bind

import (
	"slices"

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
	// items are the names that qualify its fields.
	items []item
}

type item struct {
	name, schema string
	fields       []field
	// scalar marks a function of one column, for which the name alone stands too.
	scalar bool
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

// qualified returns the fields that a qualifier stands for.
func (s *scope) qualified(qualifier []string) []field {
	name := qualifier[len(qualifier)-1]
	for ; s != nil; s = s.parent {
		for _, it := range s.from.items {
			if it.name == name && (len(qualifier) == 1 || it.schema == qualifier[len(qualifier)-2]) {
				return it.fields
			}
		}
	}
	return nil
}

func (s *scope) resolve(ref *pg.ColumnRef) *tree.Expr {
	path := names(ref.Fields)
	name := path[len(path)-1]
	if len(path) > 1 {
		if e := findField(s.qualified(path[:len(path)-1]), name); e != nil {
			return e
		}
	}
	for level := s; level != nil && len(path) == 1; level = level.parent {
		if e := findField(level.from.fields, name); e != nil {
			return e
		}
		if slices.Contains(systemColumns, name) {
			break
		}
	}
	if at := slices.IndexFunc(s.from.items, func(it item) bool { return it.name == name }); at >= 0 && s.from.items[at].scalar && len(path) == 1 {
		return s.from.items[at].fields[0].expr
	}
	eligibility.Unsupportedf("whole-row or system column %s", name)
	return nil
}

var systemColumns = []string{"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}

// named gives a relation its one name, and applies an alias.
func (r relation) named(name, schema string, alias *pg.Alias) relation {
	if alias != nil {
		name, schema = alias.Aliasname, ""
		r.fields = renamed(r.fields, alias.Colnames)
	}
	r.items = []item{{name: name, schema: schema, fields: r.fields}}
	return r
}

func renamed(fields []field, aliases []*pg.Node) []field {
	fields = slices.Clone(fields)
	for i, name := range names(aliases) {
		fields[i].name = name
	}
	return fields
}
