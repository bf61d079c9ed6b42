package clients

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

const (
	readTable  = "CREATE TABLE sales (id int PRIMARY KEY, v int); INSERT INTO sales SELECT generate_series(1, 1000), 1"
	sumOfSales = "SELECT sum(v) FROM sales"
)

func eager(b *testing.B, url string) *pgx.Conn {
	conn := pgtest.Connect(b, url)
	_, err := conn.Exec(b.Context(), "SET accel.mode = 'eligible'")
	require.NoError(b, err)
	return conn
}

// timeReport returns the milliseconds that the report took, and whether the accelerator answered.
func timeReport(b *testing.B, conn *pgx.Conn) (ms float64, accelerated bool) {
	start := time.Now()
	require.Equal(b, 1000, pgtest.Value[int](b, conn, sumOfSales))
	return time.Since(start).Seconds() * 1000, e2e.Route(b, conn) == "accelerator"
}

// BenchmarkIdleConnections counts the growth of the proxy's resident memory, uncollected garbage included.
// Each connection has first had a report accelerated, and 100 KB relayed each way.
func BenchmarkIdleConnections(b *testing.B) {
	const count = 1000
	for _, sslmode := range []string{"disable", "require"} {
		b.Run("sslmode="+sslmode, func(b *testing.B) {
			db := pgtest.Own(b, scratch.Options{Settings: map[string]string{"max_connections": "1100"}})
			db.Exec(b, readTable)
			db.URL += "?sslmode=" + sslmode
			proxy := e2e.Serve(b, db, "--no-automatic-mqts")
			process, err := procfs.NewProc(proxy.PID)
			require.NoError(b, err)
			residentAfter := func(connections int) float64 {
				for range connections {
					conn := eager(b, proxy.URL)
					_, accelerated := timeReport(b, conn)
					require.True(b, accelerated)
					pgtest.Value[[]byte](b, conn, "SELECT $1::bytea", make([]byte, 100<<10))
				}
				stat, err := process.Stat()
				require.NoError(b, err)
				return float64(stat.ResidentMemory())
			}
			before := residentAfter(10)
			b.ReportMetric((residentAfter(count)-before)/count/1024, "KB/connection")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkUnreadTables reads one small table, alone and among others that are accelerated too.
func BenchmarkUnreadTables(b *testing.B) {
	for _, others := range []int{0, 2000} {
		b.Run(fmt.Sprint(others), func(b *testing.B) {
			db := pgtest.Own(b, scratch.Options{})
			db.Exec(b, readTable, fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format(
				'CREATE TABLE t%%s (id int PRIMARY KEY, v int); INSERT INTO t%%1$s SELECT generate_series(1, 1000), 0', i); COMMIT; END LOOP; END $$`, others), "ANALYZE")
			start := time.Now()
			proxy := e2e.Serve(b, db, "--no-automatic-mqts")
			b.ReportMetric(time.Since(start).Seconds(), "load_s")
			var serving, accelerating, reports []float64
			for range 5 {
				proxy.Stop()
				start = time.Now()
				proxy.Restart(b)
				conn := eager(b, proxy.URL)
				serving = append(serving, time.Since(start).Seconds()*1000)
				proxy.Await(b, "it accelerates", func() bool { _, accelerated := timeReport(b, conn); return accelerated })
				accelerating = append(accelerating, time.Since(start).Seconds()*1000)
				for range 300 {
					ms, accelerated := timeReport(b, conn)
					require.True(b, accelerated)
					reports = append(reports, ms)
				}
			}
			b.ReportMetric(median(serving), "serving_ms")
			b.ReportMetric(median(accelerating), "accelerating_ms")
			b.ReportMetric(median(reports), "report_ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
