package summary

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/namedsql"
	"accelproxy/internal/testkit/pgtest"
)

// rig is a proxy, with a session on each side.
type rig struct {
	testing.TB
	proxy *e2e.Proxy
	pair  e2e.Pair
}

// bypassing lets the service role, which the tests share, copy tables under row security.
var bypassing sync.Once

func serve(tb testing.TB, setup ...string) *rig {
	db := pgtest.New(tb)
	db.Exec(tb, setup...)
	bypassing.Do(func() {
		e2e.Service(tb, db)
		db.Exec(tb, "ALTER ROLE "+scratch.ServiceRole+" BYPASSRLS")
	})
	r := &rig{TB: tb, proxy: e2e.Serve(tb, db)}
	r.pair = r.proxy.Pair(tb)
	return r
}

func file(tb testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(tb, err)
	return string(text)
}

func queries(tb testing.TB, name string) []namedsql.Query {
	list, err := namedsql.Read(filepath.Join("testdata", name))
	require.NoError(tb, err)
	return list
}

// write goes past the proxy.
func (r *rig) write(sql string) {
	r.Helper()
	_, err := r.pair.Source.Exec(r.Context(), sql)
	require.NoError(r, err, sql)
}

func (r *rig) tryCreate(name, sql string) error {
	_, err := r.pair.Proxy.Exec(r.Context(), "CALL accel.create_mqt($1, $2)", name, sql)
	return err
}

func (r *rig) create(name, sql string) {
	r.Helper()
	require.NoError(r, r.tryCreate(name, sql), sql)
}

// summaryOf names the summary that a query would read, or "none".
func (r *rig) summaryOf(sql string) string {
	r.Helper()
	rows, _ := r.pair.Proxy.Query(r.Context(), "EXPLAIN ACCELERATION "+sql, pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(r, err, sql)
	for _, line := range lines {
		if name, ok := strings.CutPrefix(line, "Materialized query table: "); ok {
			return name
		}
	}
	return "none"
}

// uses requires PostgreSQL's answer from the accelerator, by way of the named summary.
func (r *rig) uses(name, sql string) {
	r.Helper()
	r.pair.Accelerated(r, sql)
	require.Equal(r, name, r.summaryOf(sql), sql)
}

// comesToUse waits for a summary whose name starts so, and requires PostgreSQL's answer all along.
func (r *rig) comesToUse(prefix, sql string) (name string) {
	r.Helper()
	r.proxy.Await(r, "a query uses "+prefix+": "+sql, func() bool {
		r.pair.Same(r, sql)
		name = r.summaryOf(sql)
		return strings.HasPrefix(name, prefix)
	})
	r.uses(name, sql)
	return name
}

func (r *rig) restart() {
	r.proxy.Kill()
	r.proxy.Restart(r)
	r.pair = r.proxy.Pair(r)
}
