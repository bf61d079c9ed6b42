// Package duck is a thin layer over DuckDB's C bindings: a locked-down database, connections that can be
// interrupted, results that stream chunk by chunk, and direct access to vectors.
package duck
