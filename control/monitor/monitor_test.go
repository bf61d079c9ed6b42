package monitor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

type scripted struct {
	replica.Controller
	status replica.Status
	err    error
}

func (s *scripted) Status(context.Context) (replica.Status, error) { return s.status, s.err }

func open(t *testing.T, dir string, copy *scripted) (*Monitor, *history.History) {
	h, err := history.Open(filepath.Join(dir, "switches.json"))
	require.NoError(t, err)
	return New(copy, h), h
}

func total(m *Monitor) (sum Samples) {
	for _, slot := range m.Over(history.Week) {
		sum.Time, sum.Up, sum.AppliedRows = sum.Time+slot.Value.Time, sum.Up+slot.Value.Up, sum.AppliedRows+slot.Value.AppliedRows
		sum.Add(slot.Value.Totals, 1)
	}
	return sum
}

func TestHistorySurvivesARestart(t *testing.T) {
	dir, copy, now := t.TempDir(), &scripted{}, time.Now()
	m, h := open(t, dir, copy)
	reload := replica.Reload{At: now.UTC().Truncate(time.Second), Cause: "it was rewritten"}
	copy.status.Tables = []replica.TableStatus{{OID: 7, Reload: &reload}}
	// The node is away for one step, and comes back with its count.
	for i, rows := range []int64{100, 140, -1, 140, 180} {
		if copy.status.AppliedRows, copy.err = rows, nil; rows < 0 {
			copy.status.AppliedRows, copy.err = 0, errors.New("gone")
		}
		m.Sample(t.Context(), now.Add(time.Duration(i-5)*time.Second))
		h.Record(history.Execution{Shape: 1 << 63, Role: "ann", SQL: "SELECT 'secret'", Accelerated: true, Elapsed: 5, Stages: history.Stages{history.Run: 4}})
	}
	want := Samples{Time: 4 * time.Second, Up: 3 * time.Second, AppliedRows: 80, Totals: history.Totals{Accelerator: history.Side{Calls: 4, Time: 20}}}
	require.Equal(t, want, total(m))
	m.Save()
	stored, err := os.ReadFile(filepath.Join(dir, fileName))
	require.NoError(t, err)
	require.NotContains(t, string(stored), "secret")

	m, h = open(t, dir, copy)
	require.NoError(t, m.Unsaved())
	require.Equal(t, want, total(m))
	require.Equal(t, []replica.Reload{reload}, m.Reloads(7))
	h.Record(history.Execution{Shape: 1 << 63, Role: "ann", Accelerated: true})
	p := h.Profiles(1<<63, history.Hour)[0]
	require.Equal(t, []any{"SELECT $1", int64(6), time.Duration(20)}, []any{p.FullText, p.Recent.Calls(), p.Stages[history.Run]})
	require.EqualValues(t, 1, h.Totals().Calls())
}

func TestAnUnreadableHistoryIsSetAside(t *testing.T) {
	for _, content := range []string{`{"version":2}`, `{"version":1,"quer`} {
		path := filepath.Join(t.TempDir(), fileName)
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		m, _ := open(t, filepath.Dir(path), &scripted{})
		require.ErrorContains(t, m.Unsaved(), "unreadable")
		m.Save()
		kept, err := os.ReadFile(path + ".unread")
		require.NoError(t, err)
		require.Equal(t, content, string(kept))
	}
}
