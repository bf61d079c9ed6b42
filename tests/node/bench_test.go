package node

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/e2e"
	"accelproxy/internal/pgtest"
)

var pointRows = flag.Int("rows", 50_000_000, "the rows in BenchmarkOrganizingKeys' table")

// client's queries fail unless the accelerator answers them.
func client(b *testing.B, p *e2e.Proxy, importance string) *pgx.Conn {
	conn := pgtest.Connect(b, p.URL)
	for _, sql := range []string{"SET accel.mode = 'all'", "SET accel.importance = '" + importance + "'"} {
		_, err := conn.Exec(b.Context(), sql)
		require.NoError(b, err)
	}
	return conn
}

func drain(conn *pgx.Conn, sql string) error {
	reader := conn.PgConn().ExecParams(context.Background(), sql, nil, nil, nil, nil)
	_, err := reader.Close()
	return err
}

// percentile times step again and again for a period, in milliseconds.
func percentile(b *testing.B, p int, period, gap time.Duration, step func() error) float64 {
	var times []time.Duration
	for start := time.Now(); time.Since(start) < period; time.Sleep(gap) {
		began := time.Now()
		require.NoError(b, step())
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)*p/100].Seconds() * 1e3
}

func sales(b *testing.B) *e2e.Proxy {
	db := pgtest.New(b)
	db.Exec(b, `CREATE TABLE sales AS SELECT i AS id, abs(hashint4(i) % 1000) AS shop, (i / 7.0)::numeric(15, 2) AS price, i / 3::float8 AS ratio,
		timestamp '2020-01-01' + i * interval '1 s' AS sold, md5(i::text) AS note FROM generate_series(1, 5000000) i`,
		"ALTER TABLE sales REPLICA IDENTITY FULL", "VACUUM ANALYZE sales")
	return e2e.Serve(b, db, "--no-automatic-mqts")
}

// BenchmarkPriority times a CRITICAL query alone, then beside 8 clients that loop LOW scans.
func BenchmarkPriority(b *testing.B) {
	p := sales(b)
	const scan = "SELECT count(*) FROM sales WHERE replace(note, 'a', 'bb') LIKE '%b_b_b%' OR replace(note, 'c', 'dd') LIKE '%d_d_d%'"
	for _, c := range []struct {
		name, sql string
		gap       time.Duration
	}{
		{"short/spaced", "SELECT shop, sum(price) FROM sales WHERE id < 2000000 GROUP BY shop", 50 * time.Millisecond},
		{"short/steady", "SELECT shop, sum(price) FROM sales WHERE id < 2000000 GROUP BY shop", 0},
		{"long/spaced", "SELECT shop, sum(price) FROM sales WHERE note LIKE '%a%b%' GROUP BY shop", 50 * time.Millisecond},
		{"long/steady", "SELECT shop, sum(price) FROM sales WHERE note LIKE '%a%b%' GROUP BY shop", 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			critical := client(b, p, "1")
			query := func() error { return drain(critical, c.sql) }
			b.ReportMetric(percentile(b, 50, 2*time.Second, 0, func() error { return drain(critical, scan) }), "ms-scan-alone")
			idle := percentile(b, 95, 5*time.Second, c.gap, query)
			var finished atomic.Int32
			var stops []func()
			for range 8 {
				low := client(b, p, "5")
				stops = append(stops, repeat(b, func() error { defer finished.Add(1); return drain(low, scan) }))
			}
			time.Sleep(time.Second)
			finished.Store(0)
			loaded := percentile(b, 95, 30*time.Second, c.gap, query)
			b.ReportMetric(float64(finished.Load()), "scans-in-30s")
			b.ReportMetric(idle, "ms-idle-p95")
			b.ReportMetric(loaded/idle, "x-loaded-p95")
			b.ReportMetric(0, "ns/op")
			for _, stop := range stops {
				go stop()
			}
		})
	}
}

// BenchmarkLargeResult reads 5 million rows from each side.
func BenchmarkLargeResult(b *testing.B) {
	p := sales(b)
	for side, conn := range map[string]*pgx.Conn{"source": p.DB.Connect(b), "accelerator": client(b, p, "4")} {
		b.ReportMetric(percentile(b, 50, 8*time.Second, 0, func() error { return drain(conn, "SELECT * FROM sales") }), "ms-"+side)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkOrganizingKeys times a 1% range on either key, and the apply of 1,000 updates, before and after grooming.
func BenchmarkOrganizingKeys(b *testing.B) {
	db := pgtest.New(b)
	db.Exec(b, fmt.Sprintf(`CREATE TABLE points AS SELECT i AS id, (random() * 1e9)::int AS x, (random() * 1e9)::int AS y, i %% 1000 AS v
		FROM generate_series(1, %d) i`, *pointRows), "ALTER TABLE points ADD PRIMARY KEY (id)")
	p := e2e.Serve(b, db, "--no-automatic-mqts")
	require.NoError(b, call(b, p, "set_organizing_keys('public.points', 'none')"))
	conn, writer, random := client(b, p, "4"), db.Connect(b), rand.New(rand.NewPCG(1, 1))
	measure := func(when string) {
		for _, key := range []string{"x", "y"} {
			b.ReportMetric(percentile(b, 50, 4*time.Second, 0, func() error {
				from := random.IntN(99e7)
				return drain(conn, fmt.Sprintf("SELECT count(*), sum(v) FROM points WHERE %s BETWEEN %d AND %d", key, from, from+1e7))
			}), "ms-"+key+"-"+when)
		}
		var applies []time.Duration
		for range 15 {
			_, err := writer.Exec(b.Context(), "UPDATE points SET v = v + 1 WHERE id = ANY (ARRAY(SELECT (random() * $1::int)::int FROM generate_series(1, 1000)))", *pointRows)
			require.NoError(b, err)
			began := time.Now()
			require.NoError(b, drain(conn, "SELECT count(*) FROM points WHERE x < 0"))
			applies = append(applies, time.Since(began))
		}
		slices.Sort(applies)
		b.ReportMetric(applies[len(applies)/2].Seconds()*1e3, "ms-apply-"+when)
	}
	measure("before")
	began := time.Now()
	require.NoError(b, call(b, p, "set_organizing_keys('public.points', 'x, y')"))
	require.NoError(b, call(b, p, "groom_tables('public.points')"))
	b.ReportMetric(time.Since(began).Seconds(), "s-groom")
	measure("after")
	b.ReportMetric(0, "ns/op")
}
