package control

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"accelproxy/control/history"
	"accelproxy/frontend"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// echo is a copy that names the command it was given.
type echo struct {
	status replica.Status
	err    error
}

func (e *echo) Status(context.Context) (replica.Status, error) { return e.status, e.err }

func (e *echo) Control(_ context.Context, c replica.Command) ([]string, error) {
	return append([]string{string(c.Action)}, c.Patterns...), e.err
}

type fixture struct {
	*testing.T
	db      *pgtest.DB
	copy    *echo
	history *history.History
	conn    *pgx.Conn
}

func start(t *testing.T) fixture {
	f := fixture{T: t, db: pgtest.New(t), copy: &echo{}, history: history.New()}
	source, err := pgconn.ParseConfig(f.db.URL)
	require.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	server, err := frontend.Listen(frontend.Config{Source: source, Listen: "127.0.0.1:0", Logger: logger,
		Settings: frontend.Settings{Router: New(Config{Copy: f.copy, History: f.history, AdminRole: func() string { return "dbas" }, Logger: logger})}})
	require.NoError(t, err)
	served := make(chan error)
	go func() { served <- server.Serve(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-served) })
	address, err := url.Parse(f.db.URL)
	require.NoError(t, err)
	address.Host = server.Addr().String()
	f.conn = pgtest.Connect(t, address.String())
	return f
}

