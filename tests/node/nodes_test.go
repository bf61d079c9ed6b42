package node

import (
	"context"
	"crypto/x509"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/e2e"
	"accelproxy/internal/kafkatest"
	"accelproxy/internal/pgtest"
	"accelproxy/internal/testcert"
)

// cluster is a source, Kafka, a capture, and the nodes that follow it.
type cluster struct {
	db        *pgtest.DB
	kafka     string
	authority testcert.Pair
}

type remote struct {
	*e2e.Process
	name, address string
	args          []string
}

func (c cluster) identity(t *testing.T, usage x509.ExtKeyUsage) []string {
	pair := c.authority.Issue(t, usage)
	return []string{"--node-ca", c.authority.CertFile, "--node-cert", pair.CertFile, "--node-key", pair.KeyFile}
}

func (c cluster) node(t *testing.T, name, tables string) *remote {
	address, err := kafkatest.FreeAddress()
	require.NoError(t, err)
	return &remote{name: name, address: address, args: append([]string{"node", "--source", c.db.URL, "--kafka", c.kafka,
		"--tables", tables, "--data", t.TempDir(), "--node-listen", address}, c.identity(t, x509.ExtKeyUsageServerAuth)...)}
}

func (r *remote) start(t *testing.T) { r.Process = e2e.Launch(t, r.args...) }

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
	address, err := kafkatest.FreeAddress()
	require.NoError(t, err)
	broker, err := kafkatest.Start(address, "")
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	c := cluster{pgtest.New(t), address, testcert.NewAuthority(t)}
	c.db.Exec(t, `CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int); CREATE TABLE notes (id int PRIMARY KEY);
		INSERT INTO accounts SELECT i, 0, 0 FROM generate_series(0, 999) i; INSERT INTO notes VALUES (1), (2)`)
	e2e.Launch(t, "capture", "--source", c.db.URL, "--kafka", c.kafka, "--tables", "public.*", "--data", t.TempDir())
	a, b, late := c.node(t, "a", "public.*"), c.node(t, "b", "public.accounts"), c.node(t, "late", "public.accounts")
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
	var nodes []string
	for _, n := range []*remote{a, b, late} {
		nodes = append(nodes, n.name+"="+n.address)
	}
	var proxy *e2e.Proxy
	var answers reader
	for range 2 {
		proxy = e2e.Start(t, c.db, append(c.identity(t, x509.ExtKeyUsageClientAuth), "--nodes", strings.Join(nodes, ","))...)
		conn := proxy.Pair(t).Proxy
		repeat(t, func() error { return answers.read(conn, &committed) })
	}
	admin := pgtest.Connect(t, proxy.URL)
	served := func(n *remote) int64 {
		return pgtest.Value[int64](t, admin, "SELECT served FROM accel.nodes WHERE name = $1", n.name)
	}
	awaitServing := func(n *remote) {
		before := served(n)
		proxy.Await(t, n.name+" serves", func() bool { return served(n) > before+10 })
	}
	awaitMore := func(count *atomic.Int64) {
		before := count.Load()
		proxy.Await(t, "queries go on", func() bool { return count.Load() > before+10 })
	}

	proxy.WaitFor(t, "SELECT sum(tables_ready) = 3 FROM accel.nodes")
	awaitServing(a)
	awaitServing(b)
	pair := proxy.Pair(t)
	_, err = pair.Proxy.Exec(t.Context(), "SET CURRENT ACCELERATOR = b")
	require.NoError(t, err)
	pair.Accelerated(t, "SELECT count(*) FROM notes")
	late.start(t)
	awaitServing(late)
	require.Equal(t, 1, pgtest.Value[int](t, c.db.Connect(t), "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))

	a.Kill()
	require.NoError(t, syscall.Kill(b.PID, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(b.PID, syscall.SIGCONT) })
	proxy.WaitFor(t, "SELECT array_agg(name) = '{late}' FROM accel.nodes WHERE reachable")
	awaitMore(&answers.accelerated)
	require.NotEqual(t, "accelerator", pair.Same(t, "SELECT count(*) FROM notes"))
	late.Kill()
	awaitMore(&answers.onSource)

	require.NoError(t, syscall.Kill(b.PID, syscall.SIGCONT))
	a.start(t)
	awaitServing(a)
	awaitServing(b)
	t.Logf("%d answers from the nodes and %d from the source, over %d commits", answers.accelerated.Load(), answers.onSource.Load(), committed.Load())
}

func TestNodeNeedsItsCertificates(t *testing.T) {
	out, err := e2e.Run(t, "node", "--source", "postgres://localhost:1/none", "--data", t.TempDir())
	require.Error(t, err)
	require.Contains(t, out, "--node-ca")
	require.Contains(t, out, "needs Kafka")
}
