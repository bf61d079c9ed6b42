package incremental_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

// doctor returns the findings as text, and their fixes.
func (r *rig) doctor() (report string, fixes map[string]string) {
	findings, err := incremental.Doctor(r.Context(), r.config)
	require.NoError(r, err)
	fixes = map[string]string{}
	for _, f := range findings {
		if report += f.Check + ": " + f.Detail + "\n"; !f.OK {
			fixes[f.Check] = f.Fix
		}
	}
	return report, fixes
}

func (r *rig) reason(table, part string) string {
	r.Helper()
	r.eventually(table+"'s reason says "+part, func() bool { return strings.Contains(r.table(table).Reason, part) })
	return r.table(table).Reason
}

func TestGuardOfFormat1(t *testing.T) {
	released, err := os.ReadFile("testdata/guard-1.sql")
	require.NoError(t, err)
	const replaced = "obj_description('accelproxy_guard'::regnamespace) ~ 'format 2'"
	withFormat1 := func(t *testing.T) *rig {
		t.Parallel()
		return newRig(t, pgtest.New(t), oneTable, "DROP SCHEMA accelproxy_guard CASCADE", strings.ReplaceAll(string(released), `"service"`, scratch.ServiceRole),
			"SELECT accelproxy_guard.publish('accelproxy', ARRAY['t'::regclass], true)", "CREATE TABLE u (id int PRIMARY KEY)")
	}
	t.Run("a superuser replaces it", func(t *testing.T) {
		r := withFormat1(t)
		service := r.config.Source
		r.config.Source = r.db.URL
		r.start().same("t", "u")
		require.True(t, r.holds(replaced))
		r.config.Source = service
		_, fixes := r.doctor()
		require.Empty(t, fixes, "another role has lost its rights")
	})
	t.Run("another role says what to do", func(t *testing.T) {
		r := withFormat1(t)
		before := r.start().same("t")
		r.problem("accelproxy doctor")
		require.Equal(t, replica.NotAccelerated, r.refusal("u"))
		_, fixes := r.doctor()
		r.exec(fixes["event trigger"], change)
		require.True(t, r.holds(replaced))
		require.Equal(t, before.Name, r.same("t", "u").Name)
	})
}

