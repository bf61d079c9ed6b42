package tree

import "slices"

// Collations lists those that the query works under, but for the default.
func (q *Query) Collations() (oids []uint32) {
	FindIn(q.Root, func(e *Expr) bool {
		if c := e.Collation; c != nil && c.OID != DefaultCollation && c.Deterministic && !slices.Contains(oids, c.OID) {
			oids = append(oids, c.OID)
		}
		return false
	})
	return oids
}
