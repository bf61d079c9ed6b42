package pipeline

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"accelproxy/eligibility/treecache"
	"accelproxy/internal/direct"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestTheDefaultModeTimesOutOnlyWhatTheSourceWould(t *testing.T) {
	// The function is slow only when the proxy calls it.
	proxy, _ := serve(t, `CREATE FUNCTION slow(int) RETURNS int IMMUTABLE COST 1000000 LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_sleep(60) FROM pg_cursors WHERE statement LIKE '%unnest%'; RETURN $1; END $$`)
	pair := proxy.Pair(t)
	pair.Both(t, "SET statement_timeout = 700; SET jit = off")
	const report = "SELECT slow(v), count(*) FROM t GROUP BY 1 ORDER BY 1"
	for _, begin := range []string{"", "BEGIN"} {
		pair.Both(t, begin)
		require.Contains(t, pair.Same(t, report), "statement_timeout")
	}
	pair.Both(t, "COMMIT; RESET accel.min_cost")
	require.Contains(t, pair.Same(t, report), "the source has been as fast")
}

func TestADatabaseThatIsMadeAgainHasItsOwnCollation(t *testing.T) {
	db := pgtest.New(t)
	const letters = "CREATE TABLE w (id int PRIMARY KEY, s text); INSERT INTO w VALUES (1, 'a'), (2, 'B'), (3, 'c')"
	admin := pgtest.Connect(t, db.Server.URL("postgres"))
	trees := treecache.New()
	for locale, bytewise := range map[string]bool{"C": true, "en_US.UTF-8": false} {
		run(t, admin, "DROP DATABASE "+db.Name+" WITH (FORCE)")
		require.Equal(t, []string{"CREATE DATABASE"}, run(t, admin, "CREATE DATABASE "+db.Name+" TEMPLATE template0 LOCALE '"+locale+"'"))
		db.Exec(t, letters)
		backend := direct.Backend(context.Background(), db.Connect(t))
		bound, err := trees.Bind(backend, treecache.KeyOf("", "SELECT s FROM w", nil, backend), nil)
		require.NoError(t, err)
		require.Equal(t, bytewise, bound.Root.Out[0].Collation.Bytewise, locale)
	}
}

func freezeNode(t *testing.T, proxy *e2e.Proxy) (node int) {
	t.Helper()
	processes, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == proxy.PID {
			node = stat.PID
		}
	}
	require.NotZero(t, node)
	require.NoError(t, syscall.Kill(node, syscall.SIGSTOP))
	return node
}

func TestAFrozenNodeHoldsNoQueryUntilItIsKilled(t *testing.T) {
	proxy, _ := serve(t)
	pair := proxy.Pair(t)
	const report = "SELECT sum(v) FROM t"
	pair.Accelerated(t, report)
	node := freezeNode(t, proxy)
	pair.Both(t, "SET accel.wait_for_data = '10ms'")
	require.Regexp(t, "wait_for_data|no_accelerator", pair.Same(t, report))
	pair.Both(t, "SET accel.wait_for_data = '1min'")
	require.Contains(t, pair.Same(t, report), "no_accelerator")
	require.NoError(t, syscall.Kill(node, syscall.SIGCONT), "the node has been killed meanwhile")
	proxy.Await(t, "the node answers again", func() bool { return pair.Same(t, report) == "accelerator" })
}

func TestATopNForFewRowsStaysWithItsIndex(t *testing.T) {
	proxy, _ := serve(t, `CREATE TABLE many AS SELECT i AS id, i % 20000 AS owner FROM generate_series(1, 200000) i;
		ALTER TABLE many ADD PRIMARY KEY (id); CREATE INDEX ON many (owner, id); ANALYZE many`)
	pair := proxy.Pair(t)
	pair.Both(t, "SET accel.min_cost = 1")
	const latest = `SELECT sum(l.id) FROM many m, LATERAL (SELECT id FROM many WHERE owner = m.id ORDER BY id DESC LIMIT 3) l WHERE m.id < `
	route := func(sql string) string { return strings.Join(run(t, pair.Proxy, "EXPLAIN ACCELERATION "+sql), "\n") }
	require.Contains(t, route(latest+"500"), "from an index")
	require.Contains(t, route(latest+"150000"), "Route: accelerator")
}
