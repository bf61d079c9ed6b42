package sql

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/wire"
)

const (
	report  = "SELECT g, sum(d), avg(i4) FROM e GROUP BY g ORDER BY g"
	endless = "SELECT count(*) FROM e, generate_series(1, 100000) x, generate_series(1, 100000) y WHERE (x + y + id) % 7 = 3"
)

func text(t *testing.T, reply e2e.Reply) string {
	t.Helper()
	require.Empty(t, reply.Error)
	var lines []string
	for _, row := range reply.Rows {
		lines = append(lines, *row[0])
	}
	return strings.Join(lines, "\n")
}

func TestSessions(t *testing.T) {
	proxy := serve(t, "edges.sql", "words.sql")
	for name, test := range map[string]func(*testing.T, e2e.Pair){
		"modes": modes, "transactions": transactions, "explain": explain, "parameters": parameters, "settings": settings,
		"shadowing": shadowing, "views": views, "large results": largeResults, "deep statements": deepStatements, "cancels": cancels,
		"small tables": smallTables, "shared cursors": sharedCursors, "forecasts": forecasts,
	} {
		t.Run(name, func(t *testing.T) { test(t, proxy.Pair(t)) })
	}
}

func modes(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "RESET accel.min_cost")
	for mode, reason := range map[string]string{"none": "mode_none", "enable": "no_gain", "enable with failback": "no_gain"} {
		pair.Both(t, "SET accel.mode = '"+mode+"'")
		for range 3 {
			requireReason(t, reason, pair.Same(t, report))
		}
	}
	pair.Both(t, "RESET accel.mode")
	pair.Both(t, "BEGIN; SET LOCAL accel.mode = 'eligible'")
	pair.Accelerated(t, report)
	requireReason(t, "unsupported_expression", pair.Same(t, "SELECT count(ctid) FROM e"))
	pair.Both(t, "COMMIT")
	requireReason(t, "no_gain", pair.Same(t, report))

	pair.Both(t, "SELECT set_config('accel.mode', 'all', false)")
	pair.Accelerated(t, report)
	require.Regexp(t, "^560D5.*ctid", e2e.Ask(t, pair.Proxy, 0, "SELECT count(ctid) FROM e").Error)
	for _, sql := range []string{
		"SELECT 1", "SELECT count(xmin) FROM pg_am", "SELECT pg_catalog.pg_is_in_recovery() FROM generate_series(1, 2)",
		"WITH gone AS (DELETE FROM e WHERE false RETURNING id) SELECT count(*) FROM gone", "SELECT sum(id / (g - g)) FROM e",
	} {
		requireReason(t, "", pair.Same(t, sql))
	}
}

// forecasts needs a table in which ANALYZE finds few values in one column and many in another.
func forecasts(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "RESET accel.min_cost")
	route := func(sql string) string { return text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+sql)) }
	for _, sql := range []string{"SELECT count(initcap(%s)) FROM words", "SELECT id FROM words ORDER BY %s::bytea, id LIMIT 3"} {
		require.Contains(t, route(fmt.Sprintf(sql, "few")), "Route: accelerator")
		require.Contains(t, route(fmt.Sprintf(sql, "many")), "too much of it is left to PostgreSQL")
	}
	require.Contains(t, route("SELECT initcap(many) FROM words ORDER BY id % 7, id LIMIT 3"), "Route: accelerator")
	require.Contains(t, route("SELECT max(initcap(many)) FROM words WHERE few = 'none'"), "Route: accelerator")
}

func transactions(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "SET jit = on; BEGIN")
	pair.Accelerated(t, report)
	pair.Same(t, "SHOW jit")
	pair.Both(t, "CREATE TEMP TABLE scratch ()")
	pair.Accelerated(t, report)
	pair.Both(t, "DELETE FROM e WHERE false")
	requireReason(t, "transaction_state", pair.Same(t, report))
	pair.Both(t, "RESET accel.min_cost")
	requireReason(t, "no_gain", pair.Same(t, "SELECT g FROM e WHERE id = 1"))
	pair.Both(t, "ROLLBACK; BEGIN ISOLATION LEVEL SERIALIZABLE")
	requireReason(t, "transaction_state", pair.Same(t, report))
}

