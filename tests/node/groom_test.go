package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func call(tb testing.TB, p *e2e.Proxy, procedure string) error {
	conn := pgtest.Connect(tb, p.URL)
	defer conn.Close(context.Background())
	_, err := conn.Exec(tb.Context(), "CALL accel."+procedure)
	return err
}

func TestGroomingUnderWrites(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE keyed (id int PRIMARY KEY, x int, "Y" text);
		CREATE TABLE bag (x int, f float8); ALTER TABLE bag REPLICA IDENTITY FULL;
		INSERT INTO keyed SELECT i, hashint4(i), nullif(md5(i::text), md5('7')) FROM generate_series(1, 60000) i;
		INSERT INTO bag SELECT i % 50, nullif(i % 3, 0) FROM generate_series(1, 500) i`)
	p := e2e.Serve(t, db)
	require.ErrorContains(t, call(t, p, "set_organizing_keys('public.keyed', 'x, missing')"), "key 2")
	require.ErrorContains(t, call(t, p, "set_organizing_keys('public.keyed', 'x, x')"), "key 2")
	require.NoError(t, call(t, p, `set_organizing_keys('public.keyed', 'x, "Y"')`))
	require.NoError(t, call(t, p, "set_organizing_keys('public.bag', 'x')"))
	p.WaitFor(t, "SELECT array_agg(organizing_keys ORDER BY name) = '{x,\"x, Y\"}' AND min(ordered) = 1 FROM accel.tables")

	// This cursor's snapshot outlives the table that it reads.
	held := p.Pair(t).Proxy
	rows, err := held.Query(t.Context(), `SELECT concat("Y"`+strings.Repeat(`, "Y"`, 20)+") FROM keyed")
	require.NoError(t, err)
	require.True(t, rows.Next())

	random, writer, fresh := rand.New(rand.NewPCG(1, 1)), db.Connect(t), p.Pair(t).Proxy
	stop := repeat(t, func() error {
		_, err := writer.Exec(context.Background(), fmt.Sprintf(`UPDATE keyed SET x = x / 2 + 1 WHERE id = %[1]d; DELETE FROM keyed WHERE id = %[2]d;
			INSERT INTO keyed VALUES (%[3]d, 1, 'new') ON CONFLICT DO NOTHING; INSERT INTO bag VALUES (%[1]d, 1), (%[1]d, 1);
			DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag WHERE x = %[2]d); UPDATE bag SET f = NULL WHERE x = %[3]d`,
			random.IntN(40), random.IntN(40), random.IntN(40)))
		if err == nil { // A query has each change applied at once.
			_, err = fresh.Exec(context.Background(), "SELECT (SELECT count(*) FROM keyed), count(*) FROM bag")
		}
		return err
	})
	for range 6 {
		require.NoError(t, call(t, p, "groom_tables('public.*')"))
	}
	stop()
	count := 1
	for rows.Next() {
		count++
	}
	require.NoError(t, rows.Err())
	require.Equal(t, 60000, count)
	require.Equal(t, "accelerator", e2e.Route(t, held))

	for range 2 {
		pair := p.Pair(t)
		pair.Accelerated(t, "SELECT * FROM keyed ORDER BY id")
		pair.Accelerated(t, "SELECT * FROM bag ORDER BY 1, 2")
		require.NotContains(t, p.Log(), "cannot")
		p.Restart(t)
		p.WaitFor(t, "SELECT count(*) = 2 FROM accel.tables WHERE state = 'ready' AND organizing_keys IS NOT NULL")
	}
	require.NoError(t, call(t, p, "set_organizing_keys('public.*', 'none')"))
	p.WaitFor(t, "SELECT count(organizing_keys) = 0 FROM accel.tables")
}

func TestKeysArePickedFromFilters(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, "CREATE TABLE events AS SELECT i AS id, hashint4(i) AS x FROM generate_series(1, 1000000) i; ALTER TABLE events REPLICA IDENTITY FULL")
	p := e2e.Serve(t, db)
	pair := p.Pair(t)
	for range 100 {
		e2e.Ask(t, pair.Proxy, 0, "SELECT count(*) FROM (SELECT x AS y, id FROM events) e WHERE y BETWEEN 5 AND $1 AND id % 2 = 0", "100000")
	}
	p.WaitFor(t, "SELECT organizing_keys = 'x' AND ordered = 0 FROM accel.tables")
	require.NoError(t, call(t, p, "groom_tables('public.events')"))
	p.WaitFor(t, "SELECT ordered = 1 FROM accel.tables")
	pair.Accelerated(t, "SELECT sum(id) FROM events WHERE x < 0")
}

// TestLargeTableTakesChangesOnceSorted is large enough for an index, which each grooming leaves stale.
func TestLargeTableTakesChangesOnceSorted(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE events AS SELECT i AS id, hashint4(i) AS x, i % 7 AS kind, '' AS big FROM generate_series(1, 1000100) i;
		ALTER TABLE events ADD PRIMARY KEY (id), ALTER big SET STORAGE EXTERNAL;
		UPDATE events SET big = repeat(id::text, 3000) WHERE id <= 20`)
	p := e2e.Serve(t, db, "--no-automatic-mqts")
	require.NoError(t, call(t, p, "create_mqt('kinds', 'SELECT kind, sum(x) FROM events GROUP BY 1')"))
	random, writer := rand.New(rand.NewPCG(1, 1)), db.Connect(t)
	write := func() error {
		_, err := writer.Exec(context.Background(), fmt.Sprintf(`UPDATE events SET x = x / 2, kind = 8 WHERE id IN (%[1]d, %[2]d);
			DELETE FROM events WHERE id = %[2]d + 1; UPDATE events SET id = -id WHERE id = %[2]d + 2;
			INSERT INTO events VALUES (%[2]d + 1, 0, 9, '') ON CONFLICT DO NOTHING; SELECT pg_sleep(0.002)`, random.IntN(40), 50+4*random.IntN(250000)))
		return err
	}
	stop := repeat(t, write)
	require.NoError(t, call(t, p, "set_organizing_keys('public.events', 'x')"))
	for range 2 {
		require.NoError(t, call(t, p, "groom_tables('public.events')"))
	}
	stop()
	for range 2 {
		pair := p.Pair(t)
		for range 20 {
			require.NoError(t, write())
			pair.Accelerated(t, "SELECT * FROM events WHERE id BETWEEN 0 AND 40 ORDER BY id")
		}
		pair.Accelerated(t, "SELECT kind, count(*), sum(x) FROM events GROUP BY 1 ORDER BY 1")
		pair.Accelerated(t, "SELECT count(*), sum(id), sum(id::int8 * (x % 1000)) FROM events")
		require.NotContains(t, p.Log(), "cannot")
		p.Restart(t)
		p.WaitLoaded(t)
	}
}
