// Package treecache binds statements, and keeps their trees. A kept tree is used only after the session that wants
// it has repeated the catalog lookups that it was made from, and got the same bytes. So no DDL, grant, role, search
// path or temporary table needs to be noticed.
package treecache

import (
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"accelproxy/eligibility/bind"
	"accelproxy/eligibility/catalog"
	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// The trees are bounded in number and in memory. One that would take over a quarter of that is not kept.
const mostTrees, mostBytes = 2000, 64 << 20

// Cache is safe for concurrent use.
type Cache struct {
	Catalogs catalog.Cache

	mutex sync.Mutex
	trees *simplelru.LRU[Key, *Bound]
	bytes int
}

// New returns an empty cache.
func New() *Cache {
	c := &Cache{}
	c.trees, _ = simplelru.NewLRU(mostTrees, func(_ Key, gone *Bound) { c.bytes -= gone.bytes })
	return c
}

// Key is what binding depends on apart from the catalog. The user is part of it so that nobody's lookups are sent
// for another.
type Key struct{ user, sql, context string }

// KeyOf is for a statement in a session.
func KeyOf(user, sql string, params []wire.Param, backend wire.Backend) Key {
	return Key{user, sql, fmt.Sprint(typesOf(params),
		backend.Parameter("DateStyle"), backend.Parameter("client_encoding"), backend.Parameter("standard_conforming_strings"))}
}

func typesOf(params []wire.Param) (types []uint32) {
	for _, p := range params {
		types = append(types, p.OID)
	}
	return types
}

// Bound is a statement's tree. Nothing in it changes.
type Bound struct {
	*tree.Query
	// Scope and Shadowing are as in catalog.Catalog.
	Scope     replica.Scope
	Shadowing []uint32
	// Evaluated are the queries of constants that an earlier execution needed, and that are safe to repeat.
	Evaluated []wire.Request
	evidence  catalog.Evidence
	bytes     int
}

// Check returns the requests that tell whether the tree still holds and may be run.
func (b *Bound) Check() []wire.Request {
	return append(slices.Clip(b.evidence.Lookups), catalog.Authorization(b.Privileges))
}

// Peek returns the tree that Bind will try first, or nil. It may be out of date.
func (c *Cache) Peek(key Key) *Bound {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	kept, _ := c.trees.Get(key)
	return kept
}

// Bind gives the statement's tree as the backend's session would see it now.
func (c *Cache) Bind(backend wire.Backend, key Key, params []wire.Param) (*Bound, error) {
	if kept := c.Peek(key); kept != nil {
		if holds, err := kept.evidence.Holds(backend); holds {
			return kept, nil
		} else if c.Forget(key); err != nil {
			return nil, err
		}
	}
	statement, err := bind.Parse(key.sql)
	if err != nil {
		return nil, err
	}
	view, err := c.Catalogs.Open(backend)
	if err != nil {
		return nil, err
	}
	view.Expect(statement)
	query, err := bind.Query(view, statement, typesOf(params))
	if err != nil {
		return nil, err
	}
	bound := &Bound{Query: query, Scope: view.Scope(), Shadowing: view.Shadowing(), evidence: view.Evidence(), bytes: sizeOf(query, key.sql)}
	c.keep(key, bound)
	return bound, nil
}

// sizeOf is roughly the memory that a tree holds.
func sizeOf(query *tree.Query, sql string) int {
	const perExpr, perColumn, perLeaf, perLeafColumn = 400, 400, 300, 60
	bytes := 2 * len(sql)
	tree.FindIn(query.Root, func(*tree.Expr) bool {
		bytes += perExpr
		return false
	})
	for _, t := range query.Tables {
		bytes += len(t.Columns)*perColumn + len(t.Leaves)*(perLeaf+len(t.Columns)*perLeafColumn)
	}
	return bytes
}

func (c *Cache) keep(key Key, bound *Bound) {
	if bound.bytes > mostBytes/4 {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.trees.Remove(key)
	c.trees.Add(key, bound)
	for c.bytes += bound.bytes; c.bytes > mostBytes; {
		c.trees.RemoveOldest()
	}
}

// Remember has the next execution evaluate these constants along with its check. Those that may call a user's
// code wait for the check's result: under another role or search path that code may be none of the statement's.
func (c *Cache) Remember(key Key, bound *Bound, evaluated []wire.Request) {
	same := func(a, b wire.Request) bool { return a.SQL == b.SQL }
	if slices.EqualFunc(bound.Evaluated, evaluated, same) || slices.ContainsFunc(bound.Constants, callsUsersCode) {
		return
	}
	kept := *bound
	kept.Evaluated = evaluated
	c.keep(key, &kept)
}

func callsUsersCode(constant *tree.Expr) bool {
	return constant.Find(func(e *tree.Expr) bool {
		plainLabel := e.Type.IsEnum() && e.Op != tree.Cast
		return e.Op == tree.Once || e.Func != nil && !e.Func.Builtin || e.Type.Builtin == "" && !plainLabel || e.Op == tree.Cast && e.Element != nil
	})
}

// Forget drops a tree, as when its check has raised an error.
func (c *Cache) Forget(key Key) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.trees.Remove(key)
}
