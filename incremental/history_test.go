package incremental_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

// whileDown works on the source's files.
func (r *rig) whileDown(work func(data string)) {
	r.Helper()
	require.NoError(r, r.db.Server.Stop())
	work(r.db.Server.Data)
	require.NoError(r, r.db.Server.Restart())
	r.conn = r.db.Connect(r)
}

func (r *rig) diskSnapshot(name string) {
	r.whileDown(func(data string) { require.NoError(r, exec.Command("cp", "-a", data, data+name).Run()) })
}

func (r *rig) restoreDisk(name string) {
	r.whileDown(func(data string) {
		require.NoError(r, os.RemoveAll(data))
		require.NoError(r, exec.Command("cp", "-a", data+name, data).Run())
	})
}

func TestRestoredSource(t *testing.T) {
	// The new history passes the old one's end before the Keeper can look.
	const outgrow = "SELECT pg_logical_emit_message(false, 'padding', repeat('x', 1000000)); CHECKPOINT"
	overBothLogs(t, ownServer(nil), func(r *rig) {
		r.exec(oneTable)
		before := r.start().same("t")
		r.diskSnapshot("early")
		require.Equal(r, before.Name, r.same("t").Name, "a restart reloads nothing")
		for _, histories := range [][2]string{
			{"UPDATE t SET v = 666 WHERE id = 1", "UPDATE t SET v = 667 WHERE id = 1"},
			// Neither sends a change, and both leave the same catalog.
			{"ALTER TABLE t ALTER v TYPE int8 USING v + 1", "ALTER TABLE t ALTER v TYPE int8 USING v + 2"},
		} {
			r.exec(histories[0])
			r.same("t")
			r.acknowledged()
			r.stop()
			r.restoreDisk("early")
			r.exec(histories[1], outgrow)
			r.start().same("t")
			r.stop()
			r.restoreDisk("early")
			r.start().same("t")
		}
		r.exec(change)
		r.same("t")
		r.restoreDisk("early")
		r.same("t")
	})
}

func TestDatabaseRecreated(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable)
		r.config.Source, r.config.Kafka.Topic = r.db.URL, ""
		r.start().same("t")
		admin := pgtest.Connect(r, r.db.Server.URL("postgres"))
		_, err := admin.Exec(r.Context(), "ALTER DATABASE "+r.db.Name+" ALLOW_CONNECTIONS false")
		require.NoError(r, err)
		r.eventually("the database is dropped", func() bool {
			pgtest.Value[int](r, admin, "SELECT count(pg_terminate_backend(pid, 2000)) FROM pg_stat_activity WHERE datname = $1", r.db.Name)
			_, err := admin.Exec(r.Context(), "DROP DATABASE "+r.db.Name)
			return err == nil
		})
		_, err = admin.Exec(r.Context(), "CREATE DATABASE "+r.db.Name)
		require.NoError(r, err)
		r.conn = r.db.Connect(r)
		r.exec(oneTable, change)
		r.same("t")
	})
}
