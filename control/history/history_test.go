package history

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRecordKeepsTimesAndNoLiterals(t *testing.T) {
	h := New()
	e := Execution{Shape: 1, Role: "ann", SQL: "/* card 4111 */ SELECT sum(a)\n FROM t WHERE b = 'secret' AND c > 17; -- x"}
	for _, run := range []struct {
		accelerated       bool
		elapsed, estimate time.Duration
	}{{true, 1, 4}, {false, 10, 0}, {true, 2, 99}} {
		e.Accelerated, e.Elapsed, e.Estimate = run.accelerated, run.elapsed, run.estimate
		h.Record(e)
	}
	q := h.Queries()[0]
	require.Equal(t, "SELECT sum(a) FROM t WHERE b = $1 AND c > $2", q.Text)
	require.Equal(t, Totals{Side{2, 3}, Side{1, 10}, 3 + 8}, q.Totals)
	require.Zero(t, testing.AllocsPerRun(10, func() { h.Record(e) }))
}

func TestRecordIsBounded(t *testing.T) {
	h := New()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for shape := range uint64(MaxShapes + 10) {
				h.Record(Execution{Shape: shape})
			}
		})
	}
	group.Wait()
	require.Len(t, h.Queries(), MaxShapes)
	require.EqualValues(t, 4*(MaxShapes+10), h.Totals().Source.Calls)
}

func TestCancel(t *testing.T) {
	h := New()
	ctx, done := h.Start(t.Context(), Running{PID: 7, SQL: "SELECT 'secret'"})
	require.Equal(t, "SELECT $1", h.Running()[0].SQL)
	require.False(t, h.Cancel(8))
	require.True(t, h.Cancel(7))
	require.ErrorIs(t, context.Cause(ctx), ErrCancelled)
	done()
	require.Empty(t, h.Running())
}

func TestChoicesSurviveAndFailSafe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "choices.json")
	h, err := Open(path)
	require.NoError(t, err)
	require.NoError(t, h.Bar(1<<63, "differed"))
	h, err = Open(path)
	require.NoError(t, err)
	why, _ := h.Barred(1 << 63)
	require.Equal(t, "differed", why)
	require.False(t, h.Off())

	require.NoError(t, os.WriteFile(path, []byte(`{"version":2}`), 0o600))
	h, err = Open(path)
	require.ErrorContains(t, err, "format is 2")
	require.True(t, h.Off())
}

func TestVersion1OfTheSwitchesOpens(t *testing.T) {
	h, err := Open("testdata/switches-1.json")
	require.NoError(t, err)
	require.True(t, h.Off())
	require.Len(t, h.choices.Load().Barred, 1)
	why, barred := h.Barred(11551604481564596221)
	require.True(t, barred)
	require.Equal(t, "it failed validation on 2027-01-02", why)
}
