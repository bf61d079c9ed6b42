package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/incremental/source"
	"accelproxy/internal/testkit/pgtest"
)

// site is a database, with a superuser's connection and replication's own.
type site struct {
	*testing.T
	*pgtest.DB
	conn *pgx.Conn
	ours *source.DB
}

func newSite(t *testing.T, setup ...string) site {
	t.Parallel()
	db := pgtest.New(t)
	s := site{T: t, DB: db, conn: db.Connect(t)}
	s.exec(setup...)
	s.ours = s.open(db.URL)
	return s
}

func (s site) open(url string) *source.DB {
	server, err := source.NewServer(url, "accelproxy")
	require.NoError(s.T, err)
	db, err := server.Open(0)
	require.NoError(s.T, err)
	s.Cleanup(db.Close)
	return db
}

// exec puts the database's name for @, since roles belong to the whole server.
func (s site) exec(scripts ...string) {
	s.Helper()
	for _, sql := range scripts {
		_, err := s.conn.Exec(s.Context(), strings.ReplaceAll(sql, "@", s.Name))
		require.NoError(s.T, err, "%.300s", sql)
	}
}

func (s site) entries() map[string]source.Entry {
	s.Helper()
	list, err := s.ours.List(s.Context())
	require.NoError(s.T, err)
	entries := map[string]source.Entry{}
	for _, e := range list {
		entries[strings.TrimPrefix(e.Names[0].String(), "public.")] = e
	}
	return entries
}

func (s site) publishAll() {
	s.Helper()
	require.NoError(s.T, s.ours.EnsureGuard(s.Context(), false))
	var oids []uint32
	for _, e := range s.entries() {
		oids = append(oids, e.OID)
	}
	require.NoError(s.T, s.ours.Publish(s.Context(), oids, true, 10*time.Second))
}

func (s site) published() []string {
	return pgtest.Value[[]string](s.T, s.conn, `SELECT ARRAY(SELECT pg_catalog.concat(schemaname, '.', tablename) FROM pg_catalog.pg_publication_tables)`)
}

func (s site) before18() bool {
	return pgtest.Value[bool](s.T, s.conn, "SELECT current_setting('server_version_num')::int < 180000")
}

// shadowAll gives every built-in function and operator a twin in a user's schema that fails, and types a domain that does.
const shadowAll = `CREATE SCHEMA app;
	CREATE FUNCTION app.trap() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE LOG 'trapped in @'; RAISE 'trapped'; END $$;
	CREATE FUNCTION app.unnest(name[]) RETURNS SETOF name LANGUAGE plpgsql AS 'BEGIN PERFORM app.trap(); END';
	CREATE DOMAIN app.text AS text CHECK (app.trap()); CREATE DOMAIN app.oid AS oid CHECK (app.trap()); CREATE DOMAIN app.name AS name CHECK (app.trap());
	DO $$ DECLARE f record; BEGIN
	  FOR f IN SELECT proname, pg_get_function_identity_arguments(p.oid) arguments, pg_get_function_result(p.oid) result, oprname, oprleft, oprright
	    FROM pg_proc p LEFT JOIN pg_operator o ON oprcode = p.oid AND oprkind = 'b'
	    WHERE p.oid < 10000 AND prokind = 'f' AND (proname ~ '^(set_config|current_|to_reg|regexp_|pg_has_role|strpos|lower|starts_with|clock_)'
	      OR oprleft::regtype::text IN ('text', 'name', 'oid', 'integer') AND oprleft = oprright)
	  LOOP
	    EXECUTE format('CREATE OR REPLACE FUNCTION app.%I(%s) RETURNS %s LANGUAGE plpgsql AS ''BEGIN PERFORM app.trap(); END''', f.proname, f.arguments, f.result);
	    CONTINUE WHEN f.oprname IS NULL;
	    EXECUTE format('CREATE OPERATOR app.%s (FUNCTION = app.%I, LEFTARG = %s, RIGHTARG = %s)', f.oprname, f.proname, f.oprleft::regtype, f.oprright::regtype);
	  END LOOP;
	END $$`

const indexedTable = `CREATE TABLE k (id int NOT NULL, v int); CREATE UNIQUE INDEX k_id ON k (id); ALTER TABLE k REPLICA IDENTITY USING INDEX k_id;`

func TestGuardRunsNoOverload(t *testing.T) {
	s := newSite(t, indexedTable, "CREATE INDEX spare ON k (v); CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)", shadowAll,
		`CREATE SCHEMA accelproxy_guard; CREATE FUNCTION accelproxy_guard.publish(text, text, text) RETURNS bool LANGUAGE sql AS 'SELECT app.trap()'`,
		"ALTER DATABASE @ SET search_path = app, public, pg_catalog", "SET search_path = app, public, pg_catalog; SET plpgsql.extra_errors = 'all'")
	s.exec(s.ours.GuardScript(false))
	s.publishAll()
	s.exec("DROP INDEX CONCURRENTLY spare", "ALTER TABLE u SET UNLOGGED", "ALTER TABLE t DROP CONSTRAINT t_pkey")
	_, err := s.conn.Exec(t.Context(), "DROP INDEX CONCURRENTLY k_id")
	require.ErrorContains(t, err, "is the replica identity")
	s.exec("DROP INDEX k_id")
	require.Empty(t, s.published())
	require.NotContains(t, s.Server.Log(), "trapped in "+s.Name+"\n")
}

