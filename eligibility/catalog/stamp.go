package catalog

import (
	"fmt"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// Scope names all that the view has been asked about.
func (c *Catalog) Scope() replica.Scope {
	var relations, types, routines wire.Array
	for _, r := range c.relations {
		relations.AddText(fmt.Append(nil, r.OID))
	}
	for _, oid := range c.heirs {
		relations.AddText(fmt.Append(nil, oid))
	}
	for oid := range c.types {
		types.AddText(fmt.Append(nil, oid))
	}
	for name := range c.routineNames {
		routines.AddText([]byte(name))
	}
	return replica.Scope{Relations: string(relations.Text()), Types: string(types.Text()), Routines: string(routines.Text())}
}

// Stamping is the request for the Value of a replica.Stamp.
func Stamping(scope replica.Scope) wire.Request {
	return lookup(replica.StampSQL, scope.Relations, scope.Types, scope.Routines)
}
