package incremental_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/testkit/pgtest"
)

// Each benchmark runs once, and reports its own figures. scripts/bench/replication runs them.

func benchRig(b *testing.B, log string, setup ...string) *rig {
	r := newRig(b, ownServer(map[string]string{"fsync": "on", "shared_buffers": "2GB", "max_wal_size": "20GB",
		"max_locks_per_transaction": "256", "autovacuum": "off", "wal_sender_timeout": "2s"})(b), setup...)
	if log == "kafka" {
		r.overKafka()
	}
	b.ReportMetric(0, "ns/op")
	return r
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func (r *rig) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), filepath.Join(r.db.Server.Bin, name), args...)
	cmd.Env = append(os.Environ(), "PGOPTIONS=-c wal_sender_timeout=60s")
	return cmd
}

// timeRead runs a query over the tables once they are fresh. The query has %s for each of their names.
func (r *rig) timeRead(query string, tables ...string) time.Duration {
	for {
		start, request := time.Now(), r.probe(tables...)
		request.Wait = time.Hour
		v, err := r.pin(request)
		if _, refused := errors.AsType[*replica.Refusal](err); refused {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		require.NoError(r, err)
		defer v.close()
		sql := query
		for _, want := range request.Tables {
			sql = strings.Replace(sql, "%s", v.Tables[want.OID].Name, 1)
		}
		_, err = v.conn.Exec(r.Context(), sql)
		require.NoError(r, err)
		return time.Since(start)
	}
}

func (r *rig) ready(tables ...string) { r.timeRead("SELECT 1", tables...) }

const (
	narrowTable = "CREATE TABLE t (id int PRIMARY KEY, branch int, balance int8)"
	narrowRow   = "i, i % 100, i"
	wideTable   = `CREATE TABLE t (id int PRIMARY KEY, part int, supplier int, line int, quantity numeric(15, 2), price numeric(15, 2),
		discount numeric(15, 2), tax numeric(15, 2), flag char(1), status char(1), shipped date, promised date, received timestamptz,
		instruction char(25), mode char(10), comment varchar(44))`
	wideRow = `i, hashint4(i) % 200000, i % 10000, i % 7, i % 50, abs(hashint4(i)) % 9999999 / 100.0, i % 10 / 100.0, i % 8 / 100.0, 'N', 'O',
		date '1995-01-01' + i % 2500, date '1995-02-01' + i % 2400, timestamptz '1995-01-01' + i * interval '7 s', 'DELIVER IN PERSON', 'TRUCK', md5(i::text)`
)

// debezium has Debezium's embedded engine store its position now. The function that it returns resumes from there,
// and times the changes from the first to the last, which leaves out the JVM's start.
func (r *rig) debezium() func(changes int) time.Duration {
	const version = "3.7.1.Final"
	jars, err := exec.Command("../scripts/jars", "io.debezium:debezium-embedded:"+version, "io.debezium:debezium-connector-postgres:"+version,
		"org.slf4j:slf4j-nop:1.7.36").Output()
	require.NoError(r, err)
	offsets := filepath.Join(r.TempDir(), "offsets")
	drain := func(changes int) time.Duration {
		cmd := exec.CommandContext(r.Context(), "java", "-cp", strings.TrimSpace(string(jars))+"/*", "testdata/Drain.java",
			fmt.Sprint(r.db.Server.Port), r.db.Name, offsets, fmt.Sprint(changes))
		cmd.Stderr = r.Output()
		out, err := cmd.Output()
		require.NoError(r, err)
		took, err := time.ParseDuration(string(out))
		require.NoError(r, err)
		return took
	}
	drain(0)
	return drain
}

func BenchmarkDrain(b *testing.B) {
	// Each backlog is half inserts and half updates of earlier rows.
	for _, load := range []struct {
		name, table, row, update string
		commits, rows            int
	}{
		{"narrow", narrowTable, narrowRow, "balance = 0", 1000, 1000},
		{"wide", wideTable, wideRow, "line = 0", 400, 1000},
		{"small_commits", narrowTable, narrowRow, "balance = 0", 200_000, 1},
	} {
		for _, log := range []string{"direct", "kafka"} {
			b.Run(load.name+"/"+log, func(b *testing.B) {
				r := benchRig(b, log, load.table, fmt.Sprintf("INSERT INTO t SELECT %s FROM generate_series(1, %d) i", load.row, load.commits*load.rows))
				r.start().ready("t")
				r.exec("CHECKPOINT")
				r.acknowledged()
				r.stopAndRelease()
				r.exec("SELECT pg_copy_logical_replication_slot(slot_name, 'peer')" + ourSlot)
				debezium := r.debezium()
				r.exec("SET synchronous_commit = off", fmt.Sprintf(
					`DO $$ BEGIN FOR n IN 0..%[1]d - 1 LOOP
					  INSERT INTO t SELECT %[3]s FROM generate_series((%[1]d + n) * %[2]d + 1, (%[1]d + n + 1) * %[2]d) i;
					  UPDATE t SET %[4]s WHERE id BETWEEN n * %[2]d + 1 AND (n + 1) * %[2]d; COMMIT;
					END LOOP; END $$`, load.commits, load.rows, load.row, load.update), "CHECKPOINT")
				end := pgtest.Value[string](b, r.conn, "SELECT pg_current_wal_lsn()::text")
				peer := timed(func() {
					require.NoError(b, r.program("pg_recvlogical", "-d", r.db.URL, "-S", "peer", "--start", "-E", end, "-F", "0",
						"-o", "proto_version=1", "-o", "publication_names=accelproxy", "-f", os.DevNull).Run())
				})
				theirs := debezium(2 * load.commits * load.rows)
				ours := timed(func() { r.start().ready("t") })
				require.EqualValues(b, 2*load.commits*load.rows, r.status().AppliedRows)
				b.ReportMetric(float64(2*load.commits*load.rows)/ours.Seconds(), "changes/s")
				b.ReportMetric(peer.Seconds()/ours.Seconds(), "x_pg_recvlogical_rate")
				b.ReportMetric(theirs.Seconds()/ours.Seconds(), "x_debezium_rate")
			})
		}
	}
}

func BenchmarkFirstCopy(b *testing.B) {
	r := benchRig(b, "direct", wideTable, "INSERT INTO t SELECT "+wideRow+" FROM generate_series(1, 3000000) i", "VACUUM (FREEZE, ANALYZE) t", "CHECKPOINT")
	peer := timed(func() {
		require.NoError(b, r.program("psql", r.db.URL, "-Xc", "COPY t TO STDOUT (FORMAT binary)").Run())
	})
	ours := timed(func() { r.start().ready("t") })
	b.ReportMetric(3e6/ours.Seconds(), "rows/s")
	b.ReportMetric(ours.Seconds()/peer.Seconds(), "x_COPY_time")
}

// latencies reads 300 times, each straight after a commit, and returns the median and the 99th percentile in ms.
func (r *rig) latencies(write, query string, tables ...string) (median, p99 float64) {
	times := make([]time.Duration, 300)
	for i := range times {
		time.Sleep(30 * time.Millisecond)
		r.exec(write)
		times[i] = r.timeRead(query, tables...)
	}
	slices.Sort(times)
	return times[150].Seconds() * 1000, times[296].Seconds() * 1000
}

func (r *rig) pgbench(args ...string) (stop func()) {
	cmd := r.program("pgbench", append(args, "-n", "-M", "prepared", "-c", "4", "-R", "1000", "-T", "3600", r.db.URL)...)
	require.NoError(r, cmd.Start())
	time.Sleep(2 * time.Second)
	return func() {
		require.NoError(r, cmd.Process.Kill())
		require.ErrorContains(r, cmd.Wait(), "killed")
	}
}

func BenchmarkFreshRead(b *testing.B) {
	tables := []string{"pgbench_accounts", "pgbench_branches", "pgbench_tellers"}
	for _, log := range []string{"direct", "kafka"} {
		b.Run(log, func(b *testing.B) {
			r := benchRig(b, log)
			require.NoError(b, r.program("pgbench", "-i", "-s", "10", r.db.URL).Run())
			r.start().ready(tables...)
			request := r.probe(tables...)
			b.ReportMetric(timed(func() {
				for range 100_000 {
					_, release, err := r.keeper.Pin(b.Context(), request, func() error { return nil })
					require.NoError(b, err)
					release()
				}
			}).Seconds()*10, "idle_pin_µs")
			defer r.pgbench()()
			median, p99 := r.latencies("UPDATE pgbench_accounts SET bid = bid WHERE aid = 1",
				"SELECT (SELECT sum(c3) FROM %s), (SELECT sum(c2) FROM %s), (SELECT sum(c3) FROM %s)", tables...)
			b.ReportMetric(median, "p50_ms")
			b.ReportMetric(p99, "p99_ms")
		})
	}
}

func BenchmarkManyTables(b *testing.B) {
	var alone float64
	for _, count := range []int{1, 500, 2000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := benchRig(b, "direct", fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format(
				'CREATE TABLE t%%s (id int PRIMARY KEY, v int); INSERT INTO t%%1$s SELECT generate_series(1, 1000), 0', i); END LOOP; END $$`, count),
				`CREATE FUNCTION touch(n int) RETURNS void LANGUAGE plpgsql AS
				$$ BEGIN EXECUTE format('UPDATE t%s SET v = v + 1 WHERE id = %s', n, 1 + (random() * 999)::int); END $$`, "ANALYZE")
			b.ReportMetric(timed(func() {
				for r.start(); len(r.status().Tables) == 0 || slices.ContainsFunc(r.status().Tables,
					func(t replica.TableStatus) bool { return t.State != replica.Ready }); {
					time.Sleep(200 * time.Millisecond)
				}
			}).Seconds(), "load_s")
			r.stop()
			b.ReportMetric(timed(func() { r.start().ready("t1") }).Seconds(), "restart_s")
			script := filepath.Join(b.TempDir(), "touch.sql")
			require.NoError(b, os.WriteFile(script, fmt.Appendf(nil, "\\set n random(1, %d)\nSELECT touch(:n)\n", count), 0o600))
			defer r.pgbench("-f", script)()
			median, p99 := r.latencies("SELECT touch(1)", "SELECT sum(c2) FROM %s", "t1")
			if count == 1 {
				alone = median
			}
			b.ReportMetric(median, "p50_ms")
			b.ReportMetric(p99, "p99_ms")
			b.ReportMetric(median/alone, "x_one_table")
			b.ReportMetric(r.status().Lag.Seconds(), "lag_s")
		})
	}
}

func BenchmarkHugeTransaction(b *testing.B) {
	r := benchRig(b, "direct", narrowTable, "INSERT INTO t SELECT "+narrowRow+" FROM generate_series(1, 10000000) i")
	r.start().ready("t")
	ctx, stop := context.WithCancel(b.Context())
	var peak uint64
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	})
	r.exec("UPDATE t SET balance = 0")
	b.ReportMetric(timed(func() { r.ready("t") }).Seconds(), "apply_s")
	stop()
	watcher.Wait()
	require.EqualValues(b, 10_000_000, r.status().AppliedRows)
	require.NotContains(b, r.db.Server.Log(), "replication timeout")
	b.ReportMetric(float64(peak>>20), "peak_heap_MB")
}
