package catalog

import (
	"fmt"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/wire"
)

// Cache holds the built-in objects of the source. Its zero value is ready.
type Cache struct {
	once sync.Once
	// instances is by session.Instance: another server or database may answer at the same address.
	instances *lru.Cache[string, *builtins]
}

const mostInstances = 4

// builtinCollations are default, C and POSIX.
var builtinCollations = []uint32{tree.DefaultCollation, 950, 951}

type builtins struct {
	types       map[uint32]*tree.Type
	typesByName map[string]*tree.Type
	functions   map[string][]*tree.Function
	operators   map[string][]*tree.Function
	casts       map[[2]uint32]cast
	collations  map[uint32]*tree.Collation
}

func (c *Cache) builtins(backend wire.Backend, instance string) (*builtins, error) {
	c.once.Do(func() { c.instances, _ = lru.New[string, *builtins](mostInstances) })
	if b, ok := c.instances.Get(instance); ok {
		return b, nil
	}
	b, err := loadBuiltins(&reader{backend: backend})
	if err == nil {
		c.instances.Add(instance, b)
	}
	return b, err
}

func loadBuiltins(r *reader) (*builtins, error) {
	b := &builtins{types: map[uint32]*tree.Type{}, typesByName: map[string]*tree.Type{}, collations: map[uint32]*tree.Collation{}}
	types, err := fetch[tree.Type](r, wire.Request{SQL: builtinTypesSQL})
	if err != nil {
		return nil, err
	}
	for _, t := range types {
		b.types[t.OID], b.typesByName[t.Builtin] = t, t
	}
	if b.functions, err = loadRoutines(r, builtinFunctionsSQL); err != nil {
		return nil, err
	}
	if b.operators, err = loadRoutines(r, builtinOperatorsSQL); err != nil {
		return nil, err
	}
	for _, oid := range builtinCollations {
		row, err := one[collationRow](r, collationByOIDSQL, fmt.Sprint(oid))
		if err != nil {
			return nil, err
		}
		b.collations[oid] = row.collation()
	}
	b.casts, err = loadCasts(r, wire.Request{SQL: builtinCastsSQL})
	return b, err
}
