package incremental_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/table"
	"accelproxy/internal/replica"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

const (
	oneTable = "CREATE TABLE t (id serial PRIMARY KEY, v int); INSERT INTO t (v) SELECT generate_series(1, 100)"
	change   = "UPDATE t SET v = v + 1 WHERE id % 2 = 0; INSERT INTO t (v) VALUES (0)"
	ourSlot  = " FROM pg_replication_slots WHERE database = current_database()"
)

func ownServer(settings map[string]string) func(testing.TB) *pgtest.DB {
	return func(tb testing.TB) *pgtest.DB { return pgtest.Own(tb, scratch.Options{Settings: settings}) }
}

// acknowledged waits until the slot has passed all that is written so far.
func (r *rig) acknowledged() {
	r.Helper()
	position := pgtest.Value[string](r, r.conn, "SELECT pg_current_wal_lsn()::text")
	r.eventually("the slot moves", func() bool {
		return r.holds("coalesce(max(confirmed_flush_lsn) >= '" + position + "', false)" + ourSlot)
	})
}

func (r *rig) stopAndRelease() {
	r.stop()
	r.eventually("the slot is free", func() bool { return r.holds("NOT active" + ourSlot) })
}

func TestRestartResumes(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable, "CREATE TABLE u (v int); ALTER TABLE u REPLICA IDENTITY FULL")
		before := r.start().same("u", "t")
		for range 2 {
			// One table is applied past the other.
			r.exec(change + "; INSERT INTO u VALUES (1)")
			r.fresh("u")
			r.stop()
			r.exec(change + "; INSERT INTO u VALUES (1)")
			require.Equal(r, before.Name, r.start().same("u", "t").Name)
		}
	})
}

func TestSlotFaults(t *testing.T) {
	overBothLogs(t, pgtest.New, func(r *rig) {
		r.exec(oneTable)
		r.start().same("t")
		name := "'" + pgtest.Value[string](r, r.conn, "SELECT slot_name::text"+ourSlot) + "'"
		for _, fault := range [][]string{
			{change, "SELECT pg_drop_replication_slot(" + name + ")"},
			{change, "SELECT pg_replication_slot_advance(" + name + ", pg_current_wal_lsn())"},
			{change, "SELECT pg_drop_replication_slot(" + name + ")", "SELECT pg_create_logical_replication_slot(" + name + ", 'pgoutput')"},
			{"DROP PUBLICATION accelproxy", change},
			{"DROP PUBLICATION accelproxy", change, "CREATE PUBLICATION accelproxy FOR TABLE t"},
			{"ALTER PUBLICATION accelproxy SET (publish = 'insert')", change},
		} {
			r.Log(fault)
			r.stopAndRelease()
			r.exec(fault...)
			r.start().same("t")
			r.exec(change)
			r.same("t")
		}
	})
}

func TestSourceFaults(t *testing.T) {
	overBothLogs(t, ownServer(nil), func(r *rig) {
		r.exec(oneTable)
		before, server := r.start().same("t"), r.db.Server
		restart := func() {
			require.NoError(r, server.Restart())
			r.conn = r.db.Connect(r)
		}
		// Unapplied changes must not hold up a shutdown.
		r.control(replica.PauseReplication)
		r.exec(change)
		require.NoError(r, server.Stop())
		r.eventually("a problem", func() bool { return r.status().Problem != "" })
		restart()
		r.control(replica.ResumeReplication)
		r.exec(change)
		require.Equal(r, before.Name, r.same("t").Name)

		r.exec(change)
		require.NoError(r, server.Crash())
		restart()
		r.exec(change)
		require.Equal(r, before.Name, r.same("t").Name)

		require.NoError(r, os.WriteFile(filepath.Join(server.Data, "standby.signal"), nil, 0o644))
		restart()
		r.problem("primary")
		r.exec("SELECT pg_promote()", change)
		require.NotEqual(r, before.Name, r.same("t").Name)
	})
}

func TestLargeTransactionSpills(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), "CREATE TABLE t (id int PRIMARY KEY, v text)")
	r.config.Source += "?wal_sender_timeout=2s"
	before := r.start().same("t")
	r.exec(`INSERT INTO t SELECT i, repeat(md5(i::text), 32000) FROM generate_series(1, 90) i;
		UPDATE t SET id = -id; DELETE FROM t WHERE id % 30 <> 0`)
	require.Equal(t, before.Name, r.fresh("t").Name)
}

func TestSecondKeeperIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	before := r.start().same("t")
	second := newRig(t, r.db)
	second.config.Tables = nil
	second.start().problem("another process is using it")
	r.exec(change)
	require.Equal(t, before.Name, r.fresh("t").Name)

	second.stop()
	second.config.Name, second.config.Tables = "accelproxy_2", r.config.Tables
	second.start().same("t")
	require.Equal(t, before.Name, r.same("t").Name)
}

// fullDisk fails commits while it is set.
type fullDisk struct {
	table.Store
	full atomic.Bool
}

type fullDiskTx struct {
	table.Tx
	disk *fullDisk
}

func (d *fullDisk) Begin(ctx context.Context) (table.Tx, error) {
	tx, err := d.Store.Begin(ctx)
	return fullDiskTx{tx, d}, err
}

func (x fullDiskTx) Commit() error {
	if x.disk.full.Load() {
		return errors.New("no space left on device")
	}
	return x.Tx.Commit()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	r, disk := newRig(t, pgtest.New(t), oneTable), new(fullDisk)
	r.wrap = func(s table.Store) table.Store { disk.Store = s; return disk }
	r.start().same("t")
	disk.full.Store(true)
	r.exec(change)
	r.eventually("the copy is given up", func() bool {
		cause := r.refusal("t")
		require.NotEmpty(t, cause)
		return cause == replica.NotAccelerated
	})
	r.problem("no space left")
	disk.full.Store(false)
	r.same("t")

	r.stop()
	require.NoError(t, os.Remove(r.file()))
	r.exec(change)
	r.start().same("t")
}

func TestDivergedCopyIsReloaded(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.New(t), oneTable)
	before := r.start().same("t")
	conn, err := r.duck.Connect()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Exec(t.Context(), "DELETE FROM "+before.Name+" WHERE c1 = 2")
	require.NoError(t, err)
	r.exec(change)
	require.NotEqual(t, before.Name, r.same("t").Name)
	r.eventually("the old copy is dropped", func() bool {
		names, err := r.store.Tables()
		return err == nil && len(names) == 2
	})
}
