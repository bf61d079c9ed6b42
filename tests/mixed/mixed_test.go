package mixed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
)

// Each of pgbench's transactions adds one amount to all three tables. Branch 0 is the reader's own.
const balances = `SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
	(SELECT sum(bbalance) FROM pgbench_branches WHERE bid > 0), (SELECT sum(bbalance) FROM pgbench_branches WHERE bid = 0)`

type bank struct {
	testing.TB
	db    *pgtest.DB
	proxy *e2e.Proxy
	scale string
}

func newBank(tb testing.TB, scale int) *bank {
	db := pgtest.Own(tb, scratch.Options{Settings: map[string]string{"shared_buffers": "1GB", "work_mem": "256MB", "jit": "off"}})
	b := &bank{TB: tb, db: db, scale: fmt.Sprint(scale)}
	out, err := b.pgbench(tb.Context(), "-i", "-q", "-s", b.scale, db.URL).CombinedOutput()
	require.NoError(tb, err, string(out))
	db.Exec(tb, "INSERT INTO pgbench_branches VALUES (0, 0)")
	return b
}

func (b *bank) serve() { b.proxy = e2e.Serve(b, b.db, "--no-automatic-mqts") }

func (b *bank) pgbench(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(b.db.Server.Bin, "pgbench"), args...)
}

// write runs TPC-B at a rate. stop ends it, and returns the time of each transaction.
func (b *bank) write(url string, rate int) (stop func() []time.Duration) {
	// With a script of its own, pgbench does not count the reader's branch as part of the scale.
	script, err := b.pgbench(b.Context(), "--show-script", "tpcb-like").CombinedOutput()
	require.NoError(b, err)
	dir := b.TempDir()
	require.NoError(b, os.WriteFile(filepath.Join(dir, "script"), script, 0o600))
	cmd := b.pgbench(b.Context(), "-n", "-f", "script", "-s", b.scale, "-M", "prepared", "-c", "4", "-R", fmt.Sprint(rate), "-T", "3600", "-l", url)
	cmd.Dir = dir
	require.NoError(b, cmd.Start())
	return func() (times []time.Duration) {
		require.NoError(b, cmd.Process.Kill())
		require.ErrorContains(b, cmd.Wait(), "killed")
		log, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("pgbench_log.", cmd.Process.Pid)))
		require.NoError(b, err)
		for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
			var client, number, micros int64
			_, err := fmt.Sscan(string(line), &client, &number, &micros)
			require.NoError(b, err)
			times = append(times, time.Duration(micros)*time.Microsecond)
		}
		return times
	}
}

// freshReads reads straight after a commit on another connection. It requires that commit, and sums that
// agree, and returns the times of the reads that the accelerator answered.
func (b *bank) freshReads(count int, session ...string) (times []time.Duration) {
	writer, reader := b.db.Connect(b), pgtest.Connect(b, b.proxy.URL)
	_, err := reader.Exec(b.Context(), strings.Join(session, ";"))
	require.NoError(b, err)
	for n := range int64(count) {
		_, err := writer.Exec(b.Context(), "UPDATE pgbench_branches SET bbalance = $1 WHERE bid = 0", n+1)
		require.NoError(b, err)
		var accounts, tellers, branches, seen int64
		began := time.Now()
		require.NoError(b, reader.QueryRow(b.Context(), balances).Scan(&accounts, &tellers, &branches, &seen))
		took := time.Since(began)
		require.Equal(b, []int64{accounts, accounts, n + 1}, []int64{tellers, branches, seen})
		if e2e.Route(b, reader) == "accelerator" {
			times = append(times, took)
		}
	}
	return times
}

func percentile(times []time.Duration, share float64) float64 {
	return slices.Sorted(slices.Values(times))[int(share*float64(len(times)-1))].Seconds() * 1000
}

func TestReadsAreFreshAndAtOneCommit(t *testing.T) {
	b := newBank(t, 1)
	b.serve()
	stop := b.write(b.proxy.URL, 500)
	require.Len(t, b.freshReads(100, "SET accel.mode = 'all'", "SET accel.wait_for_data = 60"), 100)
	require.NotEmpty(t, stop())
}

func BenchmarkFreshRead(b *testing.B) {
	bank := newBank(b, 10)
	bank.serve()
	for name, session := range map[string]string{"default": "", "always_accelerated": "SET accel.mode = 'all'"} {
		b.Run(name, func(b *testing.B) {
			began := time.Now()
			stop := bank.write(bank.db.URL, 1000)
			times := bank.freshReads(300, session)
			b.ReportMetric(float64(len(stop()))/time.Since(began).Seconds(), "tps")
			b.ReportMetric(float64(len(times)), "of_300_accelerated")
			b.ReportMetric(percentile(times, 0.5), "p50_ms")
			b.ReportMetric(percentile(times, 0.99), "p99_ms")
		})
	}
}

// BenchmarkBesideReports loops a report beside 500 tps: first with both on PostgreSQL alone, then through the proxy.
func BenchmarkBesideReports(b *testing.B) {
	const report = `SELECT bid, aid % 10, count(*), avg(abalance), sum(abalance * 1.05) FROM pgbench_accounts JOIN pgbench_branches USING (bid)
		GROUP BY 1, 2 ORDER BY 1, 2`
	bank := newBank(b, 20)
	run := func(url string) (reports, p99 float64) {
		reader, stop := pgtest.Connect(b, url), bank.write(url, 500)
		for began := time.Now(); time.Since(began) < 20*time.Second; reports++ {
			require.Empty(b, e2e.Ask(b, reader, 0, report).Error)
		}
		return reports, percentile(stop(), 0.99)
	}
	directReports, directP99 := run(bank.db.URL)
	bank.serve()
	reports, p99 := run(bank.proxy.URL)
	b.ReportMetric(directP99, "direct_p99_ms")
	b.ReportMetric(p99, "proxy_p99_ms")
	b.ReportMetric(reports/directReports, "x_reports")
}
