// Package numeric computes as PostgreSQL's numeric type does, with the same result scales, on values that are
// held as PostgreSQL's text.
package numeric
