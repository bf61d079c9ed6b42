package cluster

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/trinotest"
)

func TestMain(m *testing.M) { trinotest.Main(m) }

const shop = `CREATE TABLE orders (id int PRIMARY KEY, customer int, total numeric(10, 2));
	CREATE TABLE lines (order_id bigint, n int, price numeric(10, 2), PRIMARY KEY (order_id, n));
	CREATE TABLE customers (id int PRIMARY KEY, name text);
	INSERT INTO orders SELECT i, i % 50, i / 7.0 FROM generate_series(1, 5000) i;
	INSERT INTO lines SELECT i, n, i + n FROM generate_series(1, 5000) i, generate_series(1, 3) n;
	INSERT INTO customers SELECT i, 'c' || i FROM generate_series(0, 49) i; ANALYZE`

const joined = "SELECT customer, count(*), sum(price), avg(total) FROM orders JOIN lines ON order_id = id GROUP BY 1 ORDER BY 1"

// rig is a proxy with a cluster.
type rig struct {
	*testing.T
	*e2e.Proxy
	trino *trinotest.Cluster
	pair  e2e.Pair
}

// newRig accelerates no table yet.
func newRig(t *testing.T, schema string, flags ...string) *rig {
	db, trino := pgtest.New(t), trinotest.Shared(t)
	db.Exec(t, schema)
	r := &rig{T: t, Proxy: e2e.Start(t, db, append(trino.Flags(), flags...)...), trino: trino}
	r.pair = r.Pair(t)
	return r
}

func (r *rig) call(sql string) error {
	_, err := r.pair.Proxy.Exec(r.Context(), "CALL accel."+sql)
	return err
}

func (r *rig) value(sql string) string {
	r.Helper()
	return pgtest.Value[string](r.T, r.pair.Proxy, sql)
}

// heals requires the right answer at once, and in the end from Trino.
func (r *rig) heals(sql string) {
	r.Helper()
	r.Await(r.T, "Trino answers "+sql, func() bool {
		return r.pair.Same(r.T, sql) == "accelerator" && e2e.Fragments(r.T, r.pair.Proxy, sql) != nil
	})
}

func (r *rig) crash() {
	r.Kill()
	r.Restart(r.T)
	r.pair = r.Pair(r.T)
}

var namespaces = regexp.MustCompile(`accelproxy_[0-9a-f]{12}`)

// namespace is where a query's tables lie.
func (r *rig) namespace(sql string) string {
	r.Helper()
	found := e2e.Fragments(r.T, r.pair.Proxy, sql)
	require.NotEmpty(r.T, found)
	return namespaces.FindString(found[0])
}

func (r *rig) files(namespace, pattern string) []string {
	files, err := filepath.Glob(filepath.Join(r.trino.Settings["warehouse"], namespace, pattern))
	require.NoError(r.T, err)
	return files
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
