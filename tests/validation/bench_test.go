package validation

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/e2e"
	"accelproxy/internal/testkit/pgtest"
	"accelproxy/validate"
)

const pgbenchReports = `
SELECT bid, count(*), sum(abalance), min(abalance), avg(abalance) FROM pgbench_accounts GROUP BY bid ORDER BY bid;
SELECT tid, sum(delta), max(mtime) FROM pgbench_history GROUP BY tid;
SELECT aid, abalance FROM pgbench_accounts ORDER BY abalance DESC LIMIT 10;
SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
  (SELECT sum(bbalance) FROM pgbench_branches), (SELECT sum(delta) FROM pgbench_history), now();`

// BenchmarkUnderPgbench requires every item of every run to be ok, while pgbench writes to the source.
func BenchmarkUnderPgbench(b *testing.B) {
	db := pgtest.New(b)
	pgbench := filepath.Join(db.Server.Bin, "pgbench")
	out, err := exec.Command(pgbench, "--initialize", "--scale=4", db.URL).CombinedOutput()
	require.NoError(b, err, string(out))
	db.Exec(b, "ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	p, dir := e2e.Serve(b, db), folder(b, pgbenchReports)

	var progress bytes.Buffer
	load := exec.CommandContext(b.Context(), pgbench, "--no-vacuum", "--protocol=prepared", "--client=8", "--rate=1000", "--time=3600", "--progress=1", db.URL)
	load.Stderr = &progress
	require.NoError(b, load.Start())
	time.Sleep(time.Second)
	good := 0
	for b.Loop() {
		report, _ := runJSON[validate.Report](b, "validate", "--url", p.URL, dir)
		if assert.Equal(b, validate.Tally{OK: 8}, report.Totals, "%+v", report.Items) {
			good++
		}
	}
	require.NoError(b, load.Process.Signal(syscall.SIGTERM))
	_ = load.Wait()

	seconds, sum := regexp.MustCompile(`([\d.]+) tps`).FindAllSubmatch(progress.Bytes(), -1), 0.0
	require.NotEmpty(b, seconds, progress.String())
	for _, second := range seconds {
		tps, _ := strconv.ParseFloat(string(second[1]), 64)
		sum += tps
	}
	b.ReportMetric(sum/float64(len(seconds)), "tps")
	assert.Greater(b, sum/float64(len(seconds)), 950.0, "%d of %d runs were ok, but pgbench fell short of its rate", good, b.N)
	b.ReportMetric(float64(good), "runs-ok")
}
