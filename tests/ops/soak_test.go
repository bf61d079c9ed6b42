package ops

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

var (
	duration = flag.Duration("duration", 2*time.Minute, "length of BenchmarkSoak, without its failover")
	rate     = flag.Int("rate", 100, "pgbench's transactions a second in BenchmarkSoak")
)

const (
	eventEvery = 4 * time.Second

	soakSchema = `CREATE TYPE mood AS ENUM ('sad', 'glad');
		CREATE TABLE orders (id int PRIMARY KEY, amount numeric(10, 2), mood mood);
		INSERT INTO orders SELECT i, i * 0.37, 'glad' FROM generate_series(1, 20000) i;
		CREATE TABLE marks (id int PRIMARY KEY, n int8); INSERT INTO marks VALUES (1, 0); ANALYZE`
	// Each of pgbench's transactions adds one amount to all three tables.
	balances = `SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
		(SELECT sum(bbalance) FROM pgbench_branches), (SELECT max(n) FROM marks)`
	accountsReport = "SELECT aid % 10, count(*), sum(abalance), avg(abalance), min(abalance) FROM pgbench_accounts GROUP BY 1 ORDER BY 1"
	ordersReport   = "SELECT mood, count(*), sum(amount), avg(amount) FROM orders GROUP BY 1 ORDER BY 1"
	ordersRows     = "SELECT * FROM orders ORDER BY id DESC LIMIT 20"
)

// migrations have # for a number that differs each time.
var migrations = [][]string{
	{"ALTER TABLE orders ADD c# int NOT NULL DEFAULT #", "UPDATE orders SET c# = id WHERE id % 3 = 0"},
	{"ALTER TYPE mood ADD VALUE 'new#' BEFORE 'glad'", "UPDATE orders SET mood = 'new#' WHERE id % 50 = # % 50", "ALTER TYPE mood RENAME VALUE 'new#' TO 'mood#'"},
	{"ALTER TABLE pgbench_accounts ADD extra bool DEFAULT true", "SELECT pg_sleep(1)", "ALTER TABLE pgbench_accounts DROP extra"},
	{"VACUUM FULL pgbench_accounts"},
	{"ALTER TABLE orders ALTER amount TYPE numeric(12, 3) USING amount + 0.001"},
	{"CREATE INDEX CONCURRENTLY by_balance ON pgbench_accounts (abalance)", "DROP INDEX CONCURRENTLY by_balance"},
	{"TRUNCATE orders", "INSERT INTO orders (id, amount, mood) SELECT i, i * 0.11 + #, 'sad' FROM generate_series(1, 20000) i"},
}

type soak struct {
	*testing.B
	*e2e.Proxy
	primary *scratch.Server
	// ordersStill keeps migrations from falling between the two sides of a comparison.
	ordersStill sync.Mutex

	answers, accelerated       atomic.Int64
	reloads, upgrades, changes int
	slowestReturn              time.Duration
}

// BenchmarkSoak is an operator's month in a few minutes: reloads, upgrades and migrations, before and after a
// failover, under pgbench and reports. Any wrong answer fails it, and any client's error outside the failover.
func BenchmarkSoak(b *testing.B) {
	db := pgtest.Own(b, scratch.Options{Settings: map[string]string{"hot_standby_feedback": "on"}})
	s := &soak{B: b, primary: db.Server}
	out, err := exec.Command(filepath.Join(db.Server.Bin, "pgbench"), "-iq", "-s", "2", db.URL).CombinedOutput()
	require.NoError(b, err, "%s", out)
	db.Exec(b, soakSchema)
	source := e2e.Service(b, db)
	standby, err := db.Server.Standby()
	require.NoError(b, err)
	b.Cleanup(standby.Close)
	s.Proxy = e2e.Serve(b, db, "--source", strings.Replace(source, db.Server.Address(), db.Server.Address()+","+standby.Address(), 1))

	s.phase(*duration / 2)
	s.failOver(standby)
	s.phase(*duration / 2)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(s.answers.Load()), "answers")
	b.ReportMetric(100*float64(s.accelerated.Load())/float64(s.answers.Load()), "%accelerated")
	b.ReportMetric(float64(s.reloads), "reloads")
	b.ReportMetric(float64(s.upgrades), "upgrades")
	b.ReportMetric(float64(s.changes), "migrations")
	b.ReportMetric(s.slowestReturn.Seconds(), "s-after-upgrade")
}

