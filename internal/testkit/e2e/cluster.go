package e2e

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

// Distribute gives tables their keys, as pairs of a pattern and a column, and waits until they have moved.
func (p *Proxy) Distribute(tb testing.TB, pairs ...string) {
	tb.Helper()
	conn := pgtest.Connect(tb, p.URL)
	for i := 0; i < len(pairs); i += 2 {
		_, err := conn.Exec(tb.Context(), "CALL accel.set_distribution_key($1, $2)", pairs[i], pairs[i+1])
		require.NoError(tb, err)
	}
	p.WaitLoaded(tb)
}

// Fragments are the queries that Trino would run for one.
func Fragments(tb testing.TB, conn *pgx.Conn, sql string) (fragments []string) {
	tb.Helper()
	for _, row := range Ask(tb, conn, 0, "EXPLAIN ACCELERATION "+sql).Rows {
		if strings.HasPrefix(*row[0], "Trino") {
			_, fragment, _ := strings.Cut(*row[0], ": ")
			fragments = append(fragments, fragment)
		}
	}
	return fragments
}

// OnCluster is Accelerated, and requires that Trino had a part.
func (p Pair) OnCluster(tb testing.TB, sql string) {
	tb.Helper()
	p.Accelerated(tb, sql)
	require.NotEmpty(tb, Fragments(tb, p.Proxy, sql), sql)
}
