package accelerator_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/accelerator"
	"accelproxy/accelerator/link"
	"accelproxy/accelerator/supervisor"
	"accelproxy/internal/replica"
)

const childCommand = "child"

var quiet = slog.New(slog.DiscardHandler)

func runChild() {
	supervisor.Child(func(ctx context.Context, config accelerator.Config, listener net.Listener) error {
		return accelerator.Run(ctx, config, listener, func(_ context.Context, c accelerator.Copy) (replica.Keeper, func(), error) {
			return &staticKeeper{db: c.DB}, func() {}, nil
		}, quiet)
	})
}

func supervise(t testing.TB, dir string, patience time.Duration) *supervisor.Supervisor {
	t.Helper()
	s, err := supervisor.Start(supervisor.Config{DataDir: dir, Databases: []link.Database{{}}, Args: []string{childCommand}, Patience: patience, Logger: quiet},
		accelerator.Config{DataDir: dir})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// awaitTables waits for a node other than process old to answer with this many tables.
func awaitTables(t *testing.T, s *supervisor.Supervisor, old int, want string) {
	t.Helper()
	eventually(t, func() bool {
		if s.PID() == old {
			return false
		}
		got, err := run(t.Context(), s, oneColumn("SELECT count(*) FROM duckdb_tables()"))
		return err == nil && lines(got)[0] == want
	})
}

func TestKilledOrHungNodeRestartsWithItsCopy(t *testing.T) {
	s := supervise(t, t.TempDir(), time.Second)
	exec(t, s, "CREATE TABLE t (v INTEGER)")
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGKILL, syscall.SIGTERM} {
		cursor, err := pin(t, s).Query(oneColumn(endlessScan))
		require.NoError(t, err)
		old := s.PID()
		require.NoError(t, syscall.Kill(old, signal))
		_, err = cursor.Next(t.Context())
		require.Regexp(t, "no connection to the node|the node did not answer", err)
		awaitTables(t, s, old, "1")
	}
	last := s.PID()
	s.Close()
	require.ErrorIs(t, syscall.Kill(last, 0), syscall.ESRCH)
}

func TestRepeatedCrashesDiscardTheCopy(t *testing.T) {
	s := supervise(t, t.TempDir(), 0)
	exec(t, s, "CREATE TABLE t (v INTEGER)")
	for _, tables := range []string{"1", "1", "0"} {
		old := s.PID()
		_, err := s.Control(t.Context(), replica.Command{Action: crash})
		require.Error(t, err)
		awaitTables(t, s, old, tables)
	}
}

func TestDamagedCopyIsDiscarded(t *testing.T) {
	for name, damage := range map[string]func(file []byte){
		"header": func(file []byte) { clear(file[:8192]) },
		"data":   func(file []byte) { copy(file[len(file)/2:], bytes.Repeat([]byte{'x'}, 1000)) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := supervise(t, dir, 0)
			exec(t, s, "CREATE TABLE t AS SELECT hash(i) AS v FROM range(500000) r(i)", "CHECKPOINT")
			s.Close()
			path := filepath.Join(supervisor.CopyDir(dir), "copy.duckdb")
			file, err := os.ReadFile(path)
			require.NoError(t, err)
			damage(file)
			require.NoError(t, os.WriteFile(path, file, 0o600))
			s = supervise(t, dir, 0)
			exec(t, s, "SELECT 1")
			_, err = run(t.Context(), s, oneColumn("SELECT sum(v) FROM t"))
			require.Error(t, err)
			awaitTables(t, s, 0, "0")
		})
	}
}

func TestSecondProxyOnAFolderIsRefused(t *testing.T) {
	dir := t.TempDir()
	lock, err := supervisor.LockFolder(dir)
	require.NoError(t, err)
	defer lock.Close()
	_, err = supervisor.LockFolder(dir)
	require.ErrorContains(t, err, "another accelproxy is using the data folder")
}
