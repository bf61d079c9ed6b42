//go:build bench

package summary

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"

	"accelproxy/accelerator/duck/ducktest"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var clients = flag.Int("clients", 32, "the dashboard's clients")

// crowd has every client run the dashboard's queries without a pause for a period. It returns the queries a second.
func crowd(b *testing.B, name string, connect func() (run func(sql string))) float64 {
	list, runs := queries(b, *board), make([]func(string), *clients)
	for i := range runs {
		runs[i] = connect()
	}
	var all sync.WaitGroup
	times, start := make([][]time.Duration, len(runs)), time.Now()
	for client, run := range runs {
		all.Go(func() {
			random := rand.New(rand.NewPCG(uint64(client), 1))
			for i := client; time.Since(start) < *period; i++ {
				sql, began := expand(random, list[i%len(list)].SQL), time.Now()
				run(sql)
				times[client] = append(times[client], time.Since(began))
			}
		})
	}
	all.Wait()
	sorted := slices.Sorted(slices.Values(slices.Concat(times...)))
	rate := float64(len(sorted)) / time.Since(start).Seconds()
	b.Logf("%s: %.1f queries a second, p50 %s, p99 %s", name, rate,
		sorted[len(sorted)/2].Round(time.Millisecond), sorted[len(sorted)*99/100].Round(time.Millisecond))
	return rate
}

// BenchmarkManyClients runs the proxy with default settings, and again without summaries, so that every query scans.
func BenchmarkManyClients(b *testing.B) {
	db, tables := shop(b)
	besideWriters := func(name, url string) float64 {
		var conns []*pgx.Conn
		stop := writing(b, db, mixed)
		rate := crowd(b, name, func() func(string) {
			conn := pgtest.Connect(b, url)
			conns = append(conns, conn)
			return func(sql string) {
				_, err := conn.PgConn().Exec(b.Context(), sql).ReadAll()
				assert.NoError(b, err, sql)
			}
		})
		b.Logf("  beside %.0f writes a second", stop())
		for _, conn := range conns {
			assert.NoError(b, conn.Close(b.Context()))
		}
		return rate
	}
	// The writers take their share of the cores on every side, though bare DuckDB's copy does not follow them.
	static, stop := ducktest.Shared(b, tables...), writing(b, db, mixed)
	bare := crowd(b, "bare DuckDB, on a static copy", static)
	b.Logf("  beside %.0f writes a second", stop())
	source := besideWriters("PostgreSQL", db.URL)
	for _, c := range []struct {
		name  string
		flags []string
	}{{"default", nil}, {"scanning", []string{"--no-automatic-mqts"}}} {
		proxy := e2e.Start(b, db, append(c.flags, "--tables", "*.*")...)
		proxy.WaitLong(b, len(tables))
		besideWriters(c.name+", warming up", proxy.URL)
		rate := besideWriters(c.name, proxy.URL)
		b.Log("  routes:", pgtest.Value[string](b, pgtest.Connect(b, proxy.URL),
			"SELECT coalesce(string_agg(route || ' ' || n, ', '), 'none') FROM (SELECT route, count(*) AS n FROM accel.queries GROUP BY 1) AS s"))
		b.ReportMetric(rate/bare, "x-duckdb-"+c.name)
		b.ReportMetric(rate/source, "x-postgres-"+c.name)
		proxy.Stop()
	}
	b.ReportMetric(0, "ns/op")
}
