package pipeline

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"accelproxy/eligibility/catalog"
	"accelproxy/eligibility/treecache"
	"accelproxy/internal/direct"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const schema = `CREATE SCHEMA early; CREATE SCHEMA other; CREATE ROLE %[1]s; GRANT USAGE, CREATE ON SCHEMA early, other, public TO %[1]s;
	CREATE TYPE mood AS ENUM ('sad', 'glad');
	CREATE TABLE t (id int PRIMARY KEY, v int, s text, m mood);
	INSERT INTO t SELECT i, i %% 10, (ARRAY['a', 'B', 'c'])[1 + i %% 3], (enum_range(NULL::mood))[1 + i %% 2] FROM generate_series(1, 100) i;
	CREATE TABLE other.t (LIKE t INCLUDING ALL); INSERT INTO other.t SELECT id, v + 1, s, m FROM t;
	CREATE TABLE salaries (LIKE t INCLUDING ALL); INSERT INTO salaries SELECT id, 777, s, m FROM t;
	CREATE TABLE notes (id int PRIMARY KEY);
	CREATE FUNCTION twice(int8) RETURNS int8 IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 * 2; END';
	CREATE DOMAIN amount AS numeric(9, 1);
	CREATE VIEW seen AS SELECT id, v FROM t WHERE id < 50;
	GRANT ALL ON t, other.t, seen, notes TO %[1]s`

// serve gives a proxy, and the name of a role that may not read salaries.
func serve(t *testing.T, more ...string) (_ *e2e.Proxy, role string) {
	db := pgtest.New(t)
	role = db.Name + "_app"
	db.Exec(t, append([]string{fmt.Sprintf(schema, role)}, more...)...)
	return e2e.Serve(t, db), role
}

func run(t *testing.T, conn *pgx.Conn, sql string) []string {
	t.Helper()
	return exchange(t, conn.PgConn(), &pgproto3.Query{String: sql})
}

// alike sends the same messages to both sides.
func alike(t *testing.T, pair e2e.Pair, messages ...pgproto3.FrontendMessage) {
	t.Helper()
	require.Equal(t, exchange(t, pair.Source.PgConn(), messages...), exchange(t, pair.Proxy.PgConn(), messages...))
}

func TestPreparedStatementsKeepTheirMeaning(t *testing.T) {
	proxy, role := serve(t)
	bind := []pgproto3.FrontendMessage{&pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{}, &pgproto3.Sync{}}
	for name, c := range map[string]struct{ sql, inSession, elsewhere string }{
		"a temporary view": {sql: "SELECT sum(v) FROM t", inSession: "CREATE TEMP VIEW t AS SELECT * FROM salaries"},
		"a view":           {sql: "SELECT sum(v) FROM t", elsewhere: "CREATE VIEW early.t AS SELECT * FROM other.t; GRANT ALL ON early.t TO PUBLIC"},
		"a renamed view": {sql: "SELECT sum(v) FROM t",
			elsewhere: "CREATE VIEW early.u AS SELECT * FROM other.t; GRANT ALL ON early.u TO PUBLIC; ALTER VIEW early.u RENAME TO t"},
		"a function":  {sql: "SELECT sum(twice(v)) FROM t", elsewhere: "CREATE FUNCTION early.twice(int8) RETURNS int8 IMMUTABLE LANGUAGE sql RETURN 1"},
		"an overload": {sql: "SELECT sum(public.twice(v)) FROM t", elsewhere: "CREATE FUNCTION public.twice(int) RETURNS int8 IMMUTABLE LANGUAGE sql RETURN 1"},
		"an overload of a built-in": {sql: "SELECT sum(sqrt(v)::int) FROM t",
			elsewhere: "CREATE FUNCTION early.sqrt(int) RETURNS float8 IMMUTABLE LANGUAGE sql RETURN 1"},
		"an operator": {sql: "SELECT count(*) FROM t WHERE v < 4.5", elsewhere: `CREATE FUNCTION early.yes(int, numeric) RETURNS bool IMMUTABLE
			LANGUAGE sql RETURN true; CREATE OPERATOR early.< (FUNCTION = early.yes, LEFTARG = int, RIGHTARG = numeric)`},
		"a type":    {sql: "SELECT sum((v / 3.0)::amount) FROM t", elsewhere: "CREATE DOMAIN early.amount AS numeric(9, 4)"},
		"a setting": {sql: "SELECT count(*) FROM t WHERE nullif(v, 1) = NULL", inSession: "RESET transform_null_equals"},
	} {
		t.Run(name, func(t *testing.T) {
			defer proxy.DB.Exec(t, "DROP SCHEMA early CASCADE; CREATE SCHEMA early; GRANT USAGE ON SCHEMA early TO PUBLIC; DROP FUNCTION IF EXISTS twice(int)")
			pair := proxy.Pair(t)
			pair.Both(t, "SET ROLE "+role+"; SET search_path = early, public; CREATE TEMP TABLE warm ()")
			if name == "a setting" {
				pair.Both(t, "SET transform_null_equals = on")
			}
			pair.Both(t, "PREPARE p AS "+c.sql)
			alike(t, pair, &pgproto3.Parse{Name: "s", Query: c.sql}, &pgproto3.Sync{})
			if alike(t, pair, bind...); name != "a setting" {
				require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
			}
			proxy.DB.Exec(t, c.elsewhere)
			pair.Both(t, c.inSession)
			alike(t, pair, bind...)
			require.Contains(t, e2e.Route(t, pair.Proxy), "source")
			alike(t, pair, &pgproto3.Query{String: "EXECUTE p"})
			pair.Same(t, c.sql)
		})
	}
	t.Run("an old rival", func(t *testing.T) {
		pair := proxy.Pair(t)
		pair.Both(t, "SET search_path = other, public")
		alike(t, pair, &pgproto3.Parse{Name: "s", Query: "SELECT sum(v) FROM t"}, &pgproto3.Sync{})
		alike(t, pair, bind...)
		require.Equal(t, "accelerator", e2e.Route(t, pair.Proxy))
	})
	t.Run("a portal", func(t *testing.T) {
		pair := proxy.Pair(t)
		pair.Both(t, "BEGIN")
		alike(t, pair, &pgproto3.Parse{Query: "SELECT sum(v) FROM t"}, &pgproto3.Bind{DestinationPortal: "p"}, &pgproto3.Sync{})
		alike(t, pair, append(statement("SET search_path = other"), &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{})...)
		require.Contains(t, e2e.Route(t, pair.Proxy), "since its portal was bound")
	})
}

