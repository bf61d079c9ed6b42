// Package groom keeps each copy in the order of its organizing keys, so that DuckDB's zone maps skip most of it.
//
// Grooming sorts a snapshot of the table into a new one, while a journal collects the changes that replication
// goes on applying to the old. It then replays the journal, and swaps the two. Only the last few changes and
// the swap hold up the table.
package groom
