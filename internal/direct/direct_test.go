package direct_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/direct"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

// After a failover, the first host of a URL is a standby.
func TestConnectPassesOverAStandby(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{})
	standby, err := db.Server.Standby()
	require.NoError(t, err)
	t.Cleanup(standby.Close)
	url := strings.Replace(db.URL, db.Server.Address(), standby.Address()+","+db.Server.Address(), 1)

	primary, err := direct.Connect(t.Context(), url, "test")
	require.NoError(t, err)
	defer primary.Close(t.Context())
	require.False(t, pgtest.Value[bool](t, primary, "SELECT pg_is_in_recovery()"))

	first, err := direct.ConnectAny(t.Context(), url, "test")
	require.NoError(t, err)
	defer first.Close(t.Context())
	require.True(t, pgtest.Value[bool](t, first, "SELECT pg_is_in_recovery()"))

	_, err = direct.Connect(t.Context(), standby.URL(db.Name), "test")
	require.ErrorContains(t, err, "it is a standby")
}