// The proxy's own check stands even where PostgreSQL checked another object a moment before.
func TestPrivilegesAreCheckedOnWhatWasBound(t *testing.T) {
	db := pgtest.New(t)
	role := db.Name + "_app"
	db.Exec(t, fmt.Sprintf(schema, role), "GRANT SELECT (id) ON salaries TO "+role+
		"; CREATE VIEW lent AS SELECT v FROM salaries; CREATE VIEW unlent WITH (security_invoker) AS SELECT v FROM salaries; GRANT SELECT ON lent, unlent TO "+role)
	conn := db.Connect(t)
	require.Len(t, run(t, conn, "SET ROLE "+role+"; CREATE TEMP VIEW mine AS SELECT * FROM salaries"), 2)
	backend := direct.Backend(t.Context(), conn)
	trees := treecache.New()
	for from, allowed := range map[string]bool{
		"sum(v) FROM t": true, "count(*) FROM salaries": true, "sum(id) FROM salaries": true, "sum(v) FROM lent": true,
		"sum(v) FROM salaries": false, "count(*) FROM salaries WHERE v > 1": false, "sum(v) FROM mine": false, "sum(v) FROM unlent": false,
		"count(*) FROM t WHERE EXISTS (SELECT FROM mine WHERE mine.v = t.v)": false,
	} {
		bound, err := trees.Bind(backend, treecache.KeyOf(role, "SELECT "+from, nil, backend), nil)
		require.NoError(t, err, from)
		require.Equal(t, allowed, catalog.Authorize(backend, bound.Privileges) == nil, from)
	}
}

