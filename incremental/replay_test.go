package incremental_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/store"
	"accelproxy/incremental/source"
	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

// atSnapshot compares the copy as it is now, under an overlay, with what the rig's connection sees of a table.
func (r *rig) atSnapshot(name string) error {
	r.Helper()
	snapshot, err := source.ParseSnapshot(pgtest.Value[string](r, r.conn, "SELECT pg_current_snapshot()::text"))
	require.NoError(r, err)
	request := r.probe(name)
	overlay, err := store.NewOverlay(r.duck)
	require.NoError(r, err)
	defer overlay.Close()
	replay, err := r.keeper.Replay(r.Context(), request, snapshot, false)
	require.NoError(r, err)
	require.NoError(r, replay.Check(r.Context(), request.Tables, nil))
	oid := request.Tables[0].OID
	pinned, err := replay.Apply(overlay, oid)
	if err == nil {
		r.compare(r.conn, &view{Pinned: replica.Pinned{Tables: map[uint32]replica.Table{oid: pinned}}, conn: overlay.Conn()}, name, oid)
	}
	return err
}

// A transaction of another test that ended after the snapshot would count as passed by the copy, so the server is its own.
func TestSnapshotServesUntilItsTableIsPassed(t *testing.T) {
	overBothLogs(t, ownServer(map[string]string{"autovacuum": "off"}), func(r *rig) {
		r.exec(oneTable, "CREATE TABLE u (id int PRIMARY KEY)")
		r.start().same("t", "u")
		applied := func() {
			v, err := r.pin(r.probe("t", "u"))
			require.NoError(r, err)
			v.close()
		}
		r.exec(change, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
		r.db.Exec(r, "INSERT INTO u VALUES (1)")
		applied()
		require.NoError(r, r.atSnapshot("t"))
		require.ErrorContains(r, r.atSnapshot("u"), "moved on")
	})
}
