package incremental_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental"
	"accelproxy/internal/testkit/nettest"
	"accelproxy/internal/testkit/pgtest"
)

func (r *rig) slotIs(temporary string) {
	r.Helper()
	r.eventually("one slot, and temporary is "+temporary, func() bool {
		return r.holds("count(*) = 1 AND bool_and(active AND slot_name NOT LIKE '%spare' AND temporary = " + temporary + ")" + ourSlot)
	})
}

func TestNoSlotWithoutABound(t *testing.T) {
	overBothLogs(t, ownServer(map[string]string{"max_slot_wal_keep_size": "-1"}), func(r *rig) {
		r.exec(oneTable)
		before := r.start().same("t")
		r.stop()
		r.eventually("the slot has gone", func() bool { return r.holds("count(*) = 0" + ourSlot) })
		r.exec(change)
		loaded := r.start().same("t")
		require.NotEqual(r, before.Name, loaded.Name)
		unchanged := func(why string) {
			r.Helper()
			r.exec(change)
			require.Equal(r, loaded.Name, r.same("t").Name, why)
		}

		release, err := incremental.ReserveSlot(r.Context(), r.config)
		require.NoError(r, err)
		defer release()
		r.stop()
		r.exec(change)
		r.config.UnboundedSlot = true
		r.start().slotIs("false")
		unchanged("an upgrade")

		r.stop()
		r.exec(change)
		r.config.UnboundedSlot = false
		r.start().slotIs("true")
		unchanged("a slot that nothing bounds is replaced")

		findings, err := incremental.Doctor(r.Context(), r.config)
		require.NoError(r, err)
		limit := findings[slices.IndexFunc(findings, func(f incremental.Finding) bool { return !f.OK })]
		r.exec(strings.Split(limit.Fix, "\n")...)
		r.slotIs("false")
		unchanged("doctor's fix")
	})
}

func TestTemporarySlotOutlastsTheBroker(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(map[string]string{"max_slot_wal_keep_size": "-1"})(t), oneTable)
	b := r.overKafka()
	gate.Lock()
	defer gate.Unlock()
	r.config.Kafka.Brokers = []string{b.gate}
	shut := b.openGate(t)
	before := r.start().same("t")
	shut()
	r.exec(change)
	r.eventually("only the spare is left", func() bool { return r.holds("count(*) = 1 AND bool_and(slot_name LIKE '%spare')" + ourSlot) })
	defer b.openGate(t)()
	require.Equal(t, before.Name, r.same("t").Name)
}

func TestSilenceEndsATemporarySlot(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(map[string]string{"max_slot_wal_keep_size": "-1"})(t), oneTable)
	path := nettest.Listen(t, "127.0.0.1:0", r.db.Server.Address())
	r.config.Source = strings.Replace(r.config.Source, r.db.Server.Address(), path.Address, 1) + "?wal_sender_timeout=2s"
	r.start().same("t")
	path.Cut()
	r.exec(change)
	r.eventually("the slot has gone", func() bool { return r.holds("count(*) = 0" + ourSlot) })
	path.Mend()
	r.same("t")
}

func TestWALLimitWhileTheSlotIsCreated(t *testing.T) {
	t.Parallel()
	r := newRig(t, ownServer(nil)(t), oneTable)
	r.config.MaxRetainedWAL = 1 << 20
	writer := r.db.Connect(t)
	_, err := writer.Exec(t.Context(), "BEGIN; "+change)
	require.NoError(t, err)
	r.start().problem("creating the replication slot")
	r.eventually("WAL is reserved", func() bool { return r.holds("count(restart_lsn) = 1" + ourSlot) })
	r.exec("SELECT pg_logical_emit_message(true, 'padding', repeat('x', 3000000))")
	position := pgtest.Value[string](t, r.conn, "SELECT pg_current_wal_lsn()::text")
	r.eventually("the WAL is let go", func() bool { return r.holds("coalesce(min(restart_lsn) >= '" + position + "', false)" + ourSlot) })
	_, err = writer.Exec(t.Context(), "COMMIT")
	require.NoError(t, err)
	r.same("t")
}
