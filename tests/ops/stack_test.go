package ops

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// Clients fall back to plain text in silence, so no other test would notice the loss of TLS.
func TestTheStackIsSetUpAsProductionIs(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_connections": "on"}})
	db.Exec(t, tables)
	p := e2e.Serve(t, db)
	pair := p.Pair(t)
	pair.Accelerated(t, report)
	require.True(t, pgtest.Value[bool](t, pgtest.Connect(t, p.URL+"?sslmode=require"), "SELECT bool_and(ssl) FROM pg_stat_ssl"))
	require.False(t, pgtest.Value[bool](t, pair.Source, "SELECT rolsuper FROM pg_stat_replication JOIN pg_roles ON oid = usesysid"))
	require.NotEqual(t, "-1", pgtest.Value[string](t, pair.Source, "SHOW max_slot_wal_keep_size"))
	for _, role := range []string{"postgres", scratch.ServiceRole} {
		require.Contains(t, db.Server.Log(), `identity="`+role+`" method=scram-sha-256`)
	}
}