func (s *soak) pgbench(length time.Duration, args ...string) error {
	args = append(args, "-n", "-T", fmt.Sprint(int(length.Seconds())), s.URL)
	if out, err := exec.CommandContext(s.Context(), filepath.Join(s.primary.Bin, "pgbench"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("pgbench %v: %w\n%s", args, err, out)
	}
	return nil
}

func (s *soak) pair() (pair e2e.Pair, end func()) {
	pair = e2e.Pair{Proxy: pgtest.Connect(s.B, s.URL), Source: pgtest.Connect(s.B, s.primary.URL(s.DB.Name))}
	pair.Both(s.B, "SET accel.min_cost = 0")
	return pair, func() { _, _ = pair.Proxy.Close(context.Background()), pair.Source.Close(context.Background()) }
}

// phase keeps its first connections to the end, through all its upgrades.
func (s *soak) phase(length time.Duration) {
	ctx, stop := context.WithTimeout(s.Context(), length)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	clients.Go(func() { assert.NoError(s.B, s.pgbench(length, "-M", "prepared", "-c", "4", "-R", fmt.Sprint(*rate))) })
	clients.Go(func() { assert.NoError(s.B, s.pgbench(length, "-C", "-R", "5")) })
	clients.Go(func() {
		pair, end := s.pair()
		defer end()
		for ; ctx.Err() == nil; time.Sleep(time.Second / 4) {
			s.report(pair)
		}
	})
	clients.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Second / 4) {
			pair, end := s.pair()
			s.report(pair)
			end()
		}
	})
	for event := 0; !s.Failed(); event++ {
		select {
		case <-ctx.Done():
			s.awaitAcceleration()
			return
		case <-time.After(eventEvery):
		}
		[]func(){s.reload, s.migrate, s.upgrade, s.migrate}[event%4]()
	}
	s.FailNow()
}

func (s *soak) count(route string) {
	if s.answers.Add(1); route == "accelerator" {
		s.accelerated.Add(1)
	}
}

func (s *soak) report(pair e2e.Pair) {
	mark := pgtest.Value[int64](s.B, pair.Source, "UPDATE marks SET n = n + 1 RETURNING n")
	var accounts, tellers, branches, seen int64
	require.NoError(s.B, pair.Proxy.QueryRow(s.Context(), balances).Scan(&accounts, &tellers, &branches, &seen))
	require.Equal(s.B, []int64{accounts, accounts}, []int64{tellers, branches}, "the tables are at different commits")
	require.GreaterOrEqual(s.B, seen, mark, "the answer is stale")
	s.count(e2e.Route(s.B, pair.Proxy))

	// Only one snapshot gives both engines the same rows while pgbench writes.
	run := func(sql string) { _, err := pair.Proxy.Exec(s.Context(), sql); require.NoError(s.B, err, sql) }
	run("BEGIN ISOLATION LEVEL REPEATABLE READ")
	got := e2e.Ask(s.B, pair.Proxy, 0, accountsReport)
	s.count(e2e.Route(s.B, pair.Proxy))
	run("SET LOCAL accel.mode = 'none'")
	require.Equal(s.B, e2e.Ask(s.B, pair.Proxy, 0, accountsReport), got)
	require.Empty(s.B, got.Error)
	run("COMMIT")

	s.ordersStill.Lock()
	defer s.ordersStill.Unlock()
	s.count(pair.Same(s.B, ordersReport))
	s.count(pair.Same(s.B, ordersRows))
}

func (s *soak) awaitAcceleration() {
	pair, end := s.pair()
	defer end()
	for _, sql := range []string{balances, ordersReport} {
		for deadline := time.Now().Add(e2e.Patience); ; time.Sleep(20 * time.Millisecond) {
			require.Empty(s.B, e2e.Ask(s.B, pair.Proxy, 0, sql).Error)
			route := e2e.Route(s.B, pair.Proxy)
			if route == "accelerator" {
				break
			}
			require.False(s.B, time.Now().After(deadline), "acceleration has not come back: %s", route)
		}
	}
}

func (s *soak) reload() {
	s.reloads++
	s.Signal(s.B, syscall.SIGHUP, reloaded)
}

func (s *soak) upgrade() {
	s.awaitAcceleration()
	s.upgrades++
	began := time.Now()
	s.Upgrade(s.B)
	s.awaitAcceleration()
	s.slowestReturn = max(s.slowestReturn, time.Since(began))
}

func (s *soak) migrate() {
	conn := pgtest.Connect(s.B, s.URL)
	defer conn.Close(context.Background())
	s.changes++
	for _, sql := range migrations[s.changes%len(migrations)] {
		s.ordersStill.Lock()
		_, err := conn.Exec(s.Context(), strings.ReplaceAll(sql, "#", fmt.Sprint(s.changes)))
		s.ordersStill.Unlock()
		require.NoError(s.B, err, sql)
	}
}

// failOver brings the old primary back as a standby, which still answers at the source's first address.
func (s *soak) failOver(standby *scratch.Server) {
	var load sync.WaitGroup
	load.Go(func() { _ = s.pgbench(5*time.Second, "-c", "4", "-R", fmt.Sprint(*rate)) })
	promoted := pgtest.Connect(s.B, standby.URL(s.DB.Name))
	time.Sleep(2 * time.Second)
	_, _ = promoted.Exec(s.Context(), "SELECT pg_sync_replication_slots()") // from PostgreSQL 17
	require.NoError(s.B, s.primary.Stop())
	require.True(s.B, pgtest.Value[bool](s.B, promoted, "SELECT pg_promote()"))
	require.NoError(s.B, os.WriteFile(filepath.Join(s.primary.Data, "standby.signal"), nil, 0o644))
	require.NoError(s.B, s.primary.Restart())
	load.Wait()
	s.primary = standby
	// The first client after the promotion must reach the new primary.
	conn, err := pgx.Connect(s.Context(), s.URL)
	require.NoError(s.B, err)
	defer conn.Close(context.Background())
	require.False(s.B, pgtest.Value[bool](s.B, conn, "SELECT pg_is_in_recovery()"))
}
