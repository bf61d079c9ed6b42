package cluster

import (
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/trinotest"
)

func TestPriorityAndCancel(t *testing.T) {
	r := newRig(t, shop)
	r.Distribute(t, "public.lines", "order_id")
	mine := " FROM system.runtime.queries WHERE query NOT LIKE '%runtime%' AND query LIKE '%" + r.namespace("SELECT count(*) FROM lines") + "%'"
	for importance, group := range map[string]string{"1": "critical", "4": "normal", "discretionary": "low"} {
		r.pair.Both(t, "SET accel.importance = '"+importance+"'")
		r.pair.OnCluster(t, "SELECT count(*) FROM lines")
		require.Equal(t, "accelproxy."+group, r.trino.Ask(t, "SELECT max_by(array_join(resource_group_id, '.'), created)"+mine))
	}

	running := func() bool {
		return r.trino.Ask(t, "SELECT count(*)"+mine+" AND state NOT IN ('FINISHED', 'FAILED')") != "0"
	}
	ended := make(chan error)
	go func() {
		_, err := r.pair.Proxy.Exec(t.Context(), "SELECT count(*) FROM lines a, lines b, lines c WHERE a.price + b.price + c.price = 1")
		ended <- err
	}()
	r.Await(t, "Trino runs it", running)
	require.NoError(t, r.pair.Proxy.PgConn().CancelRequest(t.Context()))
	var failure *pgconn.PgError
	require.ErrorAs(t, <-ended, &failure)
	require.Equal(t, "57014", failure.Code)
	r.Await(t, "Trino has stopped it", func() bool { return !running() })
	require.Equal(t, "USER_CANCELED", r.trino.Ask(t, "SELECT max_by(error_code, created)"+mine))
	r.pair.OnCluster(t, "SELECT count(*) FROM lines")
}

// It has the cluster to itself, and leaves the tests that run in parallel one worker.
func TestReadsAreFreshAndWholeThroughKills(t *testing.T) {
	trino := trinotest.Shared(t)
	b := newBank(t, pgtest.New(t), trino.Flags(), 1, 100)
	for range 2 {
		b.recovers()
		b.recovers()
		b.killWriter()
	}
	b.recovers()

	trino.Signal(t, "coordinator", syscall.SIGSTOP)
	_, route := b.read()
	trino.Signal(t, "coordinator", syscall.SIGCONT)
	require.True(t, strings.HasPrefix(route, "source: failback"), route)
	b.recovers()

	trino.Signal(t, "worker2", syscall.SIGKILL)
	_, route = b.read()
	require.True(t, strings.HasPrefix(route, "source"), route)
	b.recovers()
	require.NotContains(t, b.Proxy.Log(), "reloading")
	require.Equal(t, "accelerator", e2e.Route(t, b.reader))
}
