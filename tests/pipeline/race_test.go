package pipeline

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const (
	manyRows = `CREATE TABLE many AS SELECT i AS id, i % 7 AS kind FROM generate_series(1, 100000) i;
		ALTER TABLE many ADD PRIMARY KEY (id); ANALYZE many`
	// PostgreSQL stops at each row's first match, while DuckDB compares every pair.
	hasPartner = "EXISTS (SELECT FROM many b WHERE (a.id::bigint * b.id) % 1000003 >= 0)"
	// crawl is slow for each row on the source, and the accelerator calls it only once for each kind.
	crawl = `CREATE FUNCTION crawl(int) RETURNS int IMMUTABLE COST 100000 LANGUAGE plpgsql AS $$ BEGIN
		PERFORM pg_sleep(0.01); RETURN $1; END $$`
	overtaken = "source: no_gain: the source answered first"
)

func racing(t *testing.T, proxy *e2e.Proxy) e2e.Pair {
	t.Helper()
	pair := proxy.Pair(t)
	pair.Both(t, "SET accel.min_cost = 1; SET accel.head_start = '0%'; SET jit = off")
	return pair
}

// partners gives a query of a shape of its own, since one that has lost is not tried again at once.
func partners(name, value string) string {
	return fmt.Sprintf("SELECT kind, %s AS %s FROM many a WHERE %s GROUP BY 1 ORDER BY 1", value, name, hasPartner)
}

func TestTheSourceOvertakesASlowRun(t *testing.T) {
	proxy, _ := serve(t, manyRows)
	pair := racing(t, proxy)
	query := func(sql string) []pgproto3.FrontendMessage {
		return []pgproto3.FrontendMessage{&pgproto3.Query{String: sql}}
	}
	for _, begin := range []string{"", "BEGIN; INSERT INTO notes VALUES (pg_backend_pid())", "BEGIN ISOLATION LEVEL REPEATABLE READ"} {
		pair.Both(t, begin)
		named := func(name string) string { return partners(fmt.Sprint(name, len(begin)), "avg(id)") }
		for name, messages := range map[string][]pgproto3.FrontendMessage{
			"simple": query(named("simple")),
			"copy":   query("COPY (" + named("copy") + ") TO STDOUT"),
			"binary": {&pgproto3.Parse{Query: partners(fmt.Sprint("binary", len(begin)), "sum(id + $1)")},
				&pgproto3.Bind{Parameters: [][]byte{[]byte("3")}, ResultFormatCodes: []int16{0, 1}}, &pgproto3.Execute{}, &pgproto3.Sync{}},
			"in parts": {&pgproto3.Parse{Query: named("parts")}, &pgproto3.Bind{}, &pgproto3.Execute{MaxRows: 2}, &pgproto3.Execute{}, &pgproto3.Sync{}},
		} {
			alike(t, pair, messages...)
			require.Equal(t, pair.Source.PgConn().TxStatus(), pair.Proxy.PgConn().TxStatus(), name)
			require.Equal(t, overtaken, e2e.Route(t, pair.Proxy), "%s after %q", name, begin)
		}
		pair.Both(t, "COMMIT")
	}
	require.Equal(t, 2, pgtest.Value[int](t, pair.Source, "SELECT count(*) FROM notes"))
	require.Contains(t, pair.Same(t, partners("simple0", "avg(id)")), "no_gain")
}

func TestAShortTurnShowsThatThePlannerIsFarOut(t *testing.T) {
	proxy, _ := serve(t, manyRows)
	pair := proxy.Pair(t)
	pair.Both(t, "RESET accel.min_cost; SET jit = off")
	alike(t, pair, &pgproto3.Query{String: "SELECT count(*) FROM many a WHERE a.id % 5 = 0 AND " + hasPartner})
	require.Equal(t, overtaken, e2e.Route(t, pair.Proxy))
}

