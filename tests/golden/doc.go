// Package golden pins what the binder, the rewrites and the printer make of a file of queries, so that a change
// to them can be read as a diff. It needs no server: what PostgreSQL said is recorded.
package golden
