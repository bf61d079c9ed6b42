// Package trinosql cuts a query into fragments for Trino, and a rest for DuckDB.
//
// Trino gets the scans, filters, joins and aggregates that can be stated in a small dialect, in which it is known to
// agree with PostgreSQL. The printer abandons anything else, and the splitter then tries the parts. So the dialect
// decides how many rows leave the cluster, and never what the answer is.
package trinosql
