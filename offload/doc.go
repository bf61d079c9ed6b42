// Package offload answers a client's query from the accelerator. It probes the client's backend, waits for
// the copy, prints the query for DuckDB, lets PostgreSQL finish what DuckDB cannot, and fails back.
package offload