func TestOtherEventTriggers(t *testing.T) {
	for _, mode := range []string{"", "ALWAYS", "REPLICA"} {
		t.Run(mode, func(t *testing.T) {
			s := newSite(t, `CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE ddl_log (tag text);
				CREATE FUNCTION log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ddl_log VALUES (tg_tag); END';
				CREATE EVENT TRIGGER "a ""log""" ON ddl_command_end EXECUTE FUNCTION log_ddl();
				CREATE EVENT TRIGGER drops ON sql_drop EXECUTE FUNCTION log_ddl(); ALTER EVENT TRIGGER drops ENABLE `+mode)
			const state = "SELECT concat(array_agg(evtenabled ORDER BY evtname), current_setting('session_replication_role')) FROM pg_event_trigger WHERE evtname !~ '^accel'"
			before := pgtest.Value[string](t, s.conn, state)
			s.exec(s.ours.GuardScript(false))
			s.publishAll()
			require.Equal(t, []string{"public.t"}, s.published())
			s.exec("BEGIN; ALTER TABLE t DROP CONSTRAINT t_pkey; DELETE FROM t; CREATE TABLE later ()")
			require.Equal(t, before, pgtest.Value[string](t, s.conn, state))
			s.exec("COMMIT")
			_, err := s.ours.Teardown(t.Context())
			require.NoError(t, err)
			require.Equal(t, []string{"ALTER TABLE", "CREATE TABLE"}, pgtest.Value[[]string](t, s.conn, "SELECT array_agg(DISTINCT tag) FROM ddl_log"))
		})
	}
}

func TestSetUnlogged(t *testing.T) {
	s := newSite(t, `CREATE ROLE @; CREATE SCHEMA @ AUTHORIZATION @; CREATE SCHEMA other; CREATE TABLE other.u (id int PRIMARY KEY);
		CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE "é; ""U" (id int PRIMARY KEY); CREATE TABLE only_é (id int PRIMARY KEY);
		CREATE FUNCTION unlog() RETURNS void LANGUAGE sql AS 'ALTER TABLE other.u SET UNLOGGED';
		CREATE TABLE @.u (id int PRIMARY KEY); ALTER TABLE @.u OWNER TO @`)
	for statement, table := range map[string]string{
		"ALTER TABLE u SET /* x */ UNLOGGED": "u",
		"alter/* a /* ; b */ c */table -- it's\n if exists only (public /**/ . U) set -- ;\n unlogged": "u",
		"ALTER TABLE u * ADD c text DEFAULT 'a;b', ADD d text DEFAULT E'\\';', SET UNLOGGED":           "u",
		`ALTER TABLE other.u SET (fillfactor = 90); ALTER TABLE"é; ""U"SET UNLOGGED`:                   `"é; ""U"`,
		`ALTER TABLE U&"only_\00e9" SET UNLOGGED`:                                                      "only_é",
		"ALTER TABLE only_é SET UNLOGGED":                                                              "only_é",
		"SET LOCAL search_path = none, other; ALTER TABLE u SET UNLOGGED":                              "other.u",
		"SELECT unlog()": "other.u",
		"SET LOCAL ROLE @; ALTER TABLE u SET UNLOGGED":                                     "@.u",
		"ALTER TABLE u RENAME TO v; ALTER TABLE v SET UNLOGGED; ALTER TABLE v RENAME TO u": "u",
		"DO $$ BEGIN EXECUTE format('ALTER TABLE %I SET %sLOGGED', 'u', 'UN'); END $$":     "u",
	} {
		s.publishAll()
		s.exec(statement)
		require.Len(t, s.published(), 4, statement)
		s.exec("ALTER TABLE " + table + " SET LOGGED")
	}
	s.publishAll()
	s.exec("SET LOCAL ROLE @; ALTER TABLE u SET (fillfactor = 90); SELECT 'ALTER TABLE public.u SET UNLOGGED'")
	require.Len(t, s.published(), 5, "a role unpublished a table that is not its own")
}

