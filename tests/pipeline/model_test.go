package pipeline

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const kinds = `CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
	CREATE TABLE kinds (id positive PRIMARY KEY, n numeric(7, 2), u numeric, c char(3), v varchar(5) COLLATE "C", f real, at timestamptz(2),
		d date, i interval, j jsonb, a text[], m mood, b bytea, k uuid, p amount, bits bit(2));
	INSERT INTO kinds VALUES (1, 1.5, 1.500, 'a', 'é"\', 0.1, '2024-03-10 07:00+00', '0044-03-15 BC', '-1 mon 2 days', '{"a": [1.0]}', '{"x,y",NULL}',
		'sad', '\x00ff', gen_random_uuid(), 2.25, '10');
	INSERT INTO kinds (id) VALUES (2);
	CREATE TABLE big AS SELECT i AS id, i % 3 AS g FROM generate_series(1, 200000) i; ALTER TABLE big ADD PRIMARY KEY (id); ANALYZE big;
	CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''row %'', NEW.v; RETURN NEW; END'`

// target is each side's own.
const target = `CREATE TEMP TABLE sums (n serial, v int UNIQUE, total numeric(6, 1) CHECK (total < 900), day date DEFAULT '2020-02-02',
		late int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	CREATE TRIGGER shout BEFORE INSERT ON sums FOR EACH ROW EXECUTE FUNCTION shout()`

const describeMade = `SELECT attname, format_type(atttypid, atttypmod), attcollation FROM pg_attribute
	WHERE attrelid = to_regclass('made') AND attnum > 0 ORDER BY attnum`

func TestModelBuilds(t *testing.T) {
	proxy, _ := serve(t, kinds)
	pair := proxy.Pair(t)
	pair.Both(t, target+"; SET TimeZone = 'America/New_York'; SET IntervalStyle = sql_standard")
	query := func(sql string) { t.Helper(); alike(t, pair, &pgproto3.Query{String: sql}) }
	extended := func(sql string) { t.Helper(); alike(t, pair, append(statement(sql), &pgproto3.Sync{})...) }
	inBlock := func(sql string) {
		t.Helper()
		query("BEGIN")
		query(sql)
		query("COMMIT")
	}
	for _, c := range []struct{ sql, route string }{
		{"CREATE TEMP TABLE made AS SELECT * FROM kinds", "accelerator"},
		{"/* model */ create temporary table made (x, y) as (with s as (select v, avg(id) from t group by 1) select * from s);", "accelerator"},
		{`SELECT max(s) COLLATE "C" AS "a b", 'x' AS x, NULL AS y, 1.10 AS z INTO TEMP made FROM t UNION SELECT 'q', 'r', 's', 2`, "accelerator"},
		{"CREATE TEMP TABLE made AS SELECT v FROM t WHERE id < 0", "accelerator"},
		{"CREATE TEMP TABLE made AS SELECT v AS a, id AS a FROM t", "accelerator"},
		{"CREATE TEMP TABLE IF NOT EXISTS sums AS SELECT v FROM t", "accelerator"},
		{"CREATE TEMP TABLE made AS SELECT kinds.id FROM t LEFT JOIN kinds USING (id)", "data_error"},
		{"CREATE TEMP TABLE made AS SELECT 1 / (v - 3) FROM t", "data_error"},
		{"CREATE TEMP TABLE made AS SELECT v FROM t WITH NO DATA", "not_read_only"},
		{"INSERT INTO sums (v, total) SELECT v, avg(id) FROM t GROUP BY 1 ORDER BY 1 DESC RETURNING *", "accelerator"},
		{"INSERT INTO sums (v, day, total) SELECT DISTINCT v, date '2021-03-04', 3 FROM t ORDER BY 1", "accelerator"},
		{"INSERT INTO sums (v, day, total) SELECT id, '2021-03-04', NULL FROM t WHERE id < 4 ORDER BY 1", "accelerator"},
		{"WITH s AS (SELECT v FROM t) INSERT INTO sums (v) SELECT * FROM s ORDER BY 1 ON CONFLICT DO NOTHING", "accelerator"},
		{"INSERT INTO sums (v) SELECT v FROM t ORDER BY 1", "accelerator"},
		{"INSERT INTO sums (v, total) SELECT 1, sum(id) FROM t", "accelerator"},
		{"INSERT INTO sums (v, late) SELECT id, 1 FROM t WHERE id < 3 ORDER BY 1", "accelerator"},
		{"INSERT INTO sums (v) SELECT max(v) FROM t RETURNING (SELECT count(*) FROM t)", "not_read_only"},
	} {
		for _, send := range []func(string){query, extended, inBlock} {
			send(c.sql)
			require.Contains(t, e2e.Route(t, pair.Proxy), c.route, c.sql)
			require.Equal(t, byte('I'), pair.Proxy.PgConn().TxStatus())
			for _, sql := range []string{describeMade, "SELECT m::text FROM made m ORDER BY 1", "SELECT * FROM sums ORDER BY n", "DROP TABLE IF EXISTS made; TRUNCATE sums"} {
				query(sql)
			}
		}
	}
	require.Positive(t, pgtest.Value[int](t, pair.Proxy, "SELECT count(*) FROM accel.queries WHERE query LIKE 'INSERT INTO sums%'"))

	t.Run("a message of several statements fails whole", func(t *testing.T) {
		query("INSERT INTO sums (v) SELECT max(v) FROM t; INSERT INTO sums (v) SELECT 9 FROM t LIMIT 1")
		require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
		query("SELECT count(*) FROM sums")
	})
	t.Run("an open pipeline stays whole", func(t *testing.T) {
		for _, conn := range []*pgx.Conn{pair.Source, pair.Proxy} {
			require.Equal(t, []string{"row 9", "INSERT 0 1"}, flush(t, conn.PgConn(), statement("INSERT INTO sums (v) SELECT max(v) FROM t")...))
			exchange(t, conn.PgConn(), append(statement("SELECT 1 / 0"), &pgproto3.Sync{})...)
		}
		query("SELECT count(*) FROM sums")
	})
	t.Run("a prepared INSERT keeps its target", func(t *testing.T) {
		query("SET search_path = early, public")
		query("PREPARE fill (int) AS INSERT INTO notes SELECT max(v) + $1 FROM t")
		require.Equal(t, []string{"INSERT 0 1"}, run(t, pair.Proxy, "EXECUTE fill (1)"))
		require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
		proxy.DB.Exec(t, "CREATE TABLE early.notes (id int)")
		require.Equal(t, []string{"INSERT 0 1"}, run(t, pair.Proxy, "EXECUTE fill (2)"))
		require.Equal(t, 2, pgtest.Value[int](t, pair.Source, "SELECT count(*) FROM public.notes"))
	})
	t.Run("a result as large as its input stays on the source", func(t *testing.T) {
		pair.Both(t, "RESET accel.min_cost")
		query("CREATE TEMP TABLE made AS SELECT * FROM big WHERE g + id > 0")
		require.Contains(t, e2e.Route(t, pair.Proxy), "sending its rows")
		require.Contains(t, strings.Join(run(t, pair.Proxy, "EXPLAIN ACCELERATION INSERT INTO sums (v, late) SELECT g, count(*) FROM big GROUP BY 1"), "\n"),
			"PostgreSQL stores the result")
	})
}
