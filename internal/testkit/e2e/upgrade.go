package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// InCharge is the process that the PID file names.
func (p *Proxy) InCharge(tb testing.TB) int {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join(p.Data, "accelproxy.pid"))
	require.NoError(tb, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(tb, err)
	return pid
}

// Signal sends one to the process in charge, and waits for one more of a message in the log.
func (p *Proxy) Signal(tb testing.TB, signal syscall.Signal, message string) {
	tb.Helper()
	before := strings.Count(p.Log(), message)
	require.NoError(tb, syscall.Kill(p.InCharge(tb), signal))
	require.Eventually(tb, func() bool { return strings.Count(p.Log(), message) > before }, Patience, 10*time.Millisecond, message)
}

// Upgrade has a new process take over, which is stopped with the test. Process is still the first, whose log all share.
// Wait with require.Eventually from here on: Await fails once the first process has ended.
func (p *Proxy) Upgrade(tb testing.TB) (pid int) {
	tb.Helper()
	p.Signal(tb, syscall.SIGUSR2, "the new process has taken over")
	pid = p.InCharge(tb)
	process, err := os.FindProcess(pid)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_ = process.Signal(syscall.SIGTERM)
		for deadline := time.Now().Add(Patience); Running(pid) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		_ = process.Kill()
	})
	return pid
}

// Running is false for a process that has ended, even if nobody has collected its status.
func Running(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State != "Z"
}
