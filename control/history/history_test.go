package history

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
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
	require.Equal(t, Totals{Side{2, 3}, Side{1, 10}, 3 + 8, 0}, q.Totals)
	require.Zero(t, testing.AllocsPerRun(100, func() { h.Record(e) }))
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

func TestRunsThatDidNotFinishCountButSaveNothing(t *testing.T) {
	h := New()
	timeout := &pgconn.PgError{Code: "57014", Message: "canceling statement due to statement timeout"}
	h.Record(Execution{Outcome: OutcomeOf(timeout), Elapsed: 100, Reason: "data_not_current", Detail: "paused", Advice: "Resume."})
	h.Record(Execution{Elapsed: 10, Reason: "data_not_current", Advice: "Wait."})
	h.Record(Execution{Accelerated: true, Outcome: OutcomeOf(ErrCancelled), Elapsed: 1})
	h.Record(Execution{Accelerated: true, Outcome: OutcomeOf(&pgconn.PgError{Code: "22012"}), Elapsed: 1})
	h.Record(Execution{Accelerated: true, Elapsed: 2})
	h.Record(Execution{Shape: 9, Own: IsOwn(ValidateApplication), Elapsed: 1000})
	require.Len(t, h.Queries(), 1)
	q := h.Queries()[0]
	require.Equal(t, Totals{Side{3, 4}, Side{2, 110}, 8, 3}, h.Totals())
	require.Equal(t, [4]int64{OK: 2, Failed: 1, Cancelled: 1, TimedOut: 1}, q.Outcomes)
	require.Equal(t, Cause{"data_not_current", "paused", "Resume."}, q.LastStay, "a verdict without its detail must not replace the advice")
}

func TestAWeekTakesBoundedSpace(t *testing.T) {
	h, now := New(), time.Now()
	for ago := 30 * 24 * 60; ago >= 0; ago-- {
		h.RecordAt(Execution{Detail: strconv.Itoa(ago)}, now.Add(-time.Duration(ago)*time.Minute))
	}
	h.RecordAt(Execution{Shape: 1}, now.Add(-8*24*time.Hour))
	require.Len(t, h.Export(), 1)
	for _, r := range Ranges {
		p := h.Profiles(0, r)[0]
		require.LessOrEqual(t, len(p.Timeline[r]), QuerySlots+1)
		require.InDelta(t, r.Length().Minutes(), p.Recent.Calls(), r.Step(QuerySlots).Minutes()+1, r)
		require.Len(t, p.Stays, keptCauses)
		require.Len(t, p.Runs, keptRuns)
	}
	h.RecordAt(Execution{}, now.Add(-time.Hour))
	require.True(t, slices.IsSortedFunc(h.Profiles(0, Hour)[0].Timeline[Hour], func(a, b Slot[Totals]) int { return int(a.Start - b.Start) }))
}

func TestLongStatementsAreWholeAndPushOutOnlyEachOther(t *testing.T) {
	h := New()
	long := `SELECT "` + strings.Repeat(`naïve", "`, 10_000) + `last" FROM t`
	h.Record(Execution{SQL: "SELECT 1"})
	for shape := range uint64(200) {
		h.Record(Execution{Shape: 1 + shape, SQL: long})
	}
	require.Less(t, h.queries.Len()*len(long), longBudget+len(long))
	require.Len(t, h.Profiles(0, Week), 1)
	require.Equal(t, long, h.Profiles(200, Week)[0].FullText)
	require.Less(t, len(Text(long)), maxText+10)
}
