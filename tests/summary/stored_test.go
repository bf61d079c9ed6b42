package summary

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// explained lists what follows a prefix in the lines of EXPLAIN ACCELERATION.
func (r *rig) explained(prefix, sql string, params ...any) (found []string) {
	r.Helper()
	rows, _ := r.pair.Proxy.Query(r.Context(), "EXPLAIN ACCELERATION "+sql, append([]any{pgx.QueryExecModeSimpleProtocol}, params...)...)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r, err, sql)
	for _, line := range lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

func (r *rig) storedIn(sql string) string {
	return strings.Join(slices.Sorted(slices.Values(r.explained("Stored expression: ", sql))), "; ")
}

// recur asks often enough for a query's expressions to be stored.
func (r *rig) recur(sql string, params ...string) {
	for range 5 {
		e2e.Ask(r, r.pair.Proxy, 0, sql, params...)
	}
}

// comesToStore waits until a query reads these stored expressions, and then requires PostgreSQL's answer.
func (r *rig) comesToStore(expressions, sql string) {
	r.Helper()
	r.proxy.Await(r, "a query reads "+expressions+": "+sql, func() bool {
		if r.storedIn(sql) == expressions {
			return true
		}
		e2e.Ask(r, r.pair.Proxy, 0, sql)
		time.Sleep(50 * time.Millisecond)
		return false
	})
	r.pair.Accelerated(r, sql)
}

// settle waits until the nodes have decided on all that has been asked so far.
func (r *rig) settle() {
	r.Helper()
	marker := fmt.Sprintf("SELECT count(*) FROM marks WHERE md5(id::text || '%d') = ''", pgtest.Value[int64](r, r.pair.Source, "SELECT txid_current()"))
	r.comesToStore("md5(id::text || ?)", marker)
	r.proxy.WaitFor(r, "SELECT bool_and(state <> 'building') FROM accel.stored_expressions")
}

func serveEvents(t *testing.T, db *pgtest.DB, setup ...string) *rig {
	db.Exec(t, append([]string{file(t, "events.sql")}, setup...)...)
	r := &rig{TB: t, proxy: e2e.Serve(t, db, "--no-automatic-mqts")}
	r.pair = r.proxy.Pair(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(pgtest.Value[string](t, r.pair.Proxy, "SELECT concat(string_agg(e::text, chr(10))) FROM accel.stored_expressions e"))
		}
	})
	return r
}

func TestStoredExpressions(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t))
	r.pair.Both(t, "SET TimeZone = 'America/New_York'")
	list := queries(t, "stored.sql")
	for _, q := range list {
		r.recur(q.SQL)
	}
	for _, q := range list {
		r.comesToStore(q.Note, q.SQL)
	}
	r.write(`UPDATE events SET doc = doc || '{"city": "Oslo", "tags": ["late"], "n": -0.50}', at = at + interval '100 days' WHERE id % 997 = 0;
		DELETE FROM events WHERE id % 1009 = 0; INSERT INTO events (id) VALUES (0); UPDATE parts SET id = -id WHERE id % 991 = 0`)
	for _, q := range list {
		r.pair.Accelerated(t, q.SQL)
		require.Equal(t, q.Note, r.storedIn(q.SQL))
	}

	t.Log("a parameter counts by its value")
	const byKey = "SELECT doc ->> $1::text, count(*) FROM events WHERE id < 5000 GROUP BY 1 ORDER BY 1"
	require.Equal(t, []string{"doc ->> ?"}, r.explained("Stored expression: ", byKey, "city"))
	r.pair.Accelerated(t, byKey, "city")
	r.pair.Accelerated(t, byKey, "n")

	t.Log("another time zone")
	r.pair.Both(t, "SET TimeZone = 'Asia/Kolkata'")
	for _, q := range list {
		if strings.HasPrefix(q.Name, "zone") {
			require.Empty(t, r.storedIn(q.SQL))
			r.pair.Accelerated(t, q.SQL)
		}
	}
}

func TestPartIsStoredOnlyForManyWholes(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t))
	tagged := func(tag string) string { return `SELECT count(*) FROM events WHERE doc -> 'tags' @> '["` + tag + `"]'` }
	r.settle()
	for range 2 {
		e2e.Ask(t, r.pair.Proxy, 0, tagged("late"))
		e2e.Ask(t, r.pair.Proxy, 0, tagged("early"))
	}
	r.settle()
	require.Empty(t, r.storedIn(tagged("other")))
	e2e.Ask(t, r.pair.Proxy, 0, tagged("third"))
	r.settle()
	require.Equal(t, "doc -> ?", r.storedIn(tagged("other")))
	r.pair.Accelerated(t, tagged("other"))
}

