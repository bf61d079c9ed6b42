package incremental_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

func TestFailover(t *testing.T) {
	overBothLogs(t, ownServer(map[string]string{"hot_standby_feedback": "on"}), func(r *rig) {
		r.exec(oneTable)
		first := r.db.Server
		second, err := first.Standby()
		require.NoError(r, err)
		r.Cleanup(second.Close)
		r.Cleanup(r.stop)
		standby := pgtest.Connect(r, second.URL(r.db.Name))
		r.config.Source = strings.Replace(r.config.Source, first.Address(), first.Address()+","+second.Address(), 1)
		before := r.start().same("t")
		hasFailoverSlots := r.holds("current_setting('server_version_num')::int >= 170000")
		if hasFailoverSlots {
			r.eventually("the standby has the slot", func() bool {
				r.exec("SELECT pg_log_standby_snapshot()")
				_, _ = standby.Exec(r.Context(), "SELECT pg_sync_replication_slots()") // It fails while the standby lags.
				return pgtest.Value[bool](r, standby, "SELECT count(*) = 1 FROM pg_replication_slots WHERE synced AND NOT temporary")
			})
		}
		r.exec(change)
		r.fresh("t")

		require.NoError(r, first.Stop())
		r.conn = standby
		r.exec("SELECT pg_promote()", change)
		require.NoError(r, os.WriteFile(filepath.Join(first.Data, "standby.signal"), nil, 0o644))
		require.NoError(r, first.Restart())
		require.Equal(r, hasFailoverSlots, before.Name == r.same("t").Name)
		demoted := r.db.Connect(r)
		r.eventually("the old slot is dropped", func() bool { return pgtest.Value[bool](r, demoted, "SELECT count(*) = 0"+ourSlot) })

		r.stop()
		r.exec(change)
		r.start().same("t")
	})
}

func TestSourceWithNoFreeConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(map[string]string{"max_connections": "14"})(t), oneTable)
	before := r.start().same("t")
	r.eventually("the source is full", func() bool {
		conn, err := pgx.Connect(t.Context(), r.db.URL)
		if err == nil {
			t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
		}
		return err != nil
	})
	r.exec(change, "CREATE TABLE u (id int PRIMARY KEY)")
	require.Equal(t, before.Name, r.same("t", "u").Name)
	r.control(replica.ReloadTables, "*.t")
	r.same("t")
	r.acknowledged()
	require.Empty(t, r.status().Problem)
}
