// Package catalog reads the source's catalog through the client's own backend, so that names resolve as
// they do for that client. Only PostgreSQL's built-in objects are kept from one query to the next.
package catalog

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// Cache holds the built-in objects of each server version.
type Cache struct {
	versions sync.Map
}

type builtins struct {
	types       map[uint32]*tree.Type
	typesByName map[string]*tree.Type
	functions   map[string][]*tree.Function
	operators   map[string][]*tree.Function
	casts       map[[2]uint32]cast
	collation   *tree.Collation
}

type cast struct {
	From, To         uint32
	Implicit, Unsafe bool
}

// Catalog is the view of one execution.
type Catalog struct {
	backend wire.Backend
	builtin *builtins
	// user says which kinds of object users have made, and whether any could shadow a built-in type.
	user struct {
		Functions                      []string
		Operators, Casts, CatalogFirst bool
	}
	casts      map[[2]uint32]cast
	types      map[uint32]*tree.Type
	routines   map[routineKey][]*tree.Function
	collations map[uint32]*tree.Collation
	relations  map[string]*tree.Relation
}

// Open starts an execution's view.
func (c *Cache) Open(backend wire.Backend) (*Catalog, error) {
	version := backend.Parameter("server_version")
	kept, ok := c.versions.Load(version)
	if !ok {
		loaded, err := loadBuiltins(backend)
		if err != nil {
			return nil, err
		}
		kept, _ = c.versions.LoadOrStore(version, loaded)
	}
	builtin, _ := kept.(*builtins)
	view := &Catalog{
		backend: backend, builtin: builtin, types: map[uint32]*tree.Type{},
		routines: map[routineKey][]*tree.Function{}, relations: map[string]*tree.Relation{},
		collations: map[uint32]*tree.Collation{tree.DefaultCollation: builtin.collation},
	}
	found, err := one[json.RawMessage](backend, userObjectsSQL)
	if err == nil {
		err = json.Unmarshal(*found, &view.user)
	}
	if err == nil && view.user.Casts {
		view.casts, err = loadCasts(backend, userCastsSQL)
	}
	return view, err
}

func loadBuiltins(backend wire.Backend) (*builtins, error) {
	b := &builtins{types: map[uint32]*tree.Type{}, typesByName: map[string]*tree.Type{}}
	types, err := fetch[tree.Type](backend, wire.Request{SQL: builtinTypesSQL})
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		b.types[t.OID], b.typesByName[t.Builtin] = t, t
	}
	if b.functions, err = loadRoutines(backend, builtinFunctionsSQL); err != nil {
		return nil, err
	}
	if b.operators, err = loadRoutines(backend, builtinOperatorsSQL); err != nil {
		return nil, err
	}
	if b.casts, err = loadCasts(backend, builtinCastsSQL); err != nil {
		return nil, err
	}
	b.collation, err = loadCollation(backend, collationByOIDSQL, fmt.Sprint(tree.DefaultCollation))
	return b, err
}

func loadCasts(backend wire.Backend, sql string) (map[[2]uint32]cast, error) {
	rows, err := fetch[cast](backend, wire.Request{SQL: sql})
	casts := make(map[[2]uint32]cast, len(rows))
	for _, c := range rows {
		casts[[2]uint32{c.From, c.To}] = *c
	}
	return casts, err
}

// Cast describes the row of pg_cast between two types. A cast is unsafe if it calls a user's function
// that is not IMMUTABLE.
func (c *Catalog) Cast(from, to uint32) (found, implicit, unsafe bool) {
	row, found := c.builtin.casts[[2]uint32{from, to}]
	if !found {
		row, found = c.casts[[2]uint32{from, to}]
	}
	return found, row.Implicit, row.Unsafe
}

func lookup(sql string, keys ...string) wire.Request {
	request := wire.Request{SQL: sql, Keep: true}
	for _, key := range keys {
		request.Params = append(request.Params, wire.Param{OID: pgtype.TextOID, Value: []byte(key)})
	}
	return request
}

// fetch runs queries that give one JSON object per row.
func fetch[T any](backend wire.Backend, requests ...wire.Request) ([]*T, error) {
	batches, err := backend.Exec(requests...)
	if err != nil {
		return nil, err
	}
	var objects []*T
	for _, batch := range batches {
		for row := range batch.All() {
			object := new(T)
			if err := json.Unmarshal(row[0], object); err != nil {
				return nil, fmt.Errorf("reading the catalog: %w", err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func one[T any](backend wire.Backend, sql string, keys ...string) (*T, error) {
	objects, err := fetch[T](backend, lookup(sql, keys...))
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, missing(keys...)
	}
	return objects[0], nil
}
