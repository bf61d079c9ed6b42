package sql

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/namedsql"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/trinotest"
	"accelproxy/offload/trinosql"
)

func TestMain(m *testing.M) { trinotest.Main(m) }

// distributed serves files with every table in the cluster, by the first column that will do.
func distributed(t *testing.T, files ...string) *e2e.Proxy {
	t.Helper()
	db := load(t, files...)
	db.Exec(t, "ALTER ROLE "+scratch.ServiceRole+" BYPASSRLS")
	rows, _ := db.Connect(t).Query(t.Context(), `SELECT DISTINCT ON (c.oid) ARRAY[format('%I.%I', c.relnamespace::regnamespace, c.relname), quote_ident(a.attname)]
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND a.atttypid NOT IN (0, 16, 700, 701)
		LEFT JOIN pg_index i ON i.indrelid = c.oid AND (i.indisprimary OR i.indisreplident)
		WHERE c.relkind = 'r' AND c.relnamespace = 'public'::regnamespace AND (c.relreplident = 'f' OR a.attnum = i.indkey[0]) ORDER BY c.oid, a.attnum`)
	keys, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	require.NoError(t, err)
	proxy := e2e.Serve(t, db, append(trinotest.Shared(t).Flags(), "--cluster-buckets=2")...)
	proxy.Distribute(t, slices.Concat(keys...)...)
	require.Equal(t, len(keys), pgtest.Value[int](t, proxy.Pair(t).Proxy, "SELECT count(*) FROM accel.tables WHERE placement = 'cluster' AND state = 'ready'"))
	return proxy
}

// nested has Trino compute a query's select list too, which at the top is DuckDB's.
func nested(sql string) string { return "SELECT * FROM (" + sql + ") AS nested" }

// TestTrino runs the generators and the cases on distributed tables. QUERIES, EDGE_CALLS and SEED apply.
func TestTrino(t *testing.T) {
	edges, plans := distributed(t, "edges.sql"), distributed(t, "plans.sql")
	t.Run("queries", func(t *testing.T) { compareGenerated(t, edges, "query", 60, nested) })
	t.Run("plans", func(t *testing.T) { compareGenerated(t, plans, "plan", 40, nested) })
	t.Run("functions", func(t *testing.T) { trinoFunctions(t, edges.Pair(t)) })
	t.Run("fragments", func(t *testing.T) { fragments(t, edges.Pair(t)) })
	t.Run("policies", func(t *testing.T) { hiddenFromTrino(t, edges) })
}

// trinoFunctions crosses each row of Trino's function table with edge values.
func trinoFunctions(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "SET timezone = 'America/New_York'")
	random := rand.New(rand.NewPCG(uint64(setting("SEED", 1)), 0))
	for _, rule := range trinosql.Rules {
		for name := range strings.FieldsSeq(rule.Names) {
			texts, pushed := calls(name, rule.Args), 0
			random.Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
			for _, text := range texts {
				// Trino runs a block whole, or only its scans.
				if found := e2e.Fragments(t, pair.Proxy, nested("SELECT "+text+" FROM e a, e b")); len(found) != 1 {
					continue
				}
				for _, table := range []string{"e", "wild"}[:min(setting("EDGE_CALLS", 1), 2)] {
					cross(t, pair, text, table, nested)
				}
				if pushed++; pushed >= setting("EDGE_CALLS", 1) {
					break
				}
			}
			assert.Positive(t, pushed, "%s(%s) never reached Trino", name, rule.Args)
		}
	}
}

// fragments plays queries whose notes say what Trino must have been given: parts of its one fragment, with | between.
func fragments(t *testing.T, pair e2e.Pair) {
	queries, err := namedsql.Read(filepath.Join("testdata", "fragments.sql"))
	require.NoError(t, err)
	require.NotEmpty(t, queries)
	pair.Both(t, "SET timezone = 'America/New_York'")
	for _, q := range queries {
		o := try(t, pair, 0, q.SQL)
		assert.True(t, o.same() && o.accelerated() && o.want.Error == "", "%s: %s", q.Name, o)
		found := e2e.Fragments(t, pair.Proxy, q.SQL)
		for part := range strings.SplitSeq(q.Note, "|") {
			assert.Contains(t, strings.Join(found, "\n"), part, q.Name)
		}
	}
}

// hiddenFromTrino has a hidden row that a condition would fail on. That failure would show in the route.
func hiddenFromTrino(t *testing.T, proxy *e2e.Proxy) {
	proxy.DB.Exec(t, `DO $$ BEGIN CREATE ROLE tenant_of_e; EXCEPTION WHEN duplicate_object THEN END $$; GRANT SELECT ON e TO tenant_of_e;
		ALTER TABLE e ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON e USING (g = 1)`)
	pair := proxy.Pair(t)
	pair.Both(t, "SET ROLE tenant_of_e")
	for _, sql := range []string{"SELECT count(*), sum(d) FROM e", "SELECT id FROM e WHERE 100 / (i4 - 100) < 0 ORDER BY id",
		"SELECT sum(100 / (a.i4 - 100)) FROM e a JOIN e b USING (id)"} {
		o := settled(t, pair, sql)
		require.True(t, o.same() && o.accelerated(), "%s: %s", sql, o)
		require.Equal(t, []string{"not shown, since the query reads rows or columns that this role may not"}, e2e.Fragments(t, pair.Proxy, sql))
	}
	require.Contains(t, e2e.Ask(t, pair.Proxy, 0, "SELECT count(*) FROM wild").Error, "42501")
}
