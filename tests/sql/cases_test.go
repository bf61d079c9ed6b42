package sql

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/namedsql"
)

// play requires PostgreSQL's reply to each query of a file, from the accelerator unless the query's name is
// followed by a reason.
func play(t *testing.T, pair e2e.Pair, file string) {
	t.Helper()
	queries, err := namedsql.Read(filepath.Join("testdata", file))
	require.NoError(t, err)
	require.NotEmpty(t, queries)
	for _, q := range queries {
		t.Run(q.Name, func(t *testing.T) {
			// A query that PostgreSQL rejects would leave the route of the one before.
			_, err := pair.Source.PgConn().Prepare(t.Context(), "", q.SQL, nil)
			require.NoError(t, err)
			if q.Note == "" {
				pair.Accelerated(t, q.SQL)
			} else {
				requireReason(t, q.Note, pair.Same(t, q.SQL))
			}
		})
	}
}

func requireReason(t *testing.T, reason, route string) {
	t.Helper()
	require.True(t, strings.HasPrefix(route, "source: "+reason), route)
}

func TestSemantics(t *testing.T) { play(t, serve(t, "semantics-data.sql").Pair(t), "semantics.sql") }

func TestConstructs(t *testing.T) { play(t, serve(t, "edges.sql").Pair(t), "constructs.sql") }

func TestOptimizer(t *testing.T) { play(t, serve(t, "plans.sql").Pair(t), "optimizer.sql") }

func TestShop(t *testing.T) {
	pair := serve(t, "shop/schema.sql", "shop/data.sql", "shop/identity.sql").Pair(t)
	pair.Both(t, "SET timezone = 'America/New_York'; SET max_parallel_workers_per_gather = 0; SET jit = off")
	play(t, pair, "shop/queries.sql")
	play(t, pair, "shop/more-queries.sql")
	play(t, pair, "shop/further-queries.sql")
	play(t, pair, "shop/analyst-queries.sql")
	play(t, pair, "shop/dimensions.sql")
}
