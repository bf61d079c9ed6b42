package accelerator_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/link"
	"accelproxy/accelerator/supervisor"
	"accelproxy/internal/budget"
	"accelproxy/internal/replica"
)

func TestDatabasesKeepTheirOwnTables(t *testing.T) {
	dir := filepath.Join(t.TempDir(), `it's "odd", [here]`)
	s := supervise(t, dir, 0)
	first, second := s.For(""), s.For("second")
	tables := func(a replica.Accelerator) string {
		got, err := run(t.Context(), a, oneColumn("SELECT count(*) FROM duckdb_tables() WHERE database_name = current_database()"))
		require.NoError(t, err)
		return lines(got)[0]
	}
	exec(t, first, "CREATE TABLE t AS SELECT 1 AS v", "CREATE TABLE only_first (v INTEGER)")
	_, err := run(t.Context(), second, oneColumn("SELECT 1"))
	require.ErrorContains(t, err, "not accelerated")

	s.Copy(t.Context(), []link.Database{{}, {Key: "second"}})
	exec(t, second, "CREATE TABLE t AS SELECT 2 AS v", "DROP TABLE IF EXISTS only_first")
	for a, want := range map[replica.Accelerator]string{first: "1", second: "2"} {
		got, err := run(t.Context(), a, oneColumn("SELECT v FROM t"))
		require.NoError(t, err)
		require.Equal(t, []string{want}, lines(got))
	}
	require.Equal(t, "2", tables(first))

	s.Copy(t.Context(), []link.Database{{}, {Key: "second", Released: true}})
	_, err = run(t.Context(), second, oneColumn("SELECT 1"))
	require.ErrorContains(t, err, "released")
	s.Copy(t.Context(), []link.Database{{Key: "second", Name: "renamed"}})
	require.Equal(t, "1", tables(second))

	open := pin(t, second)
	s.Copy(t.Context(), []link.Database{{}})
	open.Close()
	require.Equal(t, "0", tables(first))
	_, err = os.Stat(filepath.Join(supervisor.CopyDir(dir), "database_second.duckdb"))
	require.ErrorIs(t, err, os.ErrNotExist)
	s.Copy(t.Context(), []link.Database{{}, {Key: "second"}})
	eventually(t, func() bool { _, err := run(t.Context(), second, oneColumn("SELECT 1")); return err == nil })
	require.Equal(t, "0", tables(second))
}

func TestDrainedNodeCanStopUnderItsQueries(t *testing.T) {
	const rows = 1_000_000
	s := supervise(t, t.TempDir(), 0)
	exec(t, s, "SELECT 1")
	snapshot := pin(t, s)
	streaming, err := snapshot.Query(oneColumn("SELECT i FROM range(1000000) r(i)"))
	require.NoError(t, err)
	batch, err := streaming.Next(t.Context())
	require.NoError(t, err)
	require.Less(t, batch.Rows, rows)
	silent, err := pin(t, s).Query(oneColumn(endlessScan))
	require.NoError(t, err)

	s.Drain(context.Background())
	s.Close()
	_, err = silent.Next(t.Context())
	var refusal *replica.Refusal
	require.ErrorAs(t, err, &refusal)
	read := batch.Rows
	for err = nil; err == nil; read += batch.Rows {
		batch, err = streaming.Next(t.Context())
	}
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, rows, read)
	_, spooled := budget.Used()
	require.Positive(t, spooled)
	snapshot.Close()
	eventually(t, func() bool { _, spooled := budget.Used(); return spooled == 0 })
}
