// Package ducktest gives benchmarks bare DuckDB to compare with.
package ducktest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck"
)

// Bare makes some tables in a file, and returns what runs a statement on them until the test ends.
func Bare(tb testing.TB, tables ...string) (run func(sql string)) { return Shared(tb, tables...)() }

// Shared is Bare for many clients. Each call of connect opens another connection.
func Shared(tb testing.TB, tables ...string) (connect func() (run func(sql string))) {
	db, err := duck.Open(duck.Options{Path: filepath.Join(tb.TempDir(), "bare.duckdb")})
	require.NoError(tb, err)
	tb.Cleanup(db.Close)
	connect = func() func(string) {
		conn, err := db.Connect()
		require.NoError(tb, err)
		tb.Cleanup(conn.Close)
		return func(sql string) {
			_, err := conn.Exec(tb.Context(), sql)
			require.NoError(tb, err, sql)
		}
	}
	run := connect()
	for _, sql := range tables {
		run(sql)
	}
	run("CHECKPOINT")
	return connect
}
