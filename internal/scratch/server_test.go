package scratch_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

func TestServerKeepsDataUntilClosed(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"cluster_name": "it's"}, Password: "p@ss"})
	db.Exec(t, "CREATE TABLE kept AS SELECT 7 AS n")
	require.NoError(t, db.Server.Crash())
	require.NoError(t, db.Server.Restart())
	require.Equal(t, "7 logical it's", pgtest.Value[string](t, db.Connect(t),
		"SELECT concat_ws(' ', n, current_setting('wal_level'), current_setting('cluster_name')) FROM kept"))

	_, err := pgx.Connect(t.Context(), "postgres://postgres:wrong@"+db.Server.Address())
	require.ErrorContains(t, err, "28P01")

	db.Server.Close()
	require.NoDirExists(t, db.Server.Dir)
	_, err = pgx.Connect(t.Context(), db.URL)
	require.ErrorContains(t, err, "refused")
}
