// Package stored is the query side of stored expressions: it has a query read the values that a node has already
// computed, and proposes the costly expressions that have none.
//
// A stored value is only a cache. An expression becomes CASE WHEN known THEN value ELSE itself END, so a row that is
// new, or on which the expression fails, is computed at the same place in the query as ever.
package stored
