package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const isolationTables = `
	CREATE TABLE a (id int PRIMARY KEY, v int, doc text);
	ALTER TABLE a ALTER doc SET STORAGE EXTERNAL;
	CREATE TABLE b (id text, k numeric(6, 1), v int, PRIMARY KEY (id, k));
	CREATE TABLE log (v int, f float8);
	ALTER TABLE log REPLICA IDENTITY FULL;
	CREATE TABLE uncopied (v int);
	INSERT INTO a SELECT i, i, CASE WHEN i < 20 THEN repeat('x', 9000 + i) END FROM generate_series(1, 200) i;
	INSERT INTO b SELECT id, id % 3, v FROM a;
	INSERT INTO log SELECT id % 10, nullif(id % 2, 0) FROM a;
	INSERT INTO uncopied VALUES (1)`

var isolationReports = []string{
	"SELECT count(*), sum(v::int8 * id), sum(length(doc)) FROM a",
	"SELECT count(*), sum(v * k) FROM b",
	"SELECT v, f, count(*) FROM log GROUP BY 1, 2 ORDER BY 1, 2",
	"SELECT sum(a.v + b.v + u.v) FROM a JOIN b ON b.id = a.id::text, uncopied u",
}

func execute(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	require.NoError(t, err, sql)
}

// beginBoth starts a transaction at the proxy, and one on the source that has the same snapshot.
func beginBoth(t *testing.T, pair e2e.Pair, mode string) {
	execute(t, pair.Proxy, "BEGIN ISOLATION LEVEL "+mode)
	execute(t, pair.Source, "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '"+
		pgtest.Value[string](t, pair.Proxy, "SELECT pg_export_snapshot()")+"'")
}

func TestIsolation(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(t, isolationTables)
	proxy := e2e.Serve(t, db)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *e2e.Proxy)
	}{{"later queries", laterQueries}, {"serializable", serializable}, {"foreign tables", foreignTables}, {"amid writes", amidWrites}, {"DDL", laterDDL}} {
		t.Run(test.name, func(t *testing.T) { test.run(t, proxy) })
	}
}

func laterQueries(t *testing.T, proxy *e2e.Proxy) {
	pair, fresh, open := proxy.Pair(t), proxy.Pair(t), proxy.DB.Connect(t)
	execute(t, open, "BEGIN; UPDATE b SET v = -1 WHERE id = '7'")
	execute(t, fresh.Source, "UPDATE a SET v = 0 WHERE id < 9; DELETE FROM b WHERE id = '9'; UPDATE log SET v = 77 WHERE ctid = '(0,1)'")
	beginBoth(t, pair, "REPEATABLE READ")
	pair.Accelerated(t, isolationReports[0])
	execute(t, open, "COMMIT")
	execute(t, fresh.Source, "UPDATE a SET v = v + 1; DELETE FROM b WHERE v > 150; DELETE FROM log WHERE v = 1; UPDATE uncopied SET v = 2")
	for _, report := range isolationReports {
		fresh.Accelerated(t, report)
		pair.Accelerated(t, report)
	}
	for range 20 { // Each pin follows the last at once.
		pair.Accelerated(t, isolationReports[1])
	}
	execute(t, pair.Proxy, "INSERT INTO log VALUES (1)")
	execute(t, pair.Source, "INSERT INTO log VALUES (1)")
	pair.Accelerated(t, isolationReports[1])
	requireReason(t, "transaction_state", pair.Same(t, isolationReports[2]))
	pair.Both(t, "ROLLBACK")

	// A cursor is left open with most of its rows unread.
	beginBoth(t, pair, "REPEATABLE READ")
	pair.Both(t, "DECLARE c CURSOR FOR SELECT x.id, y.id, z.id FROM a x, a y, a z")
	require.Len(t, e2e.Ask(t, pair.Proxy, 0, "FETCH 2 FROM c").Rows, 2)
	pair.Accelerated(t, isolationReports[0])
	pair.Both(t, "ROLLBACK")

	// The copy passes the snapshot before the first heavy query.
	time.Sleep(time.Second / 2)
	beginBoth(t, pair, "REPEATABLE READ")
	execute(t, fresh.Source, "UPDATE a SET v = v + 1")
	fresh.Accelerated(t, isolationReports[0])
	pair.Accelerated(t, isolationReports[0])
}

