package node

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/nettest"
	"accelproxy/internal/testkit/pgtest"
)

// repeat calls step until stop, which the test's end also calls. An error fails the test.
func repeat(tb testing.TB, step func() error) (stop func()) {
	var stopping atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !stopping.Load() {
			if err := step(); err != nil {
				tb.Error(err)
				return
			}
		}
	})
	stop = func() { stopping.Store(true); running.Wait() }
	tb.Cleanup(stop)
	return stop
}

// reader requires of every answer that it be whole and fresh, and counts the answers by engine.
type reader struct {
	accelerated, onSource atomic.Int64
}

func (r *reader) read(conn *pgx.Conn, committed *atomic.Int64) error {
	ctx, before := context.Background(), committed.Load()
	var balance, transfers int64
	var route string
	if err := conn.QueryRow(ctx, "SELECT sum(balance), sum(moves) / 2 FROM accounts").Scan(&balance, &transfers); err != nil {
		return err
	}
	if balance != 0 || transfers < before {
		return fmt.Errorf("balance %d after %d transfers, though %d had committed", balance, transfers, before)
	}
	err := conn.QueryRow(ctx, "SHOW accel.last_route", pgx.QueryExecModeSimpleProtocol).Scan(&route)
	if route == "accelerator" {
		r.accelerated.Add(1)
	} else {
		r.onSource.Add(1)
	}
	return err
}

func TestNodesAreKilledAndCutOffUnderLoad(t *testing.T) {
	c := newCluster(t, `CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int); CREATE TABLE notes (id int PRIMARY KEY);
		INSERT INTO accounts SELECT i, 0, 0 FROM generate_series(0, 999) i; INSERT INTO notes VALUES (1), (2)`)
	a, late := c.node("a", "public.*", c.db.ServiceURL(), c.kafka), c.node("late", "public.accounts", c.db.ServiceURL(), c.kafka)
	b := c.node("b", "public.accounts", c.farSource, c.toKafka.Address)
	a.start(t)
	b.start(t)

	var committed atomic.Int64
	writer := c.db.Connect(t)
	repeat(t, func() error {
		_, err := writer.Exec(context.Background(), `UPDATE accounts SET balance = balance + CASE id WHEN $1 THEN 7 ELSE -7 END, moves = moves + 1
			WHERE id IN ($1, $1 + 500) AND pg_sleep(0.002) IS NOT NULL`, committed.Load()%500)
		committed.Add(1)
		return err
	})
	one, other := c.proxy(a, b, late), c.proxy(a, b, late)
	var answers reader
	for _, p := range []*front{one, other} {
		// The second reader keeps a query on its way to b, for each cut to catch.
		for _, conn := range []*pgx.Conn{p.Pair(t).Proxy, p.preferring(b).Proxy} {
			repeat(t, func() error { return answers.read(conn, &committed) })
		}
	}
	awaitMore := func(count *atomic.Int64) {
		before := count.Load()
		one.Await(t, "queries go on", func() bool { return count.Load() > before+10 })
	}

	other.WaitFor(t, "SELECT sum(tables_ready) = 3 FROM accel.nodes")
	other.awaitServing(a, b)
	pair := other.preferring(b)
	pair.Accelerated(t, "SELECT count(*) FROM notes")
	late.start(t)
	other.awaitServing(late)
	require.Equal(t, 1, pgtest.Value[int](t, c.db.Connect(t), "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))
	for _, procedure := range []string{"set_organizing_keys('public.accounts', 'moves')", "groom_tables('public.accounts')",
		"create_mqt('totals', 'SELECT sum(balance), sum(moves) FROM accounts')"} {
		require.NoError(t, call(t, other.Proxy, procedure))
	}
	one.WaitFor(t, "SELECT uses > 0 FROM accel.mqts")

	t.Log("b answers the proxies, but hears of no commit")
	c.toKafka.Cut()
	before := committed.Load()
	one.Await(t, "b lacks a commit", func() bool { return committed.Load() > before+1 })
	require.NoError(t, answers.read(pair.Proxy, &committed))
	other.WaitFor(t, "SELECT reachable AND lag > '3s' FROM accel.nodes WHERE name = 'b'")
	awaitMore(&answers.accelerated)
	c.toKafka.Mend()
	one.awaitServing(b)

	t.Log("one proxy loses b, and the other does not")
	one.to[b].Cut()
	one.WaitFor(t, "SELECT NOT reachable FROM accel.nodes WHERE name = 'b'")
	one.awaitServing(a)
	other.awaitServing(b)

	t.Log("b is cut off from everything, and the others die")
	paths := []*nettest.Relay{one.to[b], other.to[b], c.toKafka, c.toSource}
	for _, path := range paths {
		path.Cut()
	}
	a.Kill()
	other.WaitFor(t, "SELECT array_agg(name) = '{late}' FROM accel.nodes WHERE reachable")
	awaitMore(&answers.accelerated)
	require.NotEqual(t, "accelerator", pair.Same(t, "SELECT count(*) FROM notes"))
	late.Kill()
	awaitMore(&answers.onSource)

	for _, path := range paths {
		path.Mend()
	}
	a.start(t)
	one.awaitServing(a, b)
	other.awaitServing(a, b)
	t.Logf("%d answers from the nodes and %d from the source, over %d commits", answers.accelerated.Load(), answers.onSource.Load(), committed.Load())
}

func TestNodeNeedsItsCertificates(t *testing.T) {
	out, err := e2e.Run(t, "node", "--source", "postgres://localhost:1/none", "--data", t.TempDir())
	require.Error(t, err)
	require.Contains(t, out, "--node-ca")
	require.Contains(t, out, "needs Kafka")
}
