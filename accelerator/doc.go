// Package accelerator is the node: DuckDB, the snapshots and queries that run on it, and the life of the
// process that holds them. Only this folder imports the DuckDB bindings.
package accelerator
