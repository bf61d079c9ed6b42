// Package encode turns DuckDB's vectors into PostgreSQL's text and binary formats, and binary values back
// into vectors. Text is as PostgreSQL prints it under the settings named at replica.Kind.
package encode