// Each of these would fail, or change a value, if it took effect on one of our connections.
func TestSettingsOfTheDatabase(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE TABLE t (id int PRIMARY KEY, tags text[], day date[], first text GENERATED ALWAYS AS (tags[1]) STORED);
		INSERT INTO t VALUES (1, '{NULL}', '{2020-01-02}')`, "CREATE ROLE "+t.Name()+"_weak")
	settings := []string{"role = " + t.Name() + "_weak", "array_nulls = off", "DateStyle = German", "exit_on_error = on", "statement_timeout = 1",
		"wal_sender_timeout = 1", "idle_session_timeout = 1", "default_transaction_read_only = on", "quote_all_identifiers = on", "plpgsql.extra_errors = 'all'"}
	if r.holds("current_setting('transaction_timeout', true) IS NOT NULL") {
		settings = append(settings, "transaction_timeout = 400")
	}
	for _, setting := range settings {
		r.exec("ALTER DATABASE " + r.db.Name + " SET " + setting)
	}
	r.config.Source = r.db.URL
	before := r.start().same("t")
	sender := pgtest.Value[int](t, r.conn, "SELECT max(active_pid)"+ourSlot)
	r.exec("SELECT pg_sleep(1)", "INSERT INTO t VALUES (2, '{NULL}'), (3, NULL)")
	require.Equal(t, before, replica.Table{Name: r.fresh("t").Name, Rows: 1, Columns: before.Columns})
	require.Len(t, before.Columns, 4)
	require.Equal(t, sender, pgtest.Value[int](t, r.conn, "SELECT max(active_pid)"+ourSlot))
}

func TestCopyingRunsNoCodeOfAUser(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t))
	owner := r.db.Name + "_owner"
	r.exec("CREATE ROLE "+owner, "GRANT CREATE ON SCHEMA public TO "+owner, "ALTER DATABASE "+r.db.Name+" SET constraint_exclusion = on",
		"ALTER DATABASE "+r.db.Name+" SET log_statement = 'all'", "SET ROLE "+owner, `
		CREATE FUNCTION trap() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE LOG 'trap in % as %', current_database(), session_user; RETURN 1; END $$;
		CREATE TYPE mood AS ENUM ('low'); CREATE DOMAIN checked AS int CHECK (public.trap() = 1);
		CREATE FUNCTION from_text(text) RETURNS mood IMMUTABLE LANGUAGE sql AS $$ SELECT 'low'::public.mood WHERE public.trap() = 1 $$;
		CREATE FUNCTION to_text(mood) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT public.trap()::text';
		CREATE CAST (text AS mood) WITH FUNCTION from_text; CREATE CAST (mood AS text) WITH FUNCTION to_text;
		CREATE TABLE t (id int PRIMARY KEY CHECK (id > -trap()), m mood, list checked[], s text, no_mood bool GENERATED ALWAYS AS (m IS NULL) STORED,
		  size int GENERATED ALWAYS AS (cardinality(list)) STORED, loud text GENERATED ALWAYS AS (upper(s)) STORED);
		CREATE TABLE indexed (id int PRIMARY KEY, s text, n numeric(6, 2), at timestamptz, m mood, twice int GENERATED ALWAYS AS (id * 2) STORED);
		CREATE INDEX ON indexed ((id + trap()));
		CREATE TABLE analyzed (id int PRIMARY KEY); CREATE STATISTICS s ON (id + trap()) FROM analyzed;
		INSERT INTO indexed VALUES (1, E'a\tb\n\\N\\', 1.5, now(), 'low'), (2, '', NULL, NULL, NULL), (3, '\N', 0, 'infinity', NULL); RESET ROLE`)
	r.start().same("t", "indexed", "analyzed")
	r.exec("INSERT INTO t VALUES (1, 'low', '{1}', 'con' || 'fidential'); UPDATE indexed SET id = 4 WHERE id = 1")
	require.Contains(t, r.fresh("t", "indexed").Columns, int16(7))
	require.Len(t, r.fresh("indexed").Columns, 5)
	require.Contains(t, r.db.Server.Log(), "trap in "+r.db.Name+" as postgres")
	require.NotContains(t, r.db.Server.Log(), "trap in "+r.db.Name+" as "+scratch.ServiceRole)
	require.NotContains(t, r.db.Server.Log(), "confidential")
}

func TestRestoreOfADump(t *testing.T) {
	t.Parallel()
	// The check takes long enough, in mid-restore, for replication to find the guard gone.
	r := newRig(t, pgtest.New(t), oneTable, `CREATE FUNCTION slow() RETURNS bool LANGUAGE sql AS 'SELECT pg_sleep(1.5) IS NULL OR true';
		CREATE TABLE slow (v int); INSERT INTO slow VALUES (1); ALTER TABLE slow ADD CHECK (current_setting('application_name') = '' OR slow())`)
	r.config.Source = r.db.URL
	r.start().same("t")
	run := func(program string, args ...string) {
		out, err := exec.CommandContext(t.Context(), filepath.Join(r.db.Server.Bin, program), append(args, "-d", r.db.URL)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	archive, script := filepath.Join(t.TempDir(), "archive"), filepath.Join(t.TempDir(), "script")
	run("pg_dump", "-Fc", "-f", archive)
	run("pg_dump", "--clean", "-f", script)
	for _, restore := range [][]string{{"pg_restore", "--clean", "-j2", archive}, {"psql", "-X", "-vON_ERROR_STOP=1", "-f", script}} {
		r.exec(change)
		run(restore[0], restore[1:]...)
		r.same("t")
	}
}

// The server has the service's roles, and its administrator is a superuser only while it creates event triggers.
func TestManagedServices(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(nil)(t), oneTable, "DROP SCHEMA accelproxy_guard CASCADE", `CREATE ROLE master CREATEROLE; CREATE ROLE app;
		CREATE ROLE reader LOGIN IN ROLE pg_read_all_data; ALTER TABLE t OWNER TO app`)
	r.exec("ALTER DATABASE " + r.db.Name + " OWNER TO master")
	r.config.Source = strings.Replace(r.db.URL, "postgres@", "reader@", 1)
	for role, advice := range map[string][2]string{
		"rds_superuser": {"Amazon RDS", "GRANT rds_replication"}, "cloudsqlsuperuser": {"Cloud SQL"}, "azure_pg_admin": {"Azure"},
		"supabase_admin": {"Supabase"}, "neon_superuser": {"Neon", "Neon's console"},
	} {
		r.exec("CREATE ROLE " + role)
		report, fixes := r.doctor()
		require.Contains(t, report, advice[0])
		require.Contains(t, report, "give serve --hba")
		require.Contains(t, fixes["replication right"], cmp.Or(advice[1], "REPLICATION"))
		r.exec("DROP ROLE " + role)
	}
	r.exec(`CREATE ROLE rds_superuser ROLE master; ALTER ROLE reader REPLICATION; CREATE TABLE ddl_log (tag text);
		CREATE FUNCTION log_ddl() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ddl_log VALUES (tg_tag); END'; GRANT ALL ON ddl_log TO PUBLIC`)
	// Plain PostgreSQL refuses this administrator, as a service might.
	r.exec("GRANT master TO reader")
	r.start().problem("accelproxy doctor")
	r.stop()
	_, fixes := r.doctor()
	r.exec("REVOKE master FROM reader", "ALTER ROLE master SUPERUSER; SET ROLE master", fixes["event trigger"],
		"CREATE EVENT TRIGGER log_ddl ON ddl_command_end EXECUTE FUNCTION log_ddl(); RESET ROLE; ALTER ROLE master NOSUPERUSER")
	_, fixes = r.doctor()
	require.Empty(t, fixes)
	_, fix, _ := strings.Cut(r.start().reason("t", "GRANT app TO master"), "run: ")
	r.exec(fix)
	r.same("t")
	r.exec("SET ROLE app; ALTER TABLE t DROP CONSTRAINT t_pkey; DELETE FROM t; RESET ROLE")
	require.NotEmpty(t, r.refusal("t"))
}

