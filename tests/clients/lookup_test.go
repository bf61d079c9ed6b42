package clients

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func TestNewConnectionsLookUpObeysItsSettings(t *testing.T) {
	db := pgtest.New(t)
	db.Exec(t, readTable)
	proxy := e2e.Serve(t, db)
	lookUp := func() (route string, probed bool) {
		conn := pgtest.Connect(t, proxy.URL)
		defer conn.Close(t.Context())
		require.Equal(t, 1, pgtest.Value[int](t, conn, "SELECT v FROM sales WHERE id = 7", pgx.QueryExecModeSimpleProtocol))
		route = e2e.Route(t, conn)
		// A probe leaves its statement prepared. VALUES is not probed itself.
		return route, pgtest.Value[bool](t, conn, "VALUES (EXISTS (TABLE pg_prepared_statements))", pgx.QueryExecModeSimpleProtocol)
	}
	_, probed := lookUp()
	require.True(t, probed)
	proxy.Await(t, "the look-up is no longer probed", func() bool {
		route, probed := lookUp()
		require.Contains(t, route, "source: no_gain")
		return !probed
	})
	for mode, want := range map[string]string{"eligible": "accelerator", "none": "source: mode_none"} {
		db.Exec(t, "ALTER DATABASE "+db.Name+" SET accel.mode = '"+mode+"'")
		route, _ := lookUp()
		require.Equal(t, want, route)
	}
}
