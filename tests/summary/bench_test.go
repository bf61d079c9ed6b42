//go:build bench

package summary

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/accelerator/duck/ducktest"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var (
	rows   = flag.Int("rows", 20_000_000, "the rows of the table")
	writes = flag.Int("writes", 1000, "transactions a second, of one row each")
	board  = flag.String("board", "dashboard.sql", "the queries: dashboard.sql, or wider.sql for extremes, distinct counts, windows and a large join")
	period = flag.Duration("period", 10*time.Second, "how long each case is timed")
)

// ordersSQL gives both engines the same rows: two years of them, in order of time.
func ordersSQL(first, last string) string {
	return fmt.Sprintf(`SELECT i AS id, date '2023-01-01' + CAST(floor(i * 730.0 / %d) AS int) AS day,
		timestamp '2023-01-01' + floor(i * 63072000.0 / %[1]d) * interval '1 second' AS placed,
		CAST(h %% 200 AS int) AS store, CAST(h %% 1009 %% 20 AS int) AS category,
		CASE h %% 1013 %% 3 WHEN 0 THEN 'web' WHEN 1 THEN 'shop' ELSE 'phone' END AS channel,
		CASE h %% 1019 %% 8 WHEN 0 THEN 'open' WHEN 1 THEN 'returned' ELSE 'shipped' END AS status, CAST(1 + h %% 7 AS int) AS quantity,
		CAST(h %% 49999 * 0.01 AS numeric(12, 2)) AS amount, CAST(h %% 11 * 0.01 AS numeric(4, 2)) AS discount
		FROM (SELECT i, i * 2654435761 %% 4294967291 AS h FROM generate_series(CAST(%s AS bigint), %s) AS g(i)) AS s`, *rows, first, last)
}

func init() {
	choices["channel"], choices["status"], choices["day"] = "web | shop | phone", "open | returned | shipped", "6 * <n>"
}

// dashboard runs the queries in turn for a period, and returns the median time of a round, in milliseconds.
func dashboard(b *testing.B, run func(sql string)) float64 {
	random, list := rand.New(rand.NewPCG(1, 1)), queries(b, *board)
	var rounds []time.Duration
	each := make([]time.Duration, len(list))
	for start := time.Now(); time.Since(start) < *period || len(rounds) < 5; {
		var round time.Duration
		for i, q := range list {
			sql, began := expand(random, q.SQL), time.Now()
			run(sql)
			round, each[i] = round+time.Since(began), each[i]+time.Since(began)
		}
		rounds = append(rounds, round)
	}
	for i := range each {
		each[i] = (each[i] / time.Duration(len(rounds))).Round(100 * time.Microsecond)
	}
	b.Log("mean of each query:", each)
	slices.Sort(rounds)
	return rounds[len(rounds)/2].Seconds() * 1e3
}

// A mix has a letter for each transaction in turn: an insert, an update of one of the latest 100,000 orders, an
// Update of any order, or a Delete of any.
const inserts, mixed = "i", "iuiUiiuiDi"

// writing commits one row at a time until stop is called, which returns the rate that it reached.
func writing(b *testing.B, db *pgtest.DB, mix string) (stop func() float64) {
	const update = "UPDATE orders SET status = 'returned', amount = amount + 1 WHERE id = $1"
	conn := db.Connect(b)
	_, err := conn.Exec(b.Context(), "SET synchronous_commit = off")
	require.NoError(b, err)
	last, insert := pgtest.Value[int64](b, conn, "SELECT max(id) FROM orders"), "INSERT INTO orders "+ordersSQL("$1", "$1")
	ctx, cancel := context.WithCancel(b.Context())
	var writer sync.WaitGroup
	done, began := 0, time.Now()
	writer.Go(func() {
		for ; ctx.Err() == nil && assert.NoError(b, err); done++ {
			time.Sleep(time.Until(began.Add(time.Duration(done) * time.Second / time.Duration(*writes))))
			switch mix[done%len(mix)] {
			case 'i':
				last++
				_, err = conn.Exec(b.Context(), insert, last)
			case 'u':
				_, err = conn.Exec(b.Context(), update, last-rand.Int64N(100_000))
			case 'U':
				_, err = conn.Exec(b.Context(), update, rand.Int64N(last))
			case 'D':
				_, err = conn.Exec(b.Context(), "DELETE FROM orders WHERE id = $1", rand.Int64N(last))
			}
		}
	})
	return func() float64 {
		cancel()
		writer.Wait()
		return float64(done) / time.Since(began).Seconds()
	}
}

