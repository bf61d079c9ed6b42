// Package summary is the query side of materialized query tables: it defines them, rewrites groupings to read
// them, and proposes one for a grouping that has none.
//
// A grouping is first taken apart around one of its tables or a join of two, the fact. It can read a summary of the fact if all
// that it needs of the fact's rows is the summary's keys and aggregates. Expressions are matched by the DuckDB
// SQL that they print to: see replica.Recipe.
package summary
