// Package cluster tests distributed tables on a real Trino: moving them, writing them, and each part's failure.
// The dialect is tested in tests/sql.
package cluster
