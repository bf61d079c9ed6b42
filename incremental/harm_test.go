package incremental_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/incremental"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func TestUnfitTablesStayWritable(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, `CREATE TABLE keyless (v int); CREATE TABLE deferred (v int PRIMARY KEY DEFERRABLE);
		CREATE UNLOGGED TABLE unlogged (v int PRIMARY KEY); CREATE TABLE "odd ""name" (v int PRIMARY KEY);
		CREATE DOMAIN code AS int; CREATE TABLE cascaded (id code PRIMARY KEY, v int);
		CREATE TABLE whole (v int PRIMARY KEY) PARTITION BY RANGE (v); CREATE TABLE leaf PARTITION OF whole DEFAULT`)
	r.start().same("t", `"odd ""name"`, "cascaded", "leaf")
	for name, fix := range map[string]string{"keyless": "REPLICA IDENTITY FULL", "deferred": "REPLICA IDENTITY FULL", "unlogged": "SET LOGGED"} {
		r.exec("UPDATE " + name + " SET v = 1")
		status := r.table(name)
		require.Equal(t, replica.Unsupported, status.State)
		statement := `ALTER TABLE "public"."` + name + `" ` + fix
		require.Contains(t, status.Reason, statement)
		r.exec(statement)
		r.same(name)
	}
	r.exec(`ALTER TABLE "odd ""name" REPLICA IDENTITY NOTHING; DELETE FROM "odd ""name"`,
		"DROP DOMAIN code CASCADE; DELETE FROM cascaded",
		"ALTER TABLE whole DROP CONSTRAINT whole_pkey; DELETE FROM whole",
		"SET session_replication_role = replica; ALTER TABLE t DROP id; DELETE FROM t")
	require.NotEmpty(t, r.refusal("t"))
	r.same("deferred", "unlogged")
	r.exec("CREATE ROLE "+r.db.Name+"_owner; ALTER TABLE deferred OWNER TO "+r.db.Name+"_owner",
		"SET ROLE "+r.db.Name+`_owner; alter table if exists public."deferred" set unlogged; RESET ROLE`,
		"DO $$ BEGIN EXECUTE format('ALTER TABLE %I SET UNLOGGED', 'unlogged'); END $$")
	if r.holds("current_setting('server_version_num')::int >= 180000") {
		r.exec("ALTER TABLE keyless ADD g int GENERATED ALWAYS AS (v) VIRTUAL; DELETE FROM keyless")
	}
}

func TestIdentityIndexDroppedConcurrently(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), `CREATE SCHEMA other; CREATE SCHEMA stopped`)
	owner := r.db.Name + "_owner"
	r.exec("CREATE ROLE "+owner, "GRANT USAGE ON SCHEMA other, stopped TO "+owner)
	for table, index := range map[string]string{"t": "key", "u": `"odd ""key"" (é)"`, "other.t": "key", "stopped.t": "key"} {
		r.exec(fmt.Sprintf(`CREATE TABLE %[1]s AS SELECT 1 id, 1 v; CREATE UNIQUE INDEX %[2]s ON %[1]s (id);
			ALTER TABLE %[1]s ALTER id SET NOT NULL, REPLICA IDENTITY USING INDEX %[2]s, OWNER TO %[3]s`, table, index, owner))
	}
	r.exec("CREATE INDEX key_2 ON other.t (v)")
	bystander := r.start().same("other.t", "t", "u", "stopped.t")
	r.exec("DROP INDEX CONCURRENTLY other.key_2")

	for table, index := range map[string]string{"t": "/* the old one */ KEY", "u": `IF EXISTS public."odd ""key"" (é)"`} {
		reader, dropper, dropped := r.db.Connect(r), r.db.Connect(r), make(chan error, 1)
		_, err := reader.Exec(t.Context(), "BEGIN; SELECT FROM "+table) // This keeps the drop from ending.
		require.NoError(t, err)
		_, err = dropper.Exec(t.Context(), "SET ROLE "+owner+"; SET default_transaction_isolation = 'repeatable read'")
		require.NoError(t, err)
		go func() {
			_, err := dropper.Exec(t.Context(), "DROP INDEX CONCURRENTLY "+index)
			dropped <- err
		}()
		r.eventually("the index is invalid", func() bool {
			invalid := r.holds("NOT indisvalid FROM pg_index WHERE indrelid = '" + table + "'::regclass")
			r.exec("UPDATE " + table + " SET v = v + 1")
			return invalid
		})
		require.NotEmpty(t, r.refusal(table))
		require.NoError(t, reader.Close(t.Context()))
		require.NoError(t, <-dropped)
		r.exec("DELETE FROM " + table)
	}
	require.Equal(t, bystander.Name, r.fresh("other.t").Name)

	r.stopAndRelease()
	const drop = "DROP INDEX CONCURRENTLY stopped.key"
	_, err := r.conn.Exec(t.Context(), drop)
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	require.True(t, ok, err)
	_, fix, _ := strings.Cut(refusal.Hint, "run: ")
	r.exec("UPDATE stopped.t SET v = 2", fix, drop, "DELETE FROM stopped.t")
}

func TestRoleThatIsNoSuperuser(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	role := r.db.Name + "_role"
	r.exec("CREATE ROLE " + role + " LOGIN; CREATE TABLE secret (id int PRIMARY KEY); GRANT SELECT ON t TO " + role)
	superuser := r.config
	superuser.Source = r.db.URL
	r.exec("DROP SCHEMA accelproxy_guard CASCADE")
	r.config.Source = strings.Replace(r.db.URL, "postgres@", role+"@", 1)
	r.start().problem(`ALTER ROLE "` + role + `" REPLICATION`)
	findings, err := incremental.Doctor(t.Context(), r.config)
	require.NoError(t, err)
	for _, f := range findings {
		if f.Check == "event trigger" {
			r.problem("event trigger")
			require.True(t, r.holds("count(*) = 0 FROM pg_publication_rel"))
		}
		if !f.OK {
			r.exec(f.Fix)
		}
	}
	r.same("t")
	require.Contains(t, r.table("secret").Reason, "GRANT SELECT")
	r.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "ALTER TABLE t ALTER v TYPE int8")
	r.eventually("row security is noticed", func() bool { return strings.Contains(r.table("t").Reason, "BYPASSRLS") })

	_, err = incremental.Teardown(t.Context(), superuser)
	require.ErrorContains(t, err, "in use")
	r.stopAndRelease()
	done, err := incremental.Teardown(t.Context(), superuser)
	require.NoError(t, err)
	require.Len(t, done, 3)
	require.True(t, r.holds("NOT EXISTS (SELECT FROM pg_event_trigger UNION SELECT FROM pg_publication UNION SELECT"+ourSlot+")"))

	r.exec("ALTER TABLE secret OWNER TO "+role, "GRANT CREATE ON DATABASE "+r.db.Name+" TO "+role)
	r.config.PublishUnguarded = true
	r.start().same("secret")
}

func TestSourceNotSetUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(map[string]string{"wal_level": "replica"})(t), oneTable)
	r.start().problem("ALTER SYSTEM SET wal_level = logical")
	require.Equal(t, replica.NotAccelerated, r.refusal("t"))
}

func TestNeverASynchronousStandby(t *testing.T) {
	overBothLogs(t, ownServer(map[string]string{"synchronous_standby_names": "*", "synchronous_commit": "local"}), func(r *rig) {
		r.exec(oneTable, "CREATE TABLE other (v text)")
		r.config.MaxRetainedWAL = 24 << 20
		r.start().same("t")
		writer, committed := r.db.Connect(r), make(chan error, 1)
		go func() {
			_, err := writer.Exec(context.Background(), "SET synchronous_commit = on; UPDATE t SET v = 0 WHERE id = 1")
			committed <- err
		}()
		const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
		r.eventually("the commit waits", func() bool { return r.holds("count(*) = 1" + waiting) })
		r.fresh("t")
		r.exec("UPDATE t SET v = 0 WHERE id = 3")
		require.Equal(r, replica.Behind, r.refusal("t"), "a later commit is visible, and an earlier one is not")
		require.NoError(r, r.atSnapshot("t"))
		time.Sleep(time.Second)
		require.Empty(r, committed)
		r.exec("SELECT pg_cancel_backend(pid)" + waiting)
		require.NoError(r, <-committed)
		r.fresh("t")

		start := pgtest.Value[string](r, r.conn, "SELECT pg_current_wal_lsn()::text")
		r.exec("INSERT INTO other SELECT repeat('x', 1000) FROM generate_series(1, 7000)")
		r.eventually("the slot moves", func() bool { return r.holds("confirmed_flush_lsn > '" + start + "'" + ourSlot) })
	})
}

func TestRetainedWAL(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(nil)(t), oneTable)
	r.config.MaxRetainedWAL = 8 << 20
	before := r.start().same("t")
	elsewhere := pgtest.Connect(t, r.db.Server.URL("postgres"))
	write := func(sql string) {
		_, err := elsewhere.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
	write("CREATE TABLE w (v text)")
	r.acknowledged()

	r.control(replica.PauseReplication)
	r.exec(change)
	write("INSERT INTO w SELECT repeat('x', 1000) FROM generate_series(1, 10000)")
	r.eventually("the copy is given up", func() bool { return r.table("t").State == replica.Loading })
	r.control(replica.ResumeReplication)
	require.NotEqual(t, before.Name, r.same("t").Name)
}

func TestWriterOpenWhilePublished(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable, "CREATE TABLE u (id int PRIMARY KEY)")
		r.config.Tables = []string{"public.u"}
		r.start().same("u")
		writer, err := r.db.Connect(r).Begin(r.Context())
		require.NoError(r, err)
		write := func() {
			_, err := writer.Exec(r.Context(), change)
			require.NoError(r, err)
		}
		write()
		require.Equal(r, []string{"public.t"}, r.control(replica.AddTables, "public.T"))
		r.eventually("t is published", func() bool { return r.holds("count(*) = 2 FROM pg_publication_rel") })
		write()
		r.exec("INSERT INTO u VALUES (1)")
		r.same("u")
		require.Equal(r, replica.Loading, r.table("t").State)
		require.NoError(r, writer.Commit(r.Context()))
		r.same("t")
		r.exec(change)
		r.fresh("t")

		// A reload does not wait for writers.
		r.control(replica.PauseReplication)
		r.exec("ALTER TABLE t ALTER v TYPE int8")
		writer, err = writer.Conn().Begin(r.Context())
		require.NoError(r, err)
		write()
		r.control(replica.ResumeReplication)
		r.same("t")
		require.NoError(r, writer.Commit(r.Context()))
		r.fresh("t")
	})
}

func TestPreparedTransactions(t *testing.T) {
	overBothLogs(t, ownServer(map[string]string{"max_prepared_transactions": "4"}), func(r *rig) {
		r.exec(oneTable, "CREATE TABLE u (id int PRIMARY KEY)")
		r.config.Tables = []string{"public.u"}
		r.start().same("u")
		prepare := func(name, sql string) { r.exec("BEGIN; " + sql + "; PREPARE TRANSACTION '" + name + "'") }

		// What it wrote before the table was published is in no stream, so the first copy waits for it.
		prepare("early", change)
		r.control(replica.AddTables, "public.t")
		r.eventually("t is published", func() bool { return r.holds("count(*) = 2 FROM pg_publication_rel") })
		require.NotEmpty(r, r.refusal("t"))
		r.exec("COMMIT PREPARED 'early'")
		loaded := r.same("t")

		prepare("kept", change)
		prepare("undone", "INSERT INTO u VALUES (1)")
		r.exec("INSERT INTO u VALUES (2)")
		r.fresh("t", "u")
		r.acknowledged()
		r.stopAndRelease()
		r.start().same("t", "u")
		r.exec("ROLLBACK PREPARED 'undone'", "COMMIT PREPARED 'kept'")
		require.Equal(r, loaded.Name, r.same("t", "u").Name)
	})
}

func TestSlowCopyGivesWayToDDL(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable, `CREATE TABLE big (id int PRIMARY KEY, v char(1000)) WITH (fillfactor = 10);
		INSERT INTO big SELECT i, i FROM generate_series(1, 17000) i; ANALYZE big`)
	r.config.CopyBytesPerSecond = 200_000
	r.start().same("t")
	r.eventually("progress", func() bool { return r.table("big").Progress > 0 })
	r.eventually("two parts at once", func() bool {
		return r.holds("count(*) = 2 FROM pg_stat_progress_copy WHERE datname = current_database()")
	})
	r.exec("SET lock_timeout = '10s'", "ALTER TABLE big ADD c int")
	require.Equal(t, replica.Loading, r.table("big").State)
	r.stop()
	r.config.CopyBytesPerSecond = 0
	r.start().same("big")
}