func TestStoredExpressionFollowsItsTable(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t))
	const byCity, stored = "SELECT doc ->> 'city', count(*) FROM events GROUP BY 1 ORDER BY 1", "doc ->> ?"
	r.comesToStore(stored, byCity)
	r.write(`UPDATE events SET doc = '{"city": "Oslo"}' WHERE id <= 7`)
	r.proxy.Await(t, "the new rows are filled", func() bool {
		e2e.Ask(t, r.pair.Proxy, 0, byCity)
		return pgtest.Value[int](t, r.pair.Proxy, "SELECT computed FROM accel.stored_expressions") == 110_007
	})
	for _, change := range []string{
		"CALL accel.groom_tables('public.events')",
		"ALTER TABLE events ADD extra int, DROP note",
		"ALTER TABLE events RENAME doc TO old; ALTER TABLE events ADD doc jsonb",
		"ALTER TABLE events ALTER doc TYPE jsonb USING jsonb_build_object('city', kind)",
		"",
	} {
		if change == "" {
			r.restart()
		} else {
			_, err := r.pair.Proxy.Exec(t.Context(), change)
			require.NoError(t, err)
		}
		r.write(`UPDATE events SET doc = jsonb_build_object('city', txid_current()) WHERE id % 5000 = 0`)
		r.pair.Same(t, byCity)
		r.comesToStore(stored, byCity)
	}
}

func TestStoredExpressionsThatFail(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_statement": "all", "log_parameter_max_length_on_error": "-1"}})
	r := serveEvents(t, db, `UPDATE events SET note = 'secret ' || id WHERE id IN (50000, 50001, 100000);
		UPDATE events SET note = '2000000000' WHERE id IN (40000, 40002); UPDATE events SET doc = '{"on": "now"}' WHERE id = 5`)
	failing := [][2]string{
		{"note::int4", "SELECT sum(note::int) FROM events WHERE id < %d"},
		{"doubled(note)", "SELECT sum(doubled(note)) FROM events WHERE id < %d"},
		{"(doc ->> ?)::timestamptz", "SELECT count(*) FROM events WHERE (doc ->> 'on')::timestamptz >= now() AND id < %d"},
	}
	for _, f := range failing {
		r.comesToStore(f[0], fmt.Sprintf(f[1], 1000))
	}
	require.Equal(t, "1 2 3", pgtest.Value[string](t, r.pair.Proxy,
		"SELECT string_agg(failed::text, ' ' ORDER BY failed) FROM accel.stored_expressions WHERE failed > 0"))
	require.NotContains(t, db.Server.Log(), "secret 5000")
	for _, f := range failing {
		r.pair.Same(t, fmt.Sprintf(f[1], 50001))
	}

	t.Log("one that mostly fails, or is long, gives way to its parts")
	r.comesToStore("doc ->> ?", "SELECT sum((doc ->> 'odd')::int) FROM events WHERE id % 50 > 0 AND id < 40")
	r.recur("SELECT max(length(repeat(note, 100))) FROM events WHERE id < 100")
	r.proxy.WaitFor(t, `SELECT count(*) FILTER (WHERE reason LIKE '%error for too many%') = 1 AND count(*) FILTER (WHERE reason LIKE '%too long%') = 1
		FROM accel.stored_expressions`)
}

func TestStoredFunctions(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t), `CREATE TABLE rates (rate int PRIMARY KEY); INSERT INTO rates VALUES (2);
		CREATE FUNCTION rated(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN (SELECT k * rate FROM rates); END LOOP; END';
		CREATE FUNCTION guarded(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
			'BEGIN LOOP RETURN k * (SELECT rate FROM rates); END LOOP; EXCEPTION WHEN OTHERS THEN RETURN 0; END';
		CREATE FUNCTION who(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN current_user; END LOOP; END';
		CREATE FUNCTION tenant(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$BEGIN LOOP RETURN current_setting('work_mem'); END LOOP; END$$;
		CREATE FUNCTION outer_one(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN band(k); END LOOP; END';
		CREATE FUNCTION short(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN initcap(k); END LOOP; END';
		CREATE FUNCTION initcap(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN k; END LOOP; END';
		CREATE SEQUENCE tickets; CREATE DOMAIN small AS int; CREATE TYPE mood AS ENUM ('calm');
		CREATE FUNCTION ticket(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
			'BEGIN LOOP RETURN k * (SELECT last_value FROM tickets); END LOOP; EXCEPTION WHEN OTHERS THEN RETURN 0; END';
		CREATE FUNCTION cbrt(k int, m mood DEFAULT NULL) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT 1';
		CREATE FUNCTION defaulted(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN cbrt(k); END LOOP; END';
		CREATE FUNCTION ascii(k small) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 1';
		CREATE FUNCTION domained(k int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
			'BEGIN LOOP RETURN ascii(k); END LOOP; EXCEPTION WHEN OTHERS THEN RETURN 0; END';
		CREATE FUNCTION searched(k int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$BEGIN LOOP RETURN 'cats ' || k @@ 'cat'::text; END LOOP; END$$;
		CREATE FUNCTION dated(k int) RETURNS date IMMUTABLE LANGUAGE plpgsql AS $$BEGIN LOOP RETURN ('to' || 'day')::date + k; END LOOP; END$$`)
	const grouped = "SELECT %s(kind), count(*) FROM events GROUP BY 1 ORDER BY 1"
	impure := []string{"rated", "guarded", "who", "tenant", "outer_one", "short", "ticket", "defaulted", "domained", "searched", "dated"}
	for _, name := range impure {
		r.recur(fmt.Sprintf(grouped, name))
	}
	r.comesToStore("band(kind)", fmt.Sprintf(grouped, "band"))
	r.comesToStore("initcap(kind)", fmt.Sprintf(grouped, "initcap"))
	r.settle()
	require.Equal(t, "band(kind) initcap(kind)", pgtest.Value[string](t, r.pair.Proxy,
		"SELECT string_agg(expression, ' ' ORDER BY expression) FROM accel.stored_expressions WHERE table_name = 'public.events'"))

	r.write("UPDATE rates SET rate = 3; CREATE OR REPLACE FUNCTION band(k int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN LOOP RETURN chr(65 + k % 2); END LOOP; END'")
	for _, name := range append(impure, "band") {
		r.pair.Accelerated(t, fmt.Sprintf(grouped, name))
	}
	r.comesToStore("band(kind)", fmt.Sprintf(grouped, "band"))
	require.Zero(t, pgtest.Value[int](t, r.pair.Source, "SELECT count(*) FROM pg_proc WHERE proname = 'f1'"))
}

