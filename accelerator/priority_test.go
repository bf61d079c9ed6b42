package accelerator_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/priority"
)

// BenchmarkCriticalBesideLow times a CRITICAL query alone, then beside 8 clients that loop LOW scans.
func BenchmarkCriticalBesideLow(b *testing.B) {
	dir := b.TempDir()
	node := supervise(b, dir, 0)
	exec(b, node, "CREATE TABLE t AS SELECT i, hash(i) % 1000 AS k, md5(i::VARCHAR) AS s FROM range(6000000) r(i)")
	timed := func(ctx context.Context, level priority.Level, sql string) (time.Duration, error) {
		query := oneColumn(sql)
		query.Priority = level
		began := time.Now()
		_, err := run(ctx, node, query)
		return time.Since(began), err
	}
	const scan = "SELECT count(*) FROM t WHERE regexp_matches(s, '[a-c]{3}[0-4]+f$') OR reverse(s) < '1'"
	for _, c := range []struct {
		name, sql string
		gap       time.Duration
	}{
		{"short/spaced", "SELECT sum(i) FROM t WHERE i < 2000000 GROUP BY k", 50 * time.Millisecond},
		{"short/steady", "SELECT sum(i) FROM t WHERE i < 2000000 GROUP BY k", 0},
		{"long/spaced", "SELECT max(s) FROM t GROUP BY k", 50 * time.Millisecond},
		{"long/steady", "SELECT max(s) FROM t GROUP BY k", 0},
	} {
		p95 := func(b *testing.B, period time.Duration) time.Duration {
			var times []time.Duration
			for began := time.Now(); time.Since(began) < period; time.Sleep(c.gap) {
				took, err := timed(b.Context(), priority.Critical, c.sql)
				require.NoError(b, err)
				times = append(times, took)
			}
			slices.Sort(times)
			return times[len(times)*95/100]
		}
		b.Run(c.name, func(b *testing.B) {
			alone, err := timed(b.Context(), priority.Low, scan)
			require.NoError(b, err)
			idle := p95(b, 4*time.Second)
			ctx, stop := context.WithCancel(b.Context())
			var clients sync.WaitGroup
			var finished atomic.Int32
			for range 8 {
				clients.Go(func() {
					for ctx.Err() == nil {
						if _, err := timed(ctx, priority.Low, scan); err == nil {
							finished.Add(1)
						}
					}
				})
			}
			time.Sleep(time.Second)
			finished.Store(0)
			loaded := p95(b, 12*time.Second)
			stop()
			clients.Wait()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(alone.Seconds()*1e3, "ms-low-alone")
			b.ReportMetric(idle.Seconds()*1e3, "ms-idle-p95")
			b.ReportMetric(loaded.Seconds()/idle.Seconds(), "x-loaded-p95")
			b.ReportMetric(float64(finished.Load()), "low-finished")
		})
	}
}