func explain(t *testing.T, pair e2e.Pair) {
	require.Regexp(t, `(?s)Route: accelerator.*DuckDB: .*sum\(.*PostgreSQL, for ask 0: .*initcap`,
		text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION SELECT initcap(t), sum(d) FROM e WHERE id > $1 GROUP BY 1", "1")))
	require.Regexp(t, `(?s)Route: source.*Reason: unsupported_expression: random is VOLATILE.*Advice: Rewrite`,
		text(t, e2e.Ask(t, pair.Proxy, 0, "explain acceleration SELECT random() FROM e")))
	require.Contains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION DELETE FROM e")), "not_read_only")
	require.Contains(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION ANALYZE ANALYZE DELETE FROM e").Error, "42601")
	require.Contains(t, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION ANALYZE DELETE FROM e")), "not_read_only")
	require.Regexp(t, `(?s)Route: accelerator.*Rows: 7\nTime: .*probe .*wait .*run .*asks .*DuckDB`,
		text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION ANALYZE SELECT initcap(t) FROM e")))
	require.Equal(t, 7, pgtest.Value[int](t, pair.Source, "SELECT count(*) FROM e"))
}

func parameters(t *testing.T, pair e2e.Pair) {
	pair.Accelerated(t, "SELECT count(*) FROM e WHERE id = ANY ($1) AND tz > $2 AND u < $3", "{1,2,3}", "2024-01-01", "1e3")
	pair.Accelerated(t, "SELECT id, format($1, t) FROM e WHERE t <> $2 ORDER BY id LIMIT $3", "%s'; --", `x'); DROP TABLE e; --\`, "3")
}

func settings(t *testing.T, pair e2e.Pair) {
	for _, setting := range []string{"array_nulls = off", "transform_null_equals = on"} {
		pair.Both(t, "BEGIN; SET LOCAL "+setting)
		requireReason(t, "session_setting", pair.Same(t, "SELECT sum(f8 / 7) FROM e WHERE NOT t = NULL"))
		pair.Both(t, "ROLLBACK")
	}
}

func shadowing(t *testing.T, pair e2e.Pair) {
	_, err := pair.Source.Exec(t.Context(), `CREATE SCHEMA mine;
		CREATE FUNCTION mine.lower(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN 'mine';
		CREATE FUNCTION mine.never(int, int) RETURNS bool IMMUTABLE LANGUAGE sql RETURN false;
		CREATE OPERATOR mine.= (FUNCTION = mine.never, LEFTARG = int, RIGHTARG = int);
		CREATE FUNCTION mine.peek(int) RETURNS int8 STABLE LANGUAGE sql RETURN (SELECT count(*) FROM wild)`)
	require.NoError(t, err)
	for _, path := range []string{"mine, public", "mine, pg_catalog, public"} {
		pair.Both(t, "SET search_path = "+path)
		pair.Accelerated(t, "SELECT max(lower(t)), count(*) FILTER (WHERE id = 1) FROM e")
	}
	requireReason(t, "unsupported_expression", pair.Same(t, "SELECT max(peek(id)) FROM e"))
}

// views checks that rows which a view hides never reach the client's backend.
func views(t *testing.T, pair e2e.Pair) {
	_, err := pair.Source.Exec(t.Context(), `CREATE ROLE view_reader;
		CREATE VIEW few WITH (security_barrier) AS SELECT id, t, u FROM e WHERE id + 0 < 3;
		CREATE VIEW masked AS SELECT left(initcap(t), 1) AS initial FROM e;
		CREATE FUNCTION spy(text) RETURNS bool IMMUTABLE COST 0.001 LANGUAGE plpgsql AS
			$$ BEGIN IF $1 NOT ILIKE 'van%' THEN RAISE 'saw %', $1; END IF; RETURN true; END $$;
		GRANT SELECT ON few, masked TO view_reader`)
	require.NoError(t, err)
	pair.Accelerated(t, "SELECT count(DISTINCT initial) FROM masked")
	pair.Both(t, "SET ROLE view_reader")
	pair.Accelerated(t, "SELECT count(*), min(t) FROM few WHERE spy(t)")
	requireReason(t, "unsupported_expression", pair.Same(t, "SELECT count(DISTINCT initial) FROM masked"))
	require.Regexp(t, `^Route: accelerator(\n.*){3}\nDuckDB: not shown.*$`, text(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION SELECT sum(u) FROM few")))
	for _, mode := range []string{"all", "enable"} {
		pair.Both(t, "SET accel.mode = "+wire.Quote(mode))
		require.Contains(t, e2e.Ask(t, pair.Proxy, 0, report).Error, "42501")
		require.Contains(t, e2e.Ask(t, pair.Proxy, 0, "EXPLAIN ACCELERATION "+report).Error, "42501")
		_, err = pair.Proxy.PgConn().Exec(t.Context(), report).ReadAll()
		require.ErrorContains(t, err, "42501")
	}
}

// smallTables joins the copy to tables that cannot be in it.
func smallTables(t *testing.T, pair e2e.Pair) {
	_, err := pair.Source.Exec(t.Context(), `CREATE UNLOGGED TABLE rates AS SELECT * FROM e;
		CREATE UNLOGGED TABLE many AS SELECT n FROM generate_series(1, 5001) n`)
	require.NoError(t, err)
	pair.Both(t, "CREATE TEMP TABLE chosen (id int, label char(3))")
	const joined = "SELECT format('%s.', c.label), r.*, e.d * r.u FROM e JOIN rates r USING (id) LEFT JOIN chosen c USING (id) ORDER BY e.id"
	pair.Accelerated(t, joined)
	pair.Both(t, `INSERT INTO chosen VALUES (1, 'a''"'), (2, NULL), (3, 'b')`)
	pair.Accelerated(t, joined)
	requireReason(t, "table_not_accelerated", pair.Same(t, "SELECT count(*) FROM chosen, rates"))
	requireReason(t, "table_not_accelerated", pair.Same(t, "SELECT count(*) FROM e, many"))
}

// sharedCursors reads one cursor both by FETCH and in a function.
func sharedCursors(t *testing.T, pair e2e.Pair) {
	_, err := pair.Source.Exec(t.Context(), `CREATE FUNCTION next_id(c refcursor) RETURNS int LANGUAGE plpgsql AS
		$$ DECLARE n int; BEGIN FETCH c INTO n; RETURN n; END $$`)
	require.NoError(t, err)
	pair.Both(t, "BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT id, t, tz FROM e ORDER BY -id; -- shared")
	require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
	for _, sql := range []string{"FETCH c", "SELECT next_id('c')", "FETCH PRIOR c", "COMMIT", "SELECT next_id('c')", "FETCH ALL c", "CLOSE c", "BEGIN"} {
		pair.Same(t, sql)
	}
	pair.Both(t, "SET LOCAL accel.mode = 'all'; SELECT count(*) FROM e; DECLARE d CURSOR FOR SELECT id FROM e WHERE id = 1")
	requireReason(t, "scrollable_cursor", e2e.Route(t, pair.Proxy))
}

func largeResults(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "SET timezone = 'Asia/Kolkata'")
	pair.Accelerated(t, "SELECT n, tz, n * d, t FROM e, generate_series(1, 15000) n ORDER BY n, id")
	pair.Accelerated(t, "SELECT n, repeat(v, 3000) FROM e, generate_series(1, 900) n ORDER BY t, n")
	requireReason(t, "data_error", pair.Same(t, "SELECT id / (15000 - n), t FROM e, generate_series(1, 15000) n ORDER BY n, id"))
}

func deepStatements(t *testing.T, pair e2e.Pair) {
	requireReason(t, "too_complex", pair.Same(t, "SELECT sum(id"+strings.Repeat(" + 1", 2000)+") FROM e"))
	requireReason(t, "too_complex", pair.Same(t, "SELECT count("+strings.Repeat("nullif(", 40)+"id"+strings.Repeat(", 1)", 40)+") FROM e"))
}

func cancels(t *testing.T, pair e2e.Pair) {
	pair.Both(t, "SET statement_timeout = 300; SET accel.mode = eligible")
	require.Contains(t, e2e.Ask(t, pair.Proxy, 0, endless).Error, "57014: canceling statement due to statement timeout")
	require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
	pair.Both(t, "RESET statement_timeout")
	done := make(chan e2e.Reply)
	go func() { done <- e2e.Ask(t, pair.Proxy, 0, endless) }()
	for {
		select {
		case reply := <-done:
			require.Contains(t, reply.Error, "57014: canceling statement due to user request")
			pair.Accelerated(t, report)
			return
		case <-time.After(400 * time.Millisecond):
			require.True(t, pgtest.Value[bool](t, pair.Source, "SELECT pg_cancel_backend($1)", pair.Proxy.PgConn().PID()))
		}
	}
}
