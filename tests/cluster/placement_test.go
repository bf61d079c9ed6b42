package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/kafkatest"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/trinotest"
)

const placements = "SELECT string_agg(concat_ws(' ', name, state, placement, distribution_key), ', ' ORDER BY name) FROM accel.tables"

func TestTablesMoveThereAndBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, shop, "--tables", "public.orders,public.customers")
	r.WaitLoaded(t)
	for call, message := range map[string]string{
		"'public.orders', 'customer'": "outside the table's replica identity", "'public.orders', 'nothing'": "has no column nothing",
		"'public.lines', 'order_id, n'": "one column", "'public.nothing', 'id'": "no table matches", "'orders', 'id'": "schema.table",
	} {
		require.ErrorContains(t, r.call("set_distribution_key("+call+")"), message)
	}
	require.Equal(t, "public.customers ready node, public.orders ready node", r.value(placements))

	require.NoError(t, r.call("set_distribution_key('public.orders', 'ID')"))
	r.Await(t, "it has moved", func() bool {
		r.pair.Accelerated(t, "SELECT sum(total) FROM orders")
		return strings.HasSuffix(r.value(placements), "ready cluster id")
	})
	r.Distribute(t, "public.lines", "order_id")
	r.pair.OnCluster(t, joined)
	r.pair.OnCluster(t, "SELECT name, sum(total) FROM orders JOIN customers c ON c.id = customer GROUP BY 1 ORDER BY 1")
	require.Equal(t, "public.customers ready both, public.lines ready cluster order_id, public.orders ready cluster id", r.value(placements))
	require.Equal(t, "true", r.value("SELECT (skew BETWEEN 1 AND 1.2 AND files = 4)::text FROM accel.tables WHERE name = 'public.lines'"))
	require.Empty(t, e2e.Fragments(t, r.pair.Proxy, "SELECT count(*) FROM customers"))

	t.Run("a join by the key moves no rows", func(t *testing.T) {
		plan := r.trino.Ask(t, "EXPLAIN WITH SESSION join_distribution_type = 'PARTITIONED' "+e2e.Fragments(t, r.pair.Proxy, joined)[0])
		require.True(t, len(strings.Split(plan, "Fragment ")) > 1 && strings.Count(plan, "RemoteSource") <= 2, plan)
	})
	t.Run("validation", func(t *testing.T) {
		out, err := e2e.Run(t, "validate", "--url", r.URL, "--format=json")
		require.NoError(t, err, out)
		require.Equal(t, 4, strings.Count(strings.ReplaceAll(out, " ", ""), `"grade":"ok"`), out)
	})

	r.DB.Exec(t, "ALTER TABLE lines RENAME order_id TO placed; UPDATE lines SET price = 0 WHERE n = 1")
	r.crash()
	r.heals("SELECT sum(price) FROM lines")
	require.NotContains(t, r.Proxy.Log(), "reloading")
	r.Distribute(t, "public.lines", "n", "public.orders", "none")
	r.pair.OnCluster(t, "SELECT sum(price) FROM lines WHERE n = 2")
	r.Await(t, "orders is back", func() bool { return e2e.Fragments(t, r.pair.Proxy, "SELECT sum(total) FROM orders") == nil })
	r.pair.Accelerated(t, "SELECT sum(total) FROM orders")
	require.Equal(t, "public.customers ready both, public.lines ready cluster n, public.orders ready node", r.value(placements))

	folder := filepath.Join(r.trino.Settings["warehouse"], r.namespace("SELECT count(*) FROM lines"))
	r.Stop()
	without := e2e.Start(t, r.DB, "--data", r.Data)
	without.WaitFor(t, "SELECT reason LIKE '%no cluster is configured%' FROM accel.tables WHERE name = 'public.lines'")
	_, err := without.Pair(t).Proxy.Exec(t.Context(), "CALL accel.set_distribution_key('public.orders', 'id')")
	require.ErrorContains(t, err, "no cluster is configured")
	without.Stop()

	require.DirExists(t, folder)
	out, err := e2e.Run(t, append([]string{"teardown", "--source", r.DB.URL}, r.trino.Flags()...)...)
	require.NoError(t, err, out)
	require.NoDirExists(t, folder)
	require.Equal(t, "0", r.trino.Ask(t, fmt.Sprintf("SELECT count(*) FROM information_schema.schemata WHERE schema_name = '%s'", filepath.Base(folder))))
}

