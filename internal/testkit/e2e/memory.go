package e2e

import (
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

// Memory is the resident size of the process and its children, in bytes.
func (p *Process) Memory(tb testing.TB) (bytes int) {
	tb.Helper()
	all, err := procfs.AllProcs()
	require.NoError(tb, err)
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (stat.PID == p.PID || stat.PPID == p.PID) {
			bytes += stat.ResidentMemory()
		}
	}
	return bytes
}
