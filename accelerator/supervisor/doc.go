// Package supervisor runs the node as a child process, so that a crash or a hang in DuckDB costs no client its
// connection. The two talk over a socket pair, which no other process can reach. It does not link DuckDB.
package supervisor
