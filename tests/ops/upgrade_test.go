package ops

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(e2e.Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.False(t, time.Now().After(deadline), "gave up waiting until %s", what)
	}
}

// accelerates requires every answer to be right, and one to come from the accelerator.
func accelerates(t *testing.T, pair e2e.Pair) {
	t.Helper()
	eventually(t, "the report is accelerated", func() bool { return pair.Same(t, report) == "accelerator" })
}

// copies needs log_statement = all.
func copies(db *pgtest.DB) int { return strings.Count(db.Server.Log(), "TO STDOUT") }

// reconnecting writes through a new connection each time, until stop.
func reconnecting(t *testing.T, url string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for ctx.Err() == nil {
			conn, err := pgx.Connect(context.Background(), url)
			if !assert.NoError(t, err) {
				return
			}
			_, err = conn.Exec(context.Background(), "INSERT INTO b SELECT coalesce(max(id), 0) + 1 FROM b")
			assert.NoError(t, err)
			assert.NoError(t, conn.Close(context.Background()))
			time.Sleep(10 * time.Millisecond)
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	for slot, bound := range map[string]string{"permanent": "1GB", "temporary": "-1"} {
		t.Run("with a "+slot+" slot", func(t *testing.T) {
			t.Parallel()
			db := pgtest.Own(t, scratch.Options{Settings: map[string]string{"log_statement": "all", "max_slot_wal_keep_size": bound}})
			db.Exec(t, tables)
			p := e2e.Serve(t, db, "--drain-timeout", e2e.Patience.String())
			oldest, copied := p.Pair(t), copies(db)
			accelerates(t, oldest)
			stop := reconnecting(t, p.URL)
			writer := pgtest.Connect(t, p.URL)
			_, err := writer.Exec(t.Context(), "BEGIN; UPDATE a SET n = 99 WHERE id = 1")
			require.NoError(t, err)
			// Far more rows than fit in the buffers on their way.
			reader := p.Pair(t).Proxy
			_, err = reader.Exec(t.Context(), "SET accel.mode = 'all'")
			require.NoError(t, err)
			rows, err := reader.Query(t.Context(), "SELECT x.id, y.id, x.n, y.n FROM a x, a y WHERE y.id <= 100")
			require.NoError(t, err)
			require.True(t, rows.Next())

			second := p.Upgrade(t)
			middle := p.Pair(t)
			accelerates(t, middle)
			third := p.Upgrade(t)
			newest := p.Pair(t)
			read := 1
			for ; rows.Next(); read++ {
			}
			require.NoError(t, rows.Err())
			require.Equal(t, 5000*100, read)
			_, err = writer.Exec(t.Context(), "COMMIT")
			require.NoError(t, err)
			for _, pair := range []e2e.Pair{newest, middle, oldest} {
				accelerates(t, pair)
			}
			stop()
			require.Equal(t, copied, copies(db))
			require.Equal(t, "200 ok\n", page(t, p.Console+"/readyz"))

			_, err = oldest.Proxy.Exec(t.Context(), "CALL accel.stop_acceleration()")
			require.ErrorContains(t, err, "replaced by an upgrade")
			command(t, p, "acceleration", "off")
			require.Contains(t, oldest.Same(t, report), "acceleration_off")
			command(t, p, "acceleration", "on")
			accelerates(t, oldest)

			for _, conn := range []*pgx.Conn{oldest.Proxy, writer, reader} {
				require.True(t, e2e.Running(p.PID))
				require.NoError(t, conn.Close(t.Context()))
			}
			eventually(t, "the first process has ended", func() bool { return !e2e.Running(p.PID) })
			require.Zero(t, p.Stop())
			out, err := e2e.Run(t, "serve", "--source", db.URL, "--data", p.Data)
			require.Error(t, err)
			require.Contains(t, out, "another accelproxy is using the data folder")

			require.NoError(t, syscall.Kill(third, syscall.SIGTERM))
			eventually(t, "all have ended", func() bool { return !e2e.Running(second) && !e2e.Running(third) })
			require.NoFileExists(t, filepath.Join(p.Data, "accelproxy.pid"))
		})
	}
}

func TestFailedUpgradeChangesNothing(t *testing.T) {
	db, dir := pgtest.New(t), t.TempDir()
	db.Exec(t, tables)
	// What systemd would hear.
	systemd, err := net.ListenPacket("unixgram", filepath.Join(dir, "n"))
	require.NoError(t, err)
	defer systemd.Close()
	heard := func() string {
		message := make([]byte, 100)
		require.NoError(t, systemd.SetReadDeadline(time.Now().Add(e2e.Patience)))
		n, _, err := systemd.ReadFrom(message)
		require.NoError(t, err)
		return string(message[:n])
	}
	path, installed := filepath.Join(dir, "accelproxy.toml"), filepath.Join(dir, "accelproxy")
	install := func(program string) {
		_ = os.Remove(installed)
		require.NoError(t, os.Symlink(program, installed))
	}
	write(t, path, "")
	install(e2e.Binary(t))
	p := e2e.Serve(t, db, "--config", path)
	t.Setenv("NOTIFY_SOCKET", systemd.LocalAddr().String())
	p.Program = installed
	p.Restart(t)
	require.Equal(t, fmt.Sprintf("MAINPID=%d\nREADY=1", p.PID), heard())
	pair := p.Pair(t)
	accelerates(t, pair)

	const failed = "the upgrade failed"
	write(t, path, "tls-cert = 'missing'\ntls-key = 'missing'")
	p.Signal(t, syscall.SIGUSR2, failed)
	write(t, path, "")
	for _, program := range []string{"/bin/false", "/no/such/program"} {
		install(program)
		p.Signal(t, syscall.SIGUSR2, failed)
	}
	require.Equal(t, p.PID, p.InCharge(t))
	pair.Accelerated(t, report)
	p.Pair(t).Accelerated(t, report)

	install(e2e.Binary(t))
	next := p.Upgrade(t)
	require.Equal(t, fmt.Sprintf("MAINPID=%d\nREADY=1", next), heard())
	accelerates(t, pair)
}

func TestControlWhileTheSourceIsFull(t *testing.T) {
	t.Parallel()
	db := pgtest.Own(t, scratch.Options{})
	db.Exec(t, tables)
	p := e2e.Serve(t, db)
	pair := p.Pair(t)
	accelerates(t, pair)
	// Connections that are closing can free a place at any time, so the limit is the role's, and reached for good.
	full := p.URL + "?user=crowded"
	db.Exec(t, "CREATE ROLE crowded LOGIN CONNECTION LIMIT 0")
	_, err := pgx.Connect(t.Context(), full)
	require.ErrorContains(t, err, "53300")
	run := func(args ...string) string {
		out, err := e2e.Run(t, append(args, "--url", full)...)
		require.NoError(t, err, out)
		return out
	}
	require.Regexp(t, `(?s)state +│ running.*lag +│ 00:00:0.*tables_ready +│ 2`, run("status"))
	require.Equal(t, "acceleration is off\n", run("acceleration", "off"))
	require.Contains(t, pair.Same(t, report), "acceleration_off")
	require.Contains(t, run("status", "--json"), `"state":"off"`)
	run("acceleration", "on")
	pair.Accelerated(t, report)

	out, err := e2e.Run(t, "acceleration", "off", "--url", p.URL+"?password=wrong")
	require.Error(t, err)
	require.Contains(t, out, "password authentication failed")
	out, err = e2e.Run(t, "acceleration", "off", "--url", db.URL+"?user=crowded")
	require.Error(t, err)
	require.Contains(t, out, "on the proxy's machine")
	pair.Accelerated(t, report)
}