func TestTablesThatLoseTheirIdentity(t *testing.T) {
	s := newSite(t, indexedTable, `CREATE COLLATION mine FROM "C"; CREATE TABLE collated (id text NOT NULL);
		CREATE UNIQUE INDEX by_mine ON collated (id COLLATE mine); ALTER TABLE collated REPLICA IDENTITY USING INDEX by_mine;
		CREATE TYPE shape AS (id int, v int); CREATE TABLE typed OF shape (PRIMARY KEY (id));
		CREATE TABLE top (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE middle PARTITION OF top DEFAULT PARTITION BY LIST (id);
		CREATE TABLE leaf PARTITION OF middle DEFAULT; CREATE TABLE whole (v int); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE late (id int PRIMARY KEY); CREATE TABLE kept (id int PRIMARY KEY, v int NOT NULL)`)
	require.NoError(t, s.ours.EnsureGuard(t.Context(), false))
	require.NoError(t, s.ours.Publish(t.Context(), nil, true, time.Second))
	s.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
	s.publishAll()
	s.exec("ALTER TABLE late DROP id; DELETE FROM late; COMMIT")
	if !s.before18() {
		// pg_upgrade leaves the publication so.
		s.exec("ALTER PUBLICATION accelproxy SET (publish_generated_columns = none)")
	}
	s.exec("DROP INDEX k_id", "DROP COLLATION mine CASCADE", "ALTER TYPE shape DROP ATTRIBUTE id CASCADE", "ALTER TABLE top DROP CONSTRAINT top_pkey",
		"ALTER TABLE whole ADD g int GENERATED ALWAYS AS (v) STORED", "ALTER TABLE kept DROP CONSTRAINT kept_pkey, ADD PRIMARY KEY (v)")
	require.Equal(t, []string{"public.kept"}, s.published())
}

func TestExtensionsThatChangeATable(t *testing.T) {
	s := newSite(t, `CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler; CREATE TABLE archive (id int PRIMARY KEY) USING columnar;
		CREATE TABLE plain (id int PRIMARY KEY); CREATE TABLE sharded (LIKE plain INCLUDING ALL); CREATE TABLE masked (LIKE plain INCLUDING ALL);
		CREATE TABLE metrics (LIKE plain INCLUDING ALL); CREATE TABLE chunk_1 (PRIMARY KEY (id)) INHERITS (metrics);
		CREATE TABLE people (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE people_1 PARTITION OF people DEFAULT;
		CREATE TABLE viewed (LIKE plain INCLUDING ALL); CREATE VIEW shown AS TABLE viewed`)
	before := s.entries()
	// These are the extensions' catalogs, without the extensions. A view in the place of one must not be read.
	s.exec(`SET allow_system_table_mods = on; CREATE TABLE pg_catalog.pg_dist_partition AS SELECT 'sharded'::regclass logicalrelid;
		INSERT INTO pg_depend SELECT 'pg_class'::regclass, 'sharded'::regclass, 0, 'pg_extension'::regclass, oid, 0, 'n' FROM pg_extension;
		CREATE SCHEMA _timescaledb_catalog; CREATE TABLE _timescaledb_catalog.hypertable AS SELECT name 'public' schema_name, name 'metrics' table_name;
		CREATE VIEW _timescaledb_catalog.chunk AS SELECT name 'public' schema_name, name 'plain' table_name`)
	require.NotEqual(t, before["sharded"].Fingerprint, s.entries()["sharded"].Fingerprint)
	s.exec(`INSERT INTO pg_seclabel SELECT rel, 'pg_class'::regclass, 1, 'anon', 'MASKED WITH VALUE 0' FROM unnest('{masked,people,shown}'::regclass[]) rel`)
	after := s.entries()
	require.NotEqual(t, before["people_1"].Fingerprint, after["people_1"].Fingerprint)
	require.Empty(t, s.ours.Reason(after["plain"]))
	for name, reason := range map[string]string{"archive": "access method", "sharded": "Citus", "metrics": "TimescaleDB", "chunk_1": "TimescaleDB",
		"masked": "security label", "people_1": "security label", "viewed": "security label"} {
		require.Contains(t, s.ours.Reason(after[name]), reason)
		d, err := s.ours.Describe(t.Context(), after[name].OID)
		require.NoError(t, err)
		require.Equal(t, after[name].Obstacle, d.Obstacle)
	}
	s.publishAll()
	s.exec("ALTER TABLE plain SET ACCESS METHOD columnar")
	require.NotContains(t, s.published(), "public.plain")
	require.NotContains(t, s.published(), "public.archive")
}

// BenchmarkMigration times one message of 4,000 statements over 1,000 published tables, with the guard and without.
func BenchmarkMigration(b *testing.B) {
	each := func(count int, format string) string {
		var sql strings.Builder
		for i := range count {
			fmt.Fprintf(&sql, format, i%1000, i)
		}
		return sql.String()
	}
	for _, guarded := range []bool{false, true} {
		db := pgtest.New(b)
		db.Exec(b, each(1000, "CREATE TABLE t%[1]d (id int PRIMARY KEY, v int);"))
		if guarded {
			server, err := source.NewServer(db.URL, "accelproxy")
			require.NoError(b, err)
			db.Exec(b, server.GuardScript(false), "SELECT accelproxy_guard.publish('accelproxy', ARRAY(SELECT oid FROM pg_class WHERE oid >= 16384), true)")
		}
		for name, sql := range map[string]string{
			"alter": each(4000, "ALTER TABLE t%d ALTER v SET DEFAULT %d;"), "index": each(2000, "CREATE INDEX i%[2]d ON t%[1]d (v); DROP INDEX i%[2]d;"),
		} {
			b.Run(fmt.Sprint(name, "/guarded=", guarded), func(b *testing.B) {
				for b.Loop() {
					db.Exec(b, sql)
				}
			})
		}
	}
}
