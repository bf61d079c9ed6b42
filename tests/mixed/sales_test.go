package mixed

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

func sales(b *testing.B) *e2e.Proxy {
	db := pgtest.New(b)
	db.Exec(b, `CREATE TABLE sales AS SELECT i AS id, abs(hashint4(i) % 1000) AS shop, (i / 7.0)::numeric(15, 2) AS price, i / 3::float8 AS ratio,
		timestamp '2020-01-01' + i * interval '1 s' AS sold, md5(i::text) AS note FROM generate_series(1, 5000000) i`,
		"ALTER TABLE sales REPLICA IDENTITY FULL", "VACUUM ANALYZE sales", "CHECKPOINT")
	return e2e.Serve(b, db, "--no-automatic-mqts")
}

// accelerated opens a session whose queries fail unless the accelerator answers them.
func accelerated(b *testing.B, p *e2e.Proxy, importance string) *pgx.Conn {
	conn := pgtest.Connect(b, p.URL)
	_, err := conn.Exec(b.Context(), "SET accel.mode = 'all'; SET accel.importance = '"+importance+"'")
	require.NoError(b, err)
	return conn
}

// drain reads a result, and calls each after every row.
func drain(conn *pgx.Conn, sql string, format int16, each func()) error {
	reader := conn.PgConn().ExecParams(context.Background(), sql, nil, nil, nil, []int16{format})
	for reader.NextRow() {
		each()
	}
	_, err := reader.Close()
	return err
}

// timeRuns times step again and again for a period.
func timeRuns(b *testing.B, period, gap time.Duration, step func() error) (times []time.Duration) {
	for start := time.Now(); time.Since(start) < period; time.Sleep(gap) {
		began := time.Now()
		require.NoError(b, step())
		times = append(times, time.Since(began))
	}
	return times
}

// BenchmarkPriority times a CRITICAL query alone, then beside 8 clients that loop LOW scans.
func BenchmarkPriority(b *testing.B) {
	const (
		scan  = "SELECT count(*) FROM sales WHERE replace(note, 'a', 'bb') LIKE '%b_b_b%' OR replace(note, 'c', 'dd') LIKE '%d_d_d%'"
		short = "SELECT shop, sum(price) FROM sales WHERE id < 2000000 GROUP BY shop"
		long  = "SELECT shop, sum(price) FROM sales WHERE note LIKE '%a%b%' GROUP BY shop"
		pause = 50 * time.Millisecond
	)
	p := sales(b)
	for _, c := range []struct {
		name, sql string
		gap       time.Duration
	}{{"short/spaced", short, pause}, {"short/steady", short, 0}, {"long/spaced", long, pause}, {"long/steady", long, 0}} {
		b.Run(c.name, func(b *testing.B) {
			critical := accelerated(b, p, "1")
			query := func() error { return drain(critical, c.sql, 0, func() {}) }
			require.NoError(b, query())
			idle := timeRuns(b, 5*time.Second, c.gap, query)
			var finished atomic.Int32
			var stopping atomic.Bool
			var clients sync.WaitGroup
			for range 8 {
				low := accelerated(b, p, "5")
				clients.Go(func() {
					for !stopping.Load() && assert.NoError(b, drain(low, scan, 0, func() {})) {
						finished.Add(1)
					}
				})
			}
			time.Sleep(time.Second)
			finished.Store(0)
			loaded := timeRuns(b, 20*time.Second, c.gap, query)
			b.ReportMetric(float64(finished.Load()), "scans_in_20s")
			b.ReportMetric(percentile(idle, 0.95), "idle_p95_ms")
			b.ReportMetric(percentile(loaded, 0.5)/percentile(idle, 0.5), "x_p50")
			b.ReportMetric(percentile(loaded, 0.95)/percentile(idle, 0.95), "x_p95")
			stopping.Store(true)
			clients.Wait()
		})
	}
}

// BenchmarkLargeResult reads 5 million rows from each side, and notes how the memory of proxy and node grows.
func BenchmarkLargeResult(b *testing.B) {
	p := sales(b)
	sides := map[string]*pgx.Conn{"source": p.DB.Connect(b), "default": pgtest.Connect(b, p.URL), "accelerator": accelerated(b, p, "4")}
	for _, c := range []struct {
		name   string
		format int16
		nap    time.Duration
	}{{"text", 0, 0}, {"binary", 1, 0}, {"slow_reader", 0, 10 * time.Millisecond}} {
		b.Run(c.name, func(b *testing.B) {
			for side, conn := range sides {
				var rows, first, most int
				each := func() {
					if rows++; rows%10_000 == 0 {
						time.Sleep(c.nap)
					}
					if rows%500_000 == 0 && side == "accelerator" {
						if most = max(most, p.Memory(b)); first == 0 {
							first = most
						}
					}
				}
				times := timeRuns(b, 5*time.Second, 0, func() error { return drain(conn, "SELECT * FROM sales", c.format, each) })
				b.ReportMetric(percentile(times, 0.5), side+"_ms")
				if side == "accelerator" {
					b.ReportMetric(float64(most-first)/1e6, "MB_grown")
				}
			}
		})
	}
}
