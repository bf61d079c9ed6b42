// Package pool presents several remote nodes as one accelerator. A query runs on one node: the pool ranks them
// by what it last heard, and each node's own Pin decides whether it can answer. It does not link DuckDB.
package pool
