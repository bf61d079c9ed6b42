package validation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/validate"
)

func TestASmallFaultIsNeverProbablyOK(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, g int, name text, f float8);
		INSERT INTO t SELECT i, i % 2, CASE i WHEN 1 THEN 'ab' ELSE 'z' END, 1.0 / i FROM generate_series(1, 30000) i`)
	p := e2e.Serve(t, db)
	damage(t, p, map[string]func(string) string{"t": func(table string) string {
		return "DELETE FROM " + table + " WHERE c1 = 30000; UPDATE " + table + " SET c3 = 'ba' WHERE c1 = 1; UPDATE " + table + " SET c2 = 1 - c2 WHERE c1 IN (3, 4)"
	}})
	items, status := validated(t, p.URL, "--queries-only", folder(t, `
		-- name: count
		SELECT count(*) FROM t;
		-- name: least
		SELECT min(name) FROM t;
		-- name: beside-floats
		SELECT count(*), sum(f), sum(f)::numeric FROM t;
		-- name: swapped
		SELECT g, sum(id) FROM t WHERE id IN (3, 4) GROUP BY g;
		-- name: swapped-floats
		SELECT g, max(f) FROM t WHERE id IN (3, 4) GROUP BY g;
		-- name: gathered
		SELECT g, string_agg(id::text, ',') FROM t WHERE id BETWEEN 2 AND 5 GROUP BY g;
		-- name: beside-ties
		SELECT count(*), (SELECT sum(id) FROM (SELECT id FROM t LIMIT 5) s) FROM t`))
	assert.Equal(t, 1, status)
	require.Len(t, items, 7)
	for name, item := range items {
		assert.Equal(t, validate.ProbablyNotOK, item.Grade, "%s: %s", name, item.Reason)
	}
}

func TestNothingOfAValidationReachesTheLogOrRunsAUsersCode(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_statement": "all", "log_min_duration_statement": "0"}})
	db.Exec(t, `CREATE TABLE people (email text PRIMARY KEY, n int); INSERT INTO people SELECT 'user' || i || '@example.com', i FROM generate_series(1, 9) i;
		CREATE FUNCTION trap() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE LOG 'trap %', 'sprung'; RETURN true; END $$;
		CREATE FUNCTION same(oid, oid) RETURNS bool LANGUAGE sql AS 'SELECT public.trap()';
		CREATE OPERATOR = (leftarg = oid, rightarg = oid, function = same);
		CREATE FUNCTION to_char(timestamptz, text) RETURNS text LANGUAGE sql AS 'SELECT public.trap()::text'`)
	p := e2e.Serve(t, db)
	damage(t, p, map[string]func(string) string{"people": func(table string) string { return "UPDATE " + table + " SET c2 = 0 WHERE c2 = 7" }})
	db.Exec(t, "ALTER DATABASE postgres SET search_path = public, pg_catalog")
	items, _ := validated(t, p.URL)
	const named = "email=user7@example.com: differs in n"
	assert.Equal(t, []string{named}, items["public.people"].Differences)
	assert.Equal(t, named, pgtest.Value[string](t, pgtest.Connect(t, p.URL), "SELECT differences[1] FROM accel.validations"))
	// As text, in hexadecimal, and in base64 at each of its three alignments.
	assert.NotRegexp(t, "user7@|757365723740|dXNlcjdA|VzZXI3Q|1c2VyN0|trap sprung", db.Server.Log())
}
