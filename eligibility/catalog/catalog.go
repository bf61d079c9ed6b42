// Package catalog reads the source's catalog through the client's own backend, so that names resolve as
// they do for that client. Only PostgreSQL's built-in objects are kept from one query to the next.
package catalog

import (
	"maps"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// Catalog is the view of one execution.
type Catalog struct {
	reader
	builtin    *builtins
	user       session
	casts      map[[2]uint32]cast
	types      map[uint32]*tree.Type
	routines   map[routineKey][]*tree.Function
	collations map[uint32]*tree.Collation
	relations  map[string]*tree.Relation
	shadowing  []uint32
	// heirs and routineNames complete the Scope.
	heirs        []uint32
	routineNames map[string]bool
}

// session says which kinds of object users have made, and whether any could shadow a built-in type.
type session struct {
	// Instance names the database, in this run of its server.
	Instance                       string
	Functions                      []string
	Operators, Casts, CatalogFirst bool
}

// Opening is the request that Open begins with.
var Opening = lookup(sessionSQL)

// Open starts an execution's view.
func (c *Cache) Open(backend wire.Backend) (*Catalog, error) {
	view := &Catalog{
		reader: reader{backend: backend}, types: map[uint32]*tree.Type{},
		routines: map[routineKey][]*tree.Function{}, relations: map[string]*tree.Relation{}, routineNames: map[string]bool{},
	}
	user, err := one[session](&view.reader, sessionSQL)
	if err != nil {
		return nil, err
	}
	if view.builtin, err = c.builtins(backend, user.Instance); err != nil {
		return nil, err
	}
	view.user, view.collations = *user, maps.Clone(view.builtin.collations)
	return view, nil
}

// Shadowing lists the transactions that last changed an object which the lookups found ahead of, or beside, another
// of its name. A statement that PostgreSQL parsed before one of them may mean that other object.
func (c *Catalog) Shadowing() []uint32 { return c.shadowing }

// rivalry is part of each row that a name can find.
type rivalry struct {
	Xmin uint32
	// Rivalled says that another schema on the search path has an object of that kind and name.
	Rivalled bool
}

func (c *Catalog) note(r rivalry) {
	if r.Rivalled {
		c.shadowing = append(c.shadowing, r.Xmin)
	}
}

type cast struct {
	From, To         uint32
	Implicit, Unsafe bool
	Xmin             uint32
}

func loadCasts(r *reader, request wire.Request) (map[[2]uint32]cast, error) {
	rows, err := fetch[cast](r, request)
	casts := make(map[[2]uint32]cast, len(rows))
	for _, c := range rows {
		casts[[2]uint32{c.From, c.To}] = *c
	}
	return casts, err
}

// Cast describes the row of pg_cast between two types. A cast is unsafe if it calls a user's function
// that is not IMMUTABLE. It is called within the binder, which an error abandons.
func (c *Catalog) Cast(from, to uint32) (found, implicit, unsafe bool) {
	row, found := c.builtin.casts[[2]uint32{from, to}]
	if !found && c.user.Casts {
		if c.casts == nil {
			c.casts = eligibility.Must(loadCasts(&c.reader, lookup(userCastsSQL)))
		}
		// A new cast, like a new overload, changes what a text means.
		row, found = c.casts[[2]uint32{from, to}]
		c.note(rivalry{row.Xmin, found})
	}
	return found, row.Implicit, row.Unsafe
}
