// Package summary keeps materialized query tables current, inside the node.
//
// The transaction that applies a bucket also writes the rows that came and went, with a sign, to one log per
// table. A summary is a view: its stored groups plus the log. So it agrees with the table in every snapshot, an
// apply costs the same however many summaries there are, and no summary's expression can make an apply fail.
// In the background, another transaction folds the log into the stored groups and empties it.
//
// A summary of a join adds each table's log, joined to the other table. A least or greatest value is kept with a count
// of its rows; once that is used up, a query reads the table, and the summary is built again.
//
// Only the definitions outlive the process. The summaries are built again at each start.
package summary
