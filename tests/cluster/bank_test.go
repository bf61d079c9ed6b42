package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// Each of pgbench's transactions adds one amount to both tables. Account 0 counts the reader's own writes.
const balances = `SELECT sum(abalance) - (SELECT sum(bbalance) FROM pgbench_branches), max(bid) FILTER (WHERE aid = 0), count(*) FROM pgbench_accounts`

// bank is pgbench on the source, with its accounts distributed.
type bank struct {
	testing.TB
	*e2e.Proxy
	reader, writer   *pgx.Conn
	accounts, writes int
}

func newBank(tb testing.TB, db *pgtest.DB, flags []string, scale, tps int) *bank {
	pgbench := func(ctx context.Context, args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, filepath.Join(db.Server.Bin, "pgbench"), append(args, db.URL)...)
	}
	out, err := pgbench(tb.Context(), "-i", "-q", "-s", fmt.Sprint(scale)).CombinedOutput()
	require.NoError(tb, err, string(out))
	db.Exec(tb, "INSERT INTO pgbench_accounts VALUES (0, 0, 0)")
	b := &bank{TB: tb, Proxy: e2e.Start(tb, db, append(flags, "--tables", "public.pgbench_branches")...), writer: db.Connect(tb), accounts: scale*100_000 + 1}
	b.Distribute(tb, "public.pgbench_accounts", "aid")
	load := pgbench(tb.Context(), "-n", "-M", "prepared", "-c", "8", "-R", fmt.Sprint(tps), "-T", "86400")
	require.NoError(tb, load.Start())
	tb.Cleanup(func() { _ = load.Wait() })
	b.reader = b.Pair(tb).Proxy
	return b
}

// read requires an answer that is neither torn nor older than a write just before it.
func (b *bank) read() (took time.Duration, route string) {
	b.Helper()
	b.writes++
	_, err := b.writer.Exec(b.Context(), "UPDATE pgbench_accounts SET bid = $1 WHERE aid = 0", b.writes)
	require.NoError(b.TB, err)
	var difference, writes, accounts int
	began := time.Now()
	require.NoError(b.TB, b.reader.QueryRow(b.Context(), balances).Scan(&difference, &writes, &accounts))
	took = time.Since(began)
	require.Equal(b.TB, []int{0, b.writes, b.accounts}, []int{difference, writes, accounts})
	return took, e2e.Route(b.TB, b.reader)
}

// recovers reads until the cluster answers.
func (b *bank) recovers() {
	b.Helper()
	b.Await(b.TB, "the cluster answers", func() bool {
		_, route := b.read()
		return route == "accelerator"
	})
	require.NotEmpty(b.TB, e2e.Fragments(b.TB, b.reader, balances))
}

func (b *bank) killWriter() {
	require.NotContains(b.TB, b.Proxy.Log(), "reloading")
	b.Kill()
	b.Restart(b.TB)
	b.reader = b.Pair(b.TB).Proxy
}
