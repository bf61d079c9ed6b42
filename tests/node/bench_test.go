//go:build bench

package node

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck/ducktest"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var pointRows = flag.Int("rows", 50_000_000, "the rows in BenchmarkOrganizingKeys' table")

// median is in milliseconds.
func median(runs int, measure func() time.Duration) float64 {
	times := make([]time.Duration, runs)
	for i := range times {
		times[i] = measure()
	}
	slices.Sort(times)
	return times[runs/2].Seconds() * 1e3
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// BenchmarkOrganizingKeys times a 1% range on either key beside bare DuckDB, and the apply of updates to random
// rows before and after grooming.
func BenchmarkOrganizingKeys(b *testing.B) {
	points := fmt.Sprintf(`CREATE TABLE points AS SELECT i::int AS id, (random() * 1e9)::int AS x, (random() * 1e9)::int AS y,
		(i %% 1000)::int AS v FROM generate_series(1, %d) g(i)`, *pointRows)
	db := pgtest.New(b)
	db.Exec(b, "SET maintenance_work_mem = '2GB'", points, "ALTER TABLE points ADD PRIMARY KEY (id), SET (autovacuum_enabled = off)", "ANALYZE")
	p := e2e.Start(b, db, "--tables", "*.*", "--no-automatic-mqts")
	p.WaitLong(b, 1)
	require.NoError(b, call(b, p, "set_organizing_keys('public.points', 'none')"))
	conn, writer, random := pgtest.Connect(b, p.URL), db.Connect(b), rand.New(rand.NewPCG(1, 1))
	proxied := func(sql string) time.Duration {
		took := timed(func() { require.Empty(b, e2e.Ask(b, conn, 0, sql).Error) })
		require.Equal(b, "accelerator", e2e.Route(b, conn))
		return took
	}
	rangeOn := func(key string) string {
		from := random.IntN(99e7)
		return fmt.Sprintf("SELECT count(*), sum(v) FROM points WHERE %s BETWEEN %d AND %d", key, from, from+1e7)
	}
	// An apply takes what the read after it takes more than the next.
	apply := func(rows int) float64 {
		return median(min(41, 5+10_000/rows), func() time.Duration {
			_, err := writer.Exec(b.Context(), `UPDATE points SET v = v + 1
				WHERE id = ANY (ARRAY(SELECT (random() * $1::int)::int FROM generate_series(1, $2)))`, *pointRows, rows)
			require.NoError(b, err)
			const read = "SELECT count(*) FROM points WHERE x < 0"
			first := proxied(read)
			return first - proxied(read)
		})
	}
	batches, unsorted := []int{1, 10, 100, 1000, 20_000}, map[int]float64{}
	for _, rows := range batches {
		unsorted[rows] = apply(rows)
	}
	b.ReportMetric(timed(func() {
		require.NoError(b, call(b, p, "set_organizing_keys('public.points', 'x, y')"))
		require.NoError(b, call(b, p, "groom_tables('public.points')"))
	}).Seconds(), "s-groom")
	for _, rows := range batches {
		sorted := apply(rows)
		b.Logf("applying %d updates: %.1f ms unsorted, %.1f ms sorted", rows, unsorted[rows], sorted)
		b.ReportMetric(sorted/unsorted[rows], fmt.Sprint("x-slower-apply-", rows))
	}
	run := ducktest.Bare(b, points)
	for _, key := range []string{"x", "y"} {
		bare := median(41, func() time.Duration { return timed(func() { run(rangeOn(key)) }) })
		sorted := median(201, func() time.Duration { return proxied(rangeOn(key)) })
		b.Logf("a range on %s: %.1f ms in bare DuckDB, %.1f ms through the proxy", key, bare, sorted)
		b.ReportMetric(bare/sorted, "x-faster-"+key)
	}
	b.ReportMetric(0, "ns/op")
}