func TestDoctorAndAMissingCluster(t *testing.T) {
	t.Parallel()
	port, err := scratch.FreePort()
	require.NoError(t, err)
	nowhere := fmt.Sprintf("--trino=https://127.0.0.1:%d/iceberg", port)
	r := newRig(t, shop, nowhere)
	require.ErrorContains(t, r.call("set_distribution_key('public.orders', 'id')"), "the cluster cannot be used, so nothing was changed")
	doctor := func(flags ...string) (string, error) {
		return e2e.Run(t, append(append([]string{"doctor", "--source", r.DB.ServiceURL()}, r.trino.Flags()...), flags...)...)
	}
	out, err := doctor()
	require.NoError(t, err, out)
	require.Contains(t, out, "ok   resource groups: a CRITICAL query runs in accelproxy.critical")
	for flag, finding := range map[string]string{
		nowhere: "FIX  Trino", "--trino-password=wrong": "FIX  Trino", "--warehouse=" + t.TempDir() + "/unmounted": "FIX  warehouse",
		fmt.Sprintf("--iceberg-catalog=postgres://127.0.0.1:%d/", port):                  "FIX  Iceberg catalog",
		"--trino=" + strings.Replace(r.trino.Settings["trino"], "/iceberg", "/other", 1): "FIX  round trip",
		"--warehouse=s3://lake": "needs --s3-endpoint", "--warehouse=here": "absolute path", "--trino=http://127.0.0.1/iceberg": "must start with https://",
	} {
		out, err := doctor(flag)
		require.Error(t, err, flag)
		require.Contains(t, out, finding)
		require.NotContains(t, out, r.trino.Settings["trino-password"])
	}
}

func TestOverKafkaToS3(t *testing.T) {
	t.Parallel()
	address, err := kafkatest.FreeAddress()
	require.NoError(t, err)
	broker, err := kafkatest.Start(address, "")
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	s3, flags := trinotest.Shared(t).S3(t)
	r := newRig(t, shop, append(flags, "--kafka", address)...)
	r.Distribute(t, "public.orders", "id", "public.lines", "order_id")
	for round := range 3 {
		r.DB.Exec(t, fmt.Sprintf("UPDATE orders SET total = total + 1 WHERE id %% 9 = %d; DELETE FROM lines WHERE order_id %% 11 = %[1]d", round))
		if round == 1 {
			r.crash()
		}
		r.heals(joined)
	}
	r.WaitFor(t, "SELECT bool_and(files = 4) FROM accel.tables")
	r.pair.OnCluster(t, joined)
	require.NotContains(t, r.Proxy.Log(), "reloading")

	objects := func() (count int) {
		for object := range s3.ListObjectsIter(t.Context(), "lake", minio.ListObjectsOptions{Recursive: true}) {
			require.NoError(t, object.Err)
			count++
		}
		return count
	}
	require.Positive(t, objects())
	r.Stop()
	out, err := e2e.Run(t, append(append([]string{"teardown", "--source", r.DB.URL}, r.trino.Flags()...), flags...)...)
	require.NoError(t, err, out)
	require.Zero(t, objects())
}

// The file is as the first release with a cluster wrote it.
func TestStoredKeysOpen(t *testing.T) {
	t.Parallel()
	db, data := pgtest.New(t), t.TempDir()
	db.Exec(t, shop)
	require.NoError(t, os.WriteFile(filepath.Join(data, "distribution.json"),
		[]byte(`{"Version": 1, "Value": {"Rules": [{"Pattern": "public.*", "Column": "id"}, {"Pattern": "public.c*", "Column": "none"}], "Keys": {}, "Replicated": null}}`), 0o600))
	p := e2e.Serve(t, db, append(trinotest.Shared(t).Flags(), "--data", data)...)
	require.Equal(t, "public.customers ready node, public.lines unsupported cluster id, public.orders ready cluster id", pgtest.Value[string](t, p.Pair(t).Proxy, placements))
}
