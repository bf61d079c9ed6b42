// Package functions gives DuckDB the scalar functions that compiled queries call where its own would differ
// from PostgreSQL's, and ask_*, which has PostgreSQL evaluate an expression.
package functions