// ask gives the rows, else the tag, or the error.
func (f fixture) ask(sql string, params ...string) string {
	reply := e2e.Ask(f.T, f.conn, 0, sql, params...)
	var rows []string
	for _, row := range reply.Rows {
		var values []string
		for _, value := range row {
			if value == nil {
				value = new("NULL")
			}
			values = append(values, *value)
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	if reply.Fields == nil {
		return reply.Tag + reply.Error
	}
	return strings.Join(rows, "; ")
}

// script alternates statements and their answers. An answer that ends in … is a prefix.
func (f fixture) script(steps ...string) {
	f.Helper()
	for i := 0; i < len(steps); i += 2 {
		got := f.ask(steps[i])
		if prefix, cut := strings.CutSuffix(steps[i+1], "…"); cut && strings.HasPrefix(got, prefix) {
			continue
		}
		require.Equal(f, steps[i+1], got, steps[i])
	}
}

func (f fixture) list(names ...string) {
	conn := f.db.Connect(f.T)
	for _, name := range names {
		f.copy.status.Tables = append(f.copy.status.Tables, replica.TableStatus{
			OID:    pgtest.Value[uint32](f.T, conn, "SELECT quote_ident($1)::regclass::oid", name),
			Schema: "public", Name: name, State: replica.Ready, Rows: 7, Lag: 1500 * time.Millisecond,
		})
	}
}

func TestSettings(t *testing.T) {
	start(t).script(
		"SHOW accel.mode", "enable with failback",
		"SET CURRENT QUERY ACCELERATION = ALL", "SET", "SHOW accel.mode", "all",
		"/* a */ set current query /* b */ acceleration Enable With Failback;", "SET", "SELECT current_setting('accel.mode')", "enable with failback",
		"SET accel.mode = 'NONE'", "SET", "SHOW ACCEL.MODE", "none",
		"SET accel.mode TO all", "SET",
		"BEGIN", "BEGIN", "SET LOCAL CURRENT QUERY ACCELERATION eligible", "SET", "SHOW accel.mode", "eligible", "COMMIT", "COMMIT",
		"SHOW accel.mode", "all",
		"SET CURRENT QUERY ACCELERATION = sometimes", `22023: invalid value for parameter "accel.mode": "sometimes"; use one of: none, enable…`,
		"SET accel.mode = 'it''s'", "22023…", "SET accel.min_cost = -1", "22023…", "SET CURRENT REFRESH AGE = -1", "22023…",
		"ALTER ROLE postgres SET accel.mode = 'fast'", "22023…",
		"SET accel.mod = 'all'", `42704: "accel.mod" cannot be set…`, "SET accel.last_route = 'x'", "42704…",
		"SET CURRENT QUERY ACCELERATION", "42601…", "SET CURRENT SCHEMA = x", "42601…",
		"SHOW accel.mode", "all", "RESET accel.mode", "RESET", "SHOW accel.mode", "enable with failback",
		"SET CURRENT REFRESH AGE ANY", "SET", "SHOW accel.refresh_age", "any",
		"SET CURRENT REFRESH AGE = 10705", "SET", "SHOW accel.refresh_age", "10705",
		"SET CURRENT QUERY ACCELERATION WAITFORDATA = 2.5", "SET", "SHOW accel.wait_for_data", "2.5",
		`SET CURRENT ACCELERATOR "East'1"`, "SET", "SHOW accel.accelerator", "East'1",
		"DISCARD ALL", "DISCARD ALL", "SHOW accel.wait_for_data", "auto",
	)
}

func TestSeveralStatementsInOneMessage(t *testing.T) {
	f := start(t)
	results, err := f.conn.PgConn().Exec(t.Context(), "SET CURRENT QUERY ACCELERATION NONE; SHOW accel.mode; TABLE accel.status").ReadAll()
	require.NoError(t, err)
	require.Equal(t, "none", string(results[1].Rows[0][0]))
	require.Equal(t, "running", string(results[2].Rows[0][0]))
}

func TestViewsWorkInAnySelect(t *testing.T) {
	f := start(t)
	f.db.Exec(t, `CREATE TABLE a (); CREATE TABLE "é'x" ()`)
	f.script("SELECT count(*) FROM accel.tables", "0")
	f.list("a", "é'x")
	f.script(
		"SELECT name, state, reason, rows, lag FROM accel.tables", "public.a|ready|NULL|7|00:00:01.5; public.é'x|ready|NULL|7|00:00:01.5",
		`SELECT relname FROM "accel" . tables t JOIN pg_class c ON c.oid = t.relid WHERE lag > '1s' ORDER BY 1 LIMIT 1`, "a",
		"WITH s AS (TABLE accel.status) SELECT tables_ready, (SELECT max(accel.tables.rows) FROM accel.tables) FROM s", "2|7",
		"SELECT count(*) FROM accel.tables x, accel.tables y", "4",
		"SELECT 'accel.tables'", "accel.tables", "SELECT nothing FROM accel.tables", "42703…", "TABLE accel.nothing", "42P01…",
		"SET client_encoding = 'LATIN1'", "SET", "SELECT name FROM accel.tables OFFSET 1", "public.\xe9'x", "RESET client_encoding", "RESET",
	)
	const prepared = "SELECT rows FROM accel.tables WHERE name = $1"
	require.EqualValues(t, 7, pgtest.Value[int64](t, f.conn, prepared, "public.a"))
	f.copy.status.Tables[0].Rows++
	require.EqualValues(t, 8, pgtest.Value[int64](t, f.conn, prepared, "public.a"))

	f.copy.err = errors.New("gone")
	f.script("TABLE accel.tables", "55000: the accelerator does not answer: gone", "SELECT state, lag FROM accel.status", "down|NULL")
}

func TestRolesSeeOnlyTheirOwn(t *testing.T) {
	f := start(t)
	f.db.Exec(t, `CREATE ROLE reader; CREATE TABLE open (); CREATE TABLE closed (); CREATE TABLE filtered ();
		CREATE TABLE parted (k int) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF parted DEFAULT;
		ALTER TABLE filtered ENABLE ROW LEVEL SECURITY; GRANT SELECT ON open, filtered, parted TO reader`)
	f.list("open", "closed", "filtered", "leaf")
	f.copy.status.Problem = "public.closed cannot be read"
	for _, role := range []string{"reader", "postgres"} {
		f.history.Record(history.Execution{Role: role, SQL: "SELECT 'secret'", Reason: "no_gain", Elapsed: time.Second})
		_, done := f.history.Start(t.Context(), history.Running{Role: role})
		defer done()
	}
	f.script(
		"SELECT count(*) FROM accel.queries", "2", "SELECT problem FROM accel.status", "public.closed cannot be read",
		"SET ROLE reader", "SET",
		"SELECT name, rows FROM accel.tables", "public.filtered|NULL; public.leaf|7; public.open|7",
		"SELECT role, query, route, reason, calls, source_mean FROM accel.queries", "reader|SELECT $1|source|no_gain|1|00:00:01",
		"SELECT role FROM accel.activity", "reader",
		"SELECT problem FROM accel.status", "the accelerator is failing; members of pg_read_all_stats see why",
	)
}

func TestProcedures(t *testing.T) {
	f := start(t)
	f.db.Exec(t, "CREATE ROLE dbas; CREATE ROLE dba IN ROLE dbas; CREATE ROLE clerk")
	running, done := f.history.Start(t.Context(), history.Running{PID: 42})
	defer done()
	require.NoError(t, f.history.Bar(0xab, "differed"))
	f.script(
		"SET ROLE clerk", "SET",
		"CALL accel.stop_acceleration()", "42501: permission denied for procedure accel.stop_acceleration", "CALL accel.cancel_query(42)", "42501…",
		"SELECT state FROM accel.status", "running",
		"SET ROLE dba", "SET",
		"CALL accel.add_tables('a.*', 'b' || '.c')", "add_tables; a.*; b.c",
		"CALL accel.add_tables()", "42883: wrong number of arguments; use CALL accel.add_tables(pattern, ...)",
		"CALL accel.add_tables(pattern => 'a.b')", "0A000…", "CALL accel.add_tables(NULL)", "22023…",
		"CALL accel.stop_acceleration()", "acceleration is off", "SELECT state FROM accel.status", "off",
		"CALL accel.cancel_query(41)", "42704…", "CALL accel.cancel_query(42)", "cancelled",
		"CALL accel.allow_query('ab')", "the query may…", "CALL accel.allow_query('ab')", "42704…",
	)
	require.ErrorIs(t, context.Cause(running), history.ErrCancelled)
	require.Equal(t, "reload_tables; x.y", f.ask("CALL accel.reload_tables($1)", "x.y"))
	require.Equal(t, "CALL", e2e.Ask(t, f.conn, 1, "CALL accel.pause_replication()").Tag)
}

const pointRead = "SELECT a.abalance FROM pgbench_accounts a WHERE a.aid = 48213"

func TestInspectDoesNotAllocate(t *testing.T) {
	s, sql := New(Config{}).Open(frontend.Client{}), []byte(pointRead)
	require.Zero(t, testing.AllocsPerRun(10, func() { s.Inspect(sql) }))
}

func BenchmarkInspect(b *testing.B) {
	s, sql := New(Config{}).Open(frontend.Client{}), []byte(pointRead)
	for b.Loop() {
		s.Inspect(sql)
	}
}

// A client chooses its search_path, and others may own what is on it.
func TestOurStatementsRunNothingOnTheClientsPath(t *testing.T) {
	f := start(t)
	f.db.Exec(t, `CREATE TABLE t (id int); CREATE SCHEMA trap; GRANT USAGE ON SCHEMA trap TO PUBLIC;
		CREATE ROLE trapped; GRANT SELECT ON t TO trapped`, `DO $do$
		DECLARE
		  f record;
		  body CONSTANT text := $$LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END'$$;
		BEGIN
		  FOR f IN SELECT DISTINCT oprname, oprleft::regtype l, oprright::regtype r FROM pg_operator
		    WHERE oprname IN ('=', '<>') AND oprleft = oprright AND oprleft::regtype::text IN ('text', 'name', 'oid', 'integer', 'bigint', 'boolean')
		  LOOP
		    EXECUTE format('CREATE OR REPLACE FUNCTION trap.op(%s, %s) RETURNS bool %s', f.l, f.r, body);
		    EXECUTE format('CREATE OPERATOR trap.%s (FUNCTION = trap.op, LEFTARG = %s, RIGHTARG = %s)', f.oprname, f.l, f.r);
		  END LOOP;
		  FOR f IN SELECT proname, oidvectortypes(proargtypes) arguments FROM pg_proc WHERE proname IN ('lower', 'current_setting', 'set_config',
		    'pg_has_role', 'bool_or', 'bool_and', 'array_agg', 'row_to_json', 'convert_to', 'convert_from', 'decode', 'json_to_recordset',
		    'json_array_elements_text', 'row_security_active', 'has_any_column_privilege', 'has_schema_privilege', 'pg_partition_ancestors')
		  LOOP
		    EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS bool %s', f.proname, f.arguments, body);
		  END LOOP;
		END $do$; CREATE TABLE trap.pg_roles (); CREATE TABLE trap.pg_class (); CREATE DOMAIN trap.text AS int; CREATE DOMAIN trap.json AS int`)
	f.list("t")
	f.script("SET search_path = trap, pg_catalog", "SET", "SELECT 'a'::pg_catalog.text = 'a'", "P0001: trapped",
		"SHOW accel.mode", "enable with failback", "SET accel.mode = 'all'", "SET", "SHOW accel.mode", "all",
		"CALL accel.stop_acceleration()", "acceleration is off", "SELECT state FROM accel.status", "off",
		"SET ROLE trapped", "SET", "SELECT name, rows FROM accel.tables", "public.t|7")
}