func TestKeptTreesFollowTheCatalog(t *testing.T) {
	proxy, role := serve(t)
	pair := proxy.Pair(t)
	queries := []string{
		"SELECT sum(v), count(*) FILTER (WHERE s < 'b') FROM t", "SELECT sum(twice(v)) + twice(4) FROM seen",
		"SELECT m, sum((v / 3.0)::amount) FROM t GROUP BY 1 ORDER BY 1", "SELECT count(*) FROM t WHERE current_user = session_user AND v < 4.5",
	}
	// Each change is undone by its partner.
	onSource := [][2]string{
		{"CREATE VIEW early.t AS SELECT * FROM other.t; GRANT SELECT ON early.t TO PUBLIC", "DROP VIEW early.t"},
		{"CREATE OR REPLACE VIEW seen AS SELECT id, v FROM public.t WHERE id < 9", "CREATE OR REPLACE VIEW seen AS SELECT id, v FROM public.t WHERE id < 50"},
		{"REVOKE ALL ON public.t FROM " + role, "GRANT ALL ON public.t TO " + role},
		{"REVOKE ALL ON FUNCTION twice(int8) FROM PUBLIC", "GRANT ALL ON FUNCTION twice(int8) TO PUBLIC"},
		{"CREATE FUNCTION twice(int) RETURNS int8 IMMUTABLE LANGUAGE sql RETURN 5", "DROP FUNCTION twice(int)"},
		{"CREATE DOMAIN early.amount AS numeric(9, 3)", "DROP DOMAIN early.amount"},
		{"CREATE VIEW other.seen AS TABLE public.t; GRANT SELECT ON other.seen TO PUBLIC", "DROP VIEW other.seen"},
		{"ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "ALTER TYPE mood RENAME VALUE 'blue' TO 'sad'"},
		{"ALTER TABLE other.t INHERIT public.t", "ALTER TABLE other.t NO INHERIT public.t"},
	}
	inSession := [][2]string{
		{"SET ROLE " + role, "RESET ROLE"}, {"SET search_path = early, other, public", "SET search_path = early, public"},
		{"CREATE TEMP VIEW seen AS SELECT id, v + 7 AS v FROM public.t; ALTER VIEW seen OWNER TO " + role, "DROP VIEW pg_temp.seen"},
	}
	pair.Both(t, inSession[1][1])
	random, applied := rand.New(rand.NewPCG(1, 2)), map[int]int{}
	for range 60 {
		at := random.IntN(len(onSource) + len(inSession))
		if at < len(onSource) {
			proxy.DB.Exec(t, onSource[at][applied[at]])
		} else {
			pair.Both(t, inSession[at-len(onSource)][applied[at]])
		}
		applied[at] ^= 1
		for _, sql := range queries {
			// The copy takes a moment to follow some changes.
			proxy.Await(t, fmt.Sprintf("%s is accelerated after %v", sql, applied), func() bool {
				want := run(t, pair.Source, sql)
				require.Equal(t, want, run(t, pair.Proxy, sql), "%s after %v", sql, applied)
				route := e2e.Route(t, pair.Proxy)
				require.Regexp(t, "^accelerator|table_|data_not|42501", route, sql)
				return route == "accelerator" || !strings.HasPrefix(want[len(want)-1], "SELECT")
			})
		}
	}
}

func TestTransactionsThatHaveWritten(t *testing.T) {
	proxy, _ := serve(t, `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, 6000);
		CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE) PARTITION BY HASH (id);
		CREATE TABLE child0 PARTITION OF child FOR VALUES WITH (MODULUS 1, REMAINDER 0); INSERT INTO child SELECT id FROM parent;
		CREATE FUNCTION wipe() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM child WHERE id = 3; RETURN NULL; END';
		CREATE TRIGGER wipe AFTER UPDATE ON notes EXECUTE FUNCTION wipe();
		CREATE RULE wipe AS ON DELETE TO notes DO ALSO DELETE FROM child0 WHERE id = 4`)
	pair := proxy.Pair(t)
	// The sides take turns, since each would wait for the other's locks.
	after := func(write, read string) string {
		var replies [2][]string
		for i, conn := range []*pgx.Conn{pair.Source, pair.Proxy} {
			replies[i] = append(run(t, conn, "BEGIN; "+write), run(t, conn, read)...)
			run(t, conn, "ROLLBACK")
		}
		require.Equal(t, replies[0], replies[1], write)
		return e2e.Route(t, pair.Proxy)
	}
	const report = "SELECT count(*), sum(v) FROM child LEFT JOIN t USING (id)"
	for _, write := range []string{
		"INSERT INTO notes VALUES (1)", "SELECT FROM child WHERE id = 1 FOR UPDATE", "UPDATE t SET v = 1000 WHERE id < 5",
		"SAVEPOINT s; DELETE FROM child; ROLLBACK TO s",
	} {
		require.Equal(t, "accelerator", after(write, report), write)
	}
	for _, write := range []string{
		"DELETE FROM parent WHERE id = 2", "UPDATE notes SET id = 1", "DELETE FROM notes", "SAVEPOINT s; DELETE FROM child WHERE id = 1; RELEASE s",
	} {
		require.Contains(t, after(write, report), "has written to a table", write)
	}
}

// PostgreSQL runs a query by the newest catalog, which a transaction's own lookups do not see.
func TestRepeatableReadFollowsTheNewestCatalog(t *testing.T) {
	proxy, role := serve(t, `CREATE FUNCTION bonus(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + 1;
		CREATE TABLE kept (LIKE t INCLUDING ALL); INSERT INTO kept TABLE t; GRANT SELECT ON kept TO PUBLIC;
		ALTER TABLE kept ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON kept USING (id < 90)`)
	proxy.DB.Exec(t, "ALTER ROLE "+scratch.ServiceRole+" BYPASSRLS")
	for _, c := range [][2]string{
		{"SELECT sum(v) FROM seen", "CREATE OR REPLACE VIEW seen AS SELECT id, v FROM t WHERE id < 9"},
		{"SELECT sum(bonus(v)) FROM t", "CREATE OR REPLACE FUNCTION bonus(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 + 2"},
		{"SELECT sum(sqrt(v)::int) FROM t", "CREATE FUNCTION sqrt(int) RETURNS float8 IMMUTABLE LANGUAGE sql RETURN 1"},
		{"SELECT sum(v) FROM kept", "CREATE POLICY fewer ON kept AS RESTRICTIVE USING (id < 9)"},
		{"SELECT sum(v) FROM t", "ALTER TABLE other.t INHERIT t"},
	} {
		pair := proxy.Pair(t)
		pair.Both(t, "SET ROLE "+role)
		proxy.Await(t, c[0]+" is accelerated", func() bool { return pair.Same(t, c[0]) == "accelerator" })
		pair.Both(t, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
		pair.Accelerated(t, "SELECT count(*) FROM notes")
		proxy.DB.Exec(t, c[1])
		require.Contains(t, pair.Same(t, c[0]), "altered since the transaction's snapshot", c[1])
		pair.Both(t, "COMMIT")
	}
}
