package node

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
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
