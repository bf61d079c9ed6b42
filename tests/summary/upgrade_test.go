package summary

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

const (
	visits = `CREATE TABLE visits AS SELECT i AS id, i % 7 AS kind, timestamptz '2024-01-01' + i * interval '1 min' AS at, (i % 100)::numeric(6, 2) AS v
		FROM generate_series(1, 120000) i; ALTER TABLE visits ADD PRIMARY KEY (id)`
	visitsByDay  = "SELECT date_trunc('day', at), count(*), sum(v) FROM visits WHERE kind IN (1, 2) GROUP BY 1 ORDER BY 1"
	visitsByKind = "SELECT kind, avg(v) FROM visits GROUP BY 1 ORDER BY 1"
)

// TestVersion1 opens the file that the first release wrote for a named summary, made in Asia/Kolkata, and an automatic one.
func TestVersion1(t *testing.T) {
	r := serve(t, visits)
	r.proxy.Stop()
	require.NoError(t, os.WriteFile(filepath.Join(r.proxy.Data, "summaries.json"), []byte(file(t, "summaries-v1.json")), 0o600))
	r.restart()
	r.proxy.WaitFor(t, "SELECT count(*) = 2 FROM accel.mqts WHERE state = 'ready'")
	require.Equal(t, visitsByDay, pgtest.Value[string](t, r.pair.Proxy, "SELECT query FROM accel.mqts WHERE name = 'daily'"))
	r.uses(pgtest.Value[string](t, r.pair.Proxy, "SELECT name FROM accel.mqts WHERE automatic"), visitsByKind)
	r.pair.Both(t, "SET TimeZone = 'Asia/Kolkata'")
	r.uses("daily", visitsByDay)
}