func serializable(t *testing.T, proxy *e2e.Proxy) {
	pair := proxy.Pair(t)
	beginBoth(t, pair, "SERIALIZABLE READ ONLY DEFERRABLE")
	pair.Accelerated(t, isolationReports[0])
	proxy.DB.Exec(t, "UPDATE b SET v = v + 1")
	pair.Accelerated(t, isolationReports[1])
	pair.Both(t, "COMMIT; BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY")
	requireReason(t, "transaction_state", pair.Same(t, isolationReports[0]))
	pair.Both(t, "COMMIT; BEGIN ISOLATION LEVEL SERIALIZABLE DEFERRABLE; SELECT FROM b; SET TRANSACTION READ ONLY")
	requireReason(t, "transaction_state", pair.Same(t, isolationReports[0]))
}

func foreignTables(t *testing.T, proxy *e2e.Proxy) {
	host, port, err := net.SplitHostPort(proxy.Address)
	require.NoError(t, err)
	far := pgtest.New(t).Connect(t)
	execute(t, far, fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
		CREATE SERVER shop FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname '%s', options '-c accel.min_cost=0');
		CREATE USER MAPPING FOR PUBLIC SERVER shop OPTIONS (user 'postgres', password '%s');
		IMPORT FOREIGN SCHEMA public FROM SERVER shop INTO public`, host, port, proxy.DB.Name, scratch.DefaultPassword))
	pair := proxy.Pair(t)
	accelerated := func() int { return pgtest.Value[int](t, pair.Proxy, "SELECT accelerated_queries FROM accel.status") }
	before, want := accelerated(), pgtest.Value[int](t, pair.Source, "SELECT sum(v) FROM b")
	execute(t, far, "BEGIN")
	require.Equal(t, pgtest.Value[int](t, pair.Source, "SELECT sum(v) FROM a"), pgtest.Value[int](t, far, "SELECT sum(v) FROM a"))
	execute(t, pair.Source, "UPDATE b SET v = v + 1")
	require.Equal(t, want, pgtest.Value[int](t, far, "SELECT sum(v) FROM b"))
	execute(t, far, "COMMIT")
	require.Equal(t, before+2, accelerated())
}

func amidWrites(t *testing.T, proxy *e2e.Proxy) {
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	for seed := range uint64(3) {
		writer, random := proxy.DB.Connect(t), rand.New(rand.NewPCG(seed, 0))
		others.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				// Each writer has rows of its own, so that none deadlocks.
				id, v := 3*random.IntN(60)+int(seed), random.IntN(1000)
				_, err := writer.Exec(t.Context(), fmt.Sprintf(`UPDATE a SET v = %[2]d WHERE id = %[1]d; DELETE FROM b WHERE id = '%[1]d';
					INSERT INTO b SELECT %[1]d, %[2]d %% 5, %[2]d WHERE %[2]d < 800; INSERT INTO log VALUES (%[1]d %% 9, 1);
					DELETE FROM log WHERE ctid = (SELECT min(ctid) FROM log WHERE v = %[3]d)`, id, v, 3*(v%3)+int(seed)))
				assert.NoError(t, err)
			}
		})
	}
	reader := proxy.Pair(t).Proxy
	others.Go(func() { // It has the copy applied all the time.
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_, err := reader.Exec(t.Context(), "SELECT (SELECT sum(v) FROM a), (SELECT sum(v) FROM b), (SELECT sum(v) FROM log)")
			assert.NoError(t, err)
		}
	})
	pair, routes := proxy.Pair(t), map[string]int{}
	rounds := setting("ACCELPROXY_TEST_SNAPSHOTS", 8)
	for range rounds {
		beginBoth(t, pair, "REPEATABLE READ READ ONLY")
		for _, report := range isolationReports {
			routes[pair.Same(t, report)]++
		}
		pair.Both(t, "COMMIT")
	}
	t.Log(routes)
	require.GreaterOrEqual(t, routes["accelerator"], rounds*len(isolationReports)*8/10, routes)
}

func laterDDL(t *testing.T, proxy *e2e.Proxy) {
	pair := proxy.Pair(t)
	beginBoth(t, pair, "REPEATABLE READ")
	pair.Accelerated(t, isolationReports[0])
	// An older snapshot finds both tables empty.
	proxy.DB.Exec(t, "TRUNCATE log; INSERT INTO log VALUES (1)", "ALTER TABLE b ALTER v TYPE int8")
	for _, report := range isolationReports[1:3] {
		require.NotEqual(t, "accelerator", pair.Same(t, report))
	}
	pair.Accelerated(t, isolationReports[0])
}
