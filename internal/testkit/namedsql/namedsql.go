// Package namedsql reads the files of queries that tests and benchmarks share.
package namedsql

import (
	"os"
	"strings"
)

// Query is the text under a "-- name: NAME NOTE" line.
type Query struct{ Name, Note, SQL string }

// Read returns a file's queries in order.
func Read(path string) ([]Query, error) {
	text, err := os.ReadFile(path)
	var queries []Query
	for _, part := range strings.Split("\n"+string(text), "\n-- name: ")[1:] {
		head, sql, _ := strings.Cut(part, "\n")
		name, note, _ := strings.Cut(strings.TrimSpace(head), " ")
		queries = append(queries, Query{name, note, strings.TrimSpace(sql)})
	}
	return queries, err
}
