package duck_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"accelproxy/accelerator/duck"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(t *testing.T) *duck.Conn {
	t.Helper()
	db, err := duck.Open(duck.Options{Path: filepath.Join(t.TempDir(), "test.duckdb"), MemoryLimit: 256 << 20})
	require.NoError(t, err)
	t.Cleanup(db.Close)
	conn, err := db.Connect()
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestExecAndRead(t *testing.T) {
	conn := connect(t)
	changed, err := conn.Exec(t.Context(),
		"CREATE TABLE t (s VARCHAR); INSERT INTO t VALUES ('short'), (NULL), ('longer than twelve bytes')")
	require.NoError(t, err)
	require.EqualValues(t, 3, changed)
	rows, err := conn.Strings(t.Context(), "FROM t")
	require.NoError(t, err)
	require.Equal(t, [][]string{{"short"}, {""}, {"longer than twelve bytes"}}, rows)
}

func TestNoExternalAccess(t *testing.T) {
	conn := connect(t)
	for _, sql := range []string{
		"COPY (SELECT 1) TO '" + filepath.Join(t.TempDir(), "out.csv") + "'",
		"SET enable_external_access = true",
	} {
		_, err := conn.Exec(t.Context(), sql)
		require.Error(t, err, sql)
	}
}

func TestMemoryLimit(t *testing.T) {
	limit := func(options duck.Options) string {
		db, err := duck.Open(options)
		require.NoError(t, err)
		defer db.Close()
		conn, err := db.Connect()
		require.NoError(t, err)
		defer conn.Close()
		rows, err := conn.Strings(t.Context(), "SELECT current_setting('memory_limit')")
		require.NoError(t, err)
		return rows[0][0]
	}
	require.Equal(t, "64.0 MiB", limit(duck.Options{MemoryLimit: 64 << 20}))
	require.NotEqual(t, limit(duck.Options{Settings: map[string]string{"memory_limit": "80%"}}), limit(duck.Options{}))
}

func TestErrorLateInAStream(t *testing.T) {
	rows, err := connect(t).Query(t.Context(), "SELECT (i * 1000)::INTEGER FROM range(5000000) r(i)")
	require.NoError(t, err)
	defer rows.Close()
	for err == nil {
		var chunk duck.Chunk
		chunk, err = rows.Next(t.Context())
		require.True(t, chunk.Rows > 0 || err != nil, "the result ended without its error")
	}
	require.True(t, duck.IsData(err), err)
}

func TestInterrupt(t *testing.T) {
	conn := connect(t)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := conn.Strings(ctx, "SELECT sum(hash(i))::VARCHAR FROM range(1000000000000) r(i)")
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = conn.Exec(t.Context(), "SELECT 1")
	require.NoError(t, err)
}
