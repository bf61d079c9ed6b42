package monitor

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

type behind struct {
	replica.Controller
	by time.Duration
}

func (b behind) Status(context.Context) (replica.Status, error) {
	return replica.Status{Backlog: b.by}, nil
}

func TestBacklogIsAState(t *testing.T) {
	h, err := history.Open(filepath.Join(t.TempDir(), "switches.json"))
	require.NoError(t, err)
	require.Equal(t, Running, Check(t.Context(), behind{by: time.Second}, h).State)
	require.Equal(t, Lagging, Check(t.Context(), behind{by: time.Minute}, h).State)
}