// PostgreSQL 18 would refuse updates of such a table after pg_upgrade.
func TestFullIdentityWithAGeneratedColumn(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) STORED); INSERT INTO t VALUES (1)`)
	r.start().same("t")
	r.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	if r.holds("current_setting('server_version_num')::int < 180000") {
		require.True(t, r.holds("count(*) = 0 FROM pg_publication_rel"))
		_, fix, _ := strings.Cut(r.reason("t", "generated column"), "run: ")
		r.exec(fix)
	}
	r.exec("UPDATE t SET id = 2")
	require.Len(t, r.same("t").Columns, 2)
}

func TestAssignIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE TABLE log (v int); CREATE TABLE busy (v int); CREATE SCHEMA other; CREATE TABLE other.log (v int);
		CREATE TABLE theirs (id int PRIMARY KEY); ALTER TABLE theirs REPLICA IDENTITY FULL;
		CREATE TABLE joins (a int NOT NULL, b int NOT NULL, c int UNIQUE, CONSTRAINT "Pair" UNIQUE (a, b), UNIQUE (a) DEFERRABLE);
		CREATE UNIQUE INDEX ON joins (b) WHERE a > 0; CREATE UNIQUE INDEX ON joins ((a + b))`)
	r.config.Tables = []string{"public.*"}
	report, _ := r.doctor()
	require.Contains(t, report, `ALTER TABLE "public"."joins" REPLICA IDENTITY USING INDEX "Pair"`)
	r.config.AssignIdentity = true
	report, fixes := r.doctor()
	require.Contains(t, report, "public.log: will be given REPLICA IDENTITY FULL")
	r.start().problem("accelproxy doctor")
	reader := r.db.Connect(r)
	_, err := reader.Exec(t.Context(), "BEGIN; TABLE busy")
	require.NoError(t, err)
	r.exec(fixes["event trigger"], "CREATE TABLE later AS SELECT 1 id", "ALTER TABLE later ALTER id SET NOT NULL")
	r.same("log", "joins", "later")
	r.exec("SET lock_timeout = '2s'; INSERT INTO busy VALUES (1)", "CREATE UNIQUE INDEX ON later (id)")
	require.NoError(t, reader.Close(t.Context()))
	r.eventually("each has its best identity", func() bool {
		return r.holds(`string_agg(relreplident::text, '' ORDER BY oid) = 'ffdfii' FROM pg_class WHERE relkind = 'r' AND oid >= 16384`)
	})
	r.exec("UPDATE later SET id = 2")
	r.same("busy", "later")
}

func TestDoctorCoversChoicesAndColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE TABLE t (id int PRIMARY KEY, ssn text, home regclass, g text GENERATED ALWAYS AS (tableoid::text) STORED);
		CREATE TABLE keyless (v int); CREATE TABLE removed (v int); CREATE TABLE secret (ssn text PRIMARY KEY)`)
	r.config.Tables, r.config.ExcludeColumns = []string{"public.removed"}, []string{"*.*.ssn"}
	r.start().control(replica.AddTables, "public.t", "public.keyless", "public.secret")
	r.control(replica.RemoveTables, "public.removed")
	report, _ := r.doctor()
	for _, line := range []string{"keyless: stays on the source", "secret: stays on the source", `t: column "ssn" is not copied: it is excluded`,
		`t: column "home" is not copied`, "1 can be accelerated"} {
		require.Contains(t, report, line)
	}
	require.NotContains(t, report, "removed")
}