// The word "now" appears only within what PostgreSQL computes, where the node cannot see it.
func TestStoredExpressionNeverReadsTheClock(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t), "UPDATE events SET note = 'nxow' WHERE id = 1; UPDATE events SET note = '2x020-01-01' WHERE id > 1")
	const current = "SELECT count(*) FROM events WHERE overlay(note PLACING '' FROM 2 FOR 1)::timestamptz >= now()"
	r.recur(current)
	r.settle()
	r.pair.Accelerated(t, current)
}

func TestStoredExpressionsOnHiddenRows(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t), `CREATE ROLE stored_reader; CREATE VIEW few WITH (security_barrier) AS SELECT * FROM events WHERE kind = 1;
		GRANT SELECT ON few, marks TO stored_reader`)
	r.pair.Both(t, "SET ROLE stored_reader")
	r.recur("SELECT band(kind), sum(note::int) FROM few GROUP BY 1")
	r.comesToStore("doc ->> ?", "SELECT doc ->> 'city', count(*) FROM few GROUP BY 1 ORDER BY 1")
	require.Zero(t, pgtest.Value[int](t, r.pair.Proxy, "SELECT count(*) FROM accel.stored_expressions"))
	r.pair.Both(t, "RESET ROLE")
	r.settle()
	require.Equal(t, "doc ->> 'city'", pgtest.Value[string](t, r.pair.Proxy,
		"SELECT string_agg(expression, ' ') FROM accel.stored_expressions WHERE table_name = 'public.events'"))
}

// TestStoredExpressionsUnderWrites compares each stored value with the same one computed afresh, in one snapshot, while
// rows change, columns come and go, and the table is groomed.
func TestStoredExpressionsUnderWrites(t *testing.T) {
	t.Parallel()
	r := serveEvents(t, pgtest.New(t))
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	r.repeat(ctx, &others, r.proxy.DB.URL, "UPDATE events SET note = (note::int + 1) % 500, kind = (kind + 1) % 7 WHERE id % 400 = txid_current() % 400",
		"SELECT pg_sleep(0.05)", "DELETE FROM events WHERE id = txid_current()", "SELECT pg_sleep(0.05)")
	for i, change := range []string{"SELECT", "CALL accel.groom_tables('public.events')", "ALTER TABLE events ADD extra int DEFAULT 1"} {
		// The limit hides the table from the second reading of each expression.
		differing := fmt.Sprintf(`SELECT count(*) FILTER (WHERE a <> md5(note || '%d') OR b <> band(kind)) FROM
			(SELECT note, kind, md5(note || '%[1]d') AS a, band(kind) AS b FROM events LIMIT 1000000) AS s`, i)
		r.recur(differing)
		_, err := r.pair.Proxy.Exec(t.Context(), change)
		require.NoError(t, err)
		rounds := 0
		r.proxy.Await(t, "the stored values are compared", func() bool {
			stored := r.storedIn(differing) == "band(kind); md5(note || ?)"
			require.Zero(t, pgtest.Value[int](t, r.pair.Proxy, differing))
			if stored && e2e.Route(t, r.pair.Proxy) == "accelerator" {
				rounds++
			}
			return rounds == 3
		})
	}
}