// shop loads the source, and returns the statements that give bare DuckDB the same rows.
func shop(b *testing.B) (*pgtest.DB, []string) {
	tables := []string{"CREATE TABLE orders AS " + ordersSQL("1", fmt.Sprint(*rows)),
		"CREATE TABLE stores AS SELECT CAST(i AS int) AS id, 'region ' || i % 12 AS region FROM generate_series(0, 199) AS g(i)"}
	keys := []string{"ALTER TABLE orders ADD PRIMARY KEY (id)", "ALTER TABLE stores ADD PRIMARY KEY (id)"}
	if *board == "wider.sql" {
		tables = append(tables, `CREATE TABLE parcels AS SELECT id, id AS order_id, CAST(id % 1021 % 6 AS int) AS carrier,
			CAST(id % 997 * 0.01 AS numeric(6, 2)) AS fee FROM orders WHERE id % 2 = 0`)
		keys = append(keys, "ALTER TABLE parcels ADD PRIMARY KEY (id)")
	}
	db := pgtest.New(b)
	db.Exec(b, slices.Concat(tables, keys, []string{"VACUUM ANALYZE", "CHECKPOINT"})...)
	return db, tables
}

// BenchmarkDashboard leaves every setting at its default, so the summaries are automatic and no answer is stale,
// except in its last case.
func BenchmarkDashboard(b *testing.B) {
	db, tables := shop(b)
	r := &rig{TB: b, proxy: e2e.Start(b, db, "--tables", "*.*")}
	r.pair = e2e.Pair{Proxy: pgtest.Connect(b, r.proxy.URL), Source: db.Connect(b)}
	r.proxy.WaitLong(b, len(tables))
	run := func(sql string) { require.Empty(b, e2e.Ask(b, r.pair.Proxy, 0, sql).Error) }
	random, list := rand.New(rand.NewPCG(2, 2)), queries(b, *board)
	for range 5 {
		for _, q := range list {
			run(expand(random, q.SQL))
		}
	}
	time.Sleep(time.Second) // The proxy reports twice a second.
	r.proxy.WaitFor(b, "SELECT bool_and(state = 'ready') FROM accel.mqts")
	static := ducktest.Bare(b, tables...)
	syscall.Sync() // Commits would otherwise wait behind the gigabytes that the set-up has written.
	bare := dashboard(b, static)
	b.ReportMetric(bare, "ms-bare-duckdb")
	uses := func() int64 { return pgtest.Value[int64](b, r.pair.Proxy, "SELECT sum(uses)::int8 FROM accel.mqts") }
	for _, c := range []struct{ name, age, mix string }{
		{"idle", "0", ""}, {"inserts", "0", inserts}, {"mixed", "0", mixed}, {"mixed-2s-stale", "2s", mixed},
	} {
		run("SET accel.refresh_age = '" + c.age + "'")
		stop := func() float64 { return 0 }
		if c.mix != "" {
			stop = writing(b, db, c.mix)
		}
		before, ran := uses(), 0
		took := dashboard(b, func(sql string) { ran++; run(sql) })
		b.Logf("%s: %.0f ms a round, %.0f writes a second, %d of %d queries read a summary", c.name, took, stop(), uses()-before, ran)
		b.ReportMetric(bare/took, "x-"+c.name)
	}
	b.Log(pgtest.Value[string](b, r.pair.Proxy, "SELECT format('%s summaries, of %s groups in all', count(*), sum(groups)) FROM accel.mqts WHERE state = 'ready'"))
	b.Log("organizing keys:", pgtest.Value[string](b, r.pair.Proxy, "SELECT coalesce(max(organizing_keys), 'none') FROM accel.tables"))
	run("RESET accel.refresh_age")
	for _, q := range list {
		sql := expand(random, q.SQL)
		require.Equal(b, e2e.Ask(b, r.pair.Source, 0, sql), e2e.Ask(b, r.pair.Proxy, 0, sql), sql)
	}
	b.ReportMetric(0, "ns/op")
}
