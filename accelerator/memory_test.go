package accelerator_test

import (
	"context"
	"strings"
	"testing"

	capi "github.com/duckdb/duckdb-go-bindings"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator"
	"accelproxy/accelerator/duck"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

// TestMemoryBeyondDuckDBsLimit gives DuckDB no limit, so that only the node's own can stop a query.
func TestMemoryBeyondDuckDBsLimit(t *testing.T) {
	node, _ := serveWithin(t, priority.Limits{}, accelerator.NewMemory(64<<20))
	for _, sql := range []string{
		"SELECT 1 IN (" + strings.Repeat("2, ", 10_000) + "3)",
		"SELECT strlen(string_agg(repeat('x', 100) || i, '')) FROM range(30000000) r(i)",
	} {
		_, err := run(t.Context(), node, oneColumn(sql))
		requireRefusal(t, err, replica.TooLarge)
	}
	_, err := run(t.Context(), node, oneColumn("SELECT strlen('"+strings.Repeat("2, ", 100_000)+"')"))
	require.NoError(t, err)
}

// TestAnAbandonedQueryLeavesItsSlot holds DuckDB in a function, where it heeds no interrupt, as when it plans.
func TestAnAbandonedQueryLeavesItsSlot(t *testing.T) {
	node, keeper := serve(t, priority.Limits{Slots: 1})
	entered, release := block(t, keeper.db, "stuck")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := run(ctx, node, oneColumn("SELECT stuck()"))
		ended <- err
	}()
	<-entered
	cancel()
	_, err := run(t.Context(), node, oneColumn("SELECT 1"))
	release()
	require.NoError(t, err)
	require.ErrorIs(t, <-ended, context.Canceled)
}

// block adds a function that returns only once it is released.
func block(t *testing.T, db *duck.DB, name string) (entered <-chan struct{}, release func()) {
	conn, err := db.Connect()
	require.NoError(t, err)
	defer conn.Close()
	calls, released := make(chan struct{}, 8), make(chan struct{})
	require.NoError(t, conn.Register(duck.Function{Name: name, Result: capi.TypeInteger, Call: func(duck.Chunk, *duck.Vector) error {
		calls <- struct{}{}
		<-released
		return nil
	}}))
	return calls, func() { close(released) }
}