func TestACancelledRaceLeavesTheTransactionAlone(t *testing.T) {
	proxy, _ := serve(t, manyRows, crawl)
	conn := racing(t, proxy).Proxy
	cancels := func() int { return strings.Count(proxy.DB.Server.Log(), "canceling statement due to user request") }
	// The join keeps DuckDB busy before it asks.
	const pairs = "(SELECT DISTINCT a.id, a.kind FROM many a JOIN many b ON a.id / 20 = b.id / 20 WHERE a.id + b.id > 9) s"
	const report = "SELECT sum(crawl(kind)), now() = current_setting('my.began')::timestamptz AS same%d FROM " + pairs
	sum := pgtest.Value[string](t, proxy.DB.Connect(t), "SELECT sum(kind)::text FROM "+pairs)
	for i, begin := range []string{"BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ"} {
		before := cancels()
		run(t, conn, begin+"; SELECT set_config('my.began', now()::text, true)")
		require.Equal(t, []string{sum + "|t", "SELECT 1"}, run(t, conn, fmt.Sprintf(report, i)))
		require.Equal(t, "accelerator", e2e.Route(t, conn))
		require.Greater(t, cancels(), before)
		require.Equal(t, []string{"INSERT 0 1", "COMMIT"}, run(t, conn, fmt.Sprintf("INSERT INTO notes VALUES (%d); COMMIT", i)))
	}
	// In a pipeline, a later error must still undo everything.
	run(t, conn, "SET my.began = '2000-01-01'")
	messages := append(statement("INSERT INTO notes VALUES (7)"), statement(fmt.Sprintf(report, 2))...)
	messages = append(append(messages, statement("INSERT INTO notes VALUES (0)")...), &pgproto3.Sync{})
	before, replies := cancels(), exchange(t, conn.PgConn(), messages...)
	require.Equal(t, []string{"INSERT 0 1", sum + "|f", "SELECT 1"}, replies[:3])
	require.Contains(t, replies[3], "23505")
	require.Greater(t, cancels(), before)
	require.Equal(t, []string{"2", "SELECT 1"}, run(t, conn, "SELECT count(*) FROM notes"))
	require.EqualValues(t, 'I', conn.PgConn().TxStatus())
}

func TestARacedQueryCanBeCancelled(t *testing.T) {
	proxy, _ := serve(t, manyRows, crawl)
	pair := racing(t, proxy)
	pid := pgtest.Value[int](t, pair.Proxy, "SELECT pg_backend_pid()")
	for name, cancel := range map[string]func(){
		"client": func() { require.NoError(t, pair.Proxy.PgConn().CancelRequest(t.Context())) },
		"dba":    func() { run(t, pair.Source, fmt.Sprintf("SELECT pg_cancel_backend(%d)", pid)) },
	} {
		ended := make(chan error)
		go func() {
			_, err := pair.Proxy.PgConn().Exec(t.Context(), partners(name, "sum(crawl(kind))")).ReadAll()
			ended <- err
		}()
		proxy.Await(t, "the source runs the query", func() bool {
			return pgtest.Value[bool](t, pair.Source, "SELECT count(*) > 0 FROM pg_stat_activity WHERE pid = $1 AND query LIKE 'SELECT kind%' AND wait_event = 'PgSleep'", pid)
		})
		cancel()
		require.ErrorContains(t, <-ended, "57014", name)
		require.EqualValues(t, 'I', pair.Proxy.PgConn().TxStatus())
		require.Equal(t, []string{"1", "SELECT 1"}, run(t, pair.Proxy, "SELECT 1"))
	}
}

func TestTheSourceAnswersWhileTheCopyIsStuck(t *testing.T) {
	proxy, _ := serve(t, manyRows)
	pair := proxy.Pair(t)
	pair.Accelerated(t, "SELECT count(*) FROM many")
	// With default settings, and a cost that makes the proxy willing to wait.
	pair.Both(t, "RESET accel.min_cost; SET jit = off; SET cpu_tuple_cost = 2")
	node := freezeNode(t, proxy)
	defer func() { _ = syscall.Kill(node, syscall.SIGCONT) }()
	alike(t, pair, &pgproto3.Query{String: "SELECT sum(id) FROM many"})
	require.Equal(t, "source: data_not_current: the source answered before the copy had caught up", e2e.Route(t, pair.Proxy))

	// What a race cannot deliver, the source gives in its own way.
	for _, sql := range []string{
		"SELECT sum(id / (kind - 3)) FROM many",
		"SELECT id, repeat(min(kind)::text, 100) FROM many GROUP BY id ORDER BY id",
	} {
		alike(t, pair, &pgproto3.Query{String: sql})
		require.NotContains(t, e2e.Route(t, pair.Proxy), "answered")
	}
}
