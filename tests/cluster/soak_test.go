//go:build bench

package cluster

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/internal/testkit/trinotest"
)

var minutes = flag.Int("minutes", 20, "how long pgbench runs")

// BenchmarkSoak reads beside 1,000 tps, kills the writer at a fifth and at three fifths of the time, and a worker at two.
func BenchmarkSoak(b *testing.B) {
	trino, err := trinotest.Start("--full-speed", "--heap", "2g")
	require.NoError(b, err)
	b.Cleanup(trino.Close)
	db := pgtest.Own(b, scratch.Options{Settings: map[string]string{"shared_buffers": "1GB", "jit": "off"}})
	bank := newBank(b, db, trino.Flags(), 10, 1000)
	bank.recovers()
	committed := func() int { return pgtest.Value[int](b, bank.writer, "SELECT count(*) FROM pgbench_history") }
	var all []time.Duration
	percentile := func(times []time.Duration, p int) time.Duration {
		return slices.Sorted(slices.Values(append(times, 0)))[len(times)*p/100].Round(time.Millisecond)
	}
	fmt.Println("minute   tps  reads  on source      p50      p95  files, mean  files, most  in warehouse")
	for minute := range *minutes {
		switch minute {
		case *minutes / 5, *minutes * 3 / 5:
			bank.killWriter()
		case *minutes * 2 / 5:
			trino.Signal(b, "worker2", syscall.SIGKILL)
		}
		var times []time.Duration
		began, before, onSource, files, most := time.Now(), committed(), 0, 0, 0
		for time.Since(began) < time.Minute {
			took, route := bank.read()
			if route != "accelerator" {
				onSource++
				time.Sleep(time.Second - took)
				continue
			}
			now := pgtest.Value[int](b, bank.reader, "SELECT files FROM accel.tables WHERE placement = 'cluster'")
			times, files, most = append(times, took), files+now, max(most, now)
		}
		stored, _ := filepath.Glob(filepath.Join(trino.Settings["warehouse"], "*", "*"))
		all = append(all, times...)
		fmt.Printf("%6d %5.0f %6d %10d %8s %8s %12d %12d %13d\n", minute+1, float64(committed()-before)/time.Since(began).Seconds(),
			len(times), onSource, percentile(times, 50), percentile(times, 95), files/max(len(times), 1), most, len(stored))
	}
	require.NotContains(b, bank.Proxy.Log(), "reloading")
	fmt.Printf("%d reads on the cluster, none stale or torn: p50 %s, p95 %s, p99 %s\n", len(all), percentile(all, 50), percentile(all, 95), percentile(all, 99))
}
