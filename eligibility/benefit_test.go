package eligibility

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func shapeOf(sql string) *Shape { return NewShapes().Of([]byte(sql)) }

func accepts(s *Shape, cost float64) bool {
	_, err := s.Weigh(cost, -1)
	return err == nil
}

func TestCheapShapeStopsPayingForProbesUntilItRunsSlowly(t *testing.T) {
	s := shapeOf("SELECT * FROM t WHERE id = 1")
	for range cheapRun {
		require.Nil(t, s.Settled())
		require.False(t, accepts(s, 8))
	}
	require.Equal(t, NoGain, s.Settled().Reason)
	s.RanOnSource(0, time.Millisecond)
	require.NotNil(t, s.Settled())
	s.RanOnSource(0, time.Second)
	for range cheapRun {
		require.Nil(t, s.Settled())
	}
	require.NotNil(t, s.Settled(), "other clients do not wait to hear what those probes find")
	for range cheapRun {
		s.RanOnSource(8, time.Second)
		require.False(t, accepts(s, 8))
	}
	s.RanOnSource(0, time.Second)
	require.NotNil(t, s.Settled(), "a saturated source must not have every statement probed")
}

func TestSecondLookUnsettlesAShapeThatIsHeavy(t *testing.T) {
	s := shapeOf("SELECT sum(v) FROM t WHERE id < $1")
	for range cheapRun {
		require.False(t, accepts(s, 8))
	}
	s.RanOnSource(0, time.Second)
	require.Nil(t, s.Settled())
	require.True(t, accepts(s, 1e6))
	for range 2 * cheapRun {
		require.Nil(t, s.Settled())
	}
}

func TestNarrowAndWideValuesEachGoToTheirSide(t *testing.T) {
	s := shapeOf("SELECT sum(v) FROM t WHERE id < $1")
	for range 5 {
		require.True(t, accepts(s, 1e6))
		for range 20 {
			require.Nil(t, s.Settled())
			require.False(t, accepts(s, 8))
		}
	}
}

func TestLosingShapeIsRetriedEverLessOften(t *testing.T) {
	s := shapeOf("SELECT f(v) FROM t")
	tries := 0
	for range 1000 {
		if accepts(s, 1e4) {
			tries++
			s.RanAccelerated(1e4, time.Second)
		} else {
			s.RanOnSource(1e4, 100*time.Millisecond)
		}
	}
	require.InDelta(t, 11, tries, 2)
	s.RanAccelerated(1e4, 10*time.Millisecond)
	require.True(t, accepts(s, 1e4))
}

func TestSlowRunOutweighsAHopefulPlanner(t *testing.T) {
	s := shapeOf("SELECT * FROM a, b WHERE a.x = b.x LIMIT 1")
	require.False(t, accepts(s, 50))
	s.RanOnSource(50, time.Second)
	require.True(t, accepts(s, 50))
	_, err := s.Weigh(50, 100)
	require.Error(t, err, "a threshold that the user chose stands")
}

func TestShippingEveryRowIsGivenUpEarly(t *testing.T) {
	spend := func(estimate time.Duration, rows int, foreseen float64) (batches int) {
		for budget := shapeOf("SELECT f(v) FROM t").Budget(1e5, estimate, foreseen); batches < 1000 && budget.Spend(rows, 10*rows) == nil; {
			batches++
		}
		return batches
	}
	require.Less(t, spend(time.Second, 2048, 0), 20)
	require.Greater(t, spend(time.Second, 2048, 100_000), 50)
	require.Equal(t, 1000, spend(time.Second, 20, 0))
	require.Equal(t, 1000, spend(0, 2048, 0))
}

func TestCostlyAsksAreGivenUpSooner(t *testing.T) {
	budget := shapeOf("SELECT f(v) FROM t").Budget(1e5, time.Second, 0)
	require.NoError(t, budget.Spend(2048, 2048))
	budget.Took(2048, 70*time.Millisecond)
	require.Error(t, budget.Spend(2048, 2048))
}

func TestASampleShowsASlowFunction(t *testing.T) {
	for took, goesOn := range map[time.Duration]bool{1500 * time.Microsecond: true, 6 * time.Millisecond: false} {
		budget := shapeOf("SELECT f(v) FROM t").Budget(1e5, time.Second, 100_000)
		require.NoError(t, budget.Spend(SampleRows, 2000))
		budget.Took(SampleRows, took)
		require.Equal(t, goesOn, budget.Spend(1848, 20_000) == nil, took)
	}
}

func TestARunIsNotGivenUpNearItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := shapeOf("SELECT f(v) FROM t").Budget(1e5, time.Second, 40_000)
		for batch := range 20 {
			require.NoError(t, budget.Spend(2000, 2000), batch)
			// The second half is slower, and takes the whole past half of the source's time.
			took := time.Duration(20+batch/10*20) * time.Millisecond
			time.Sleep(took)
			budget.Took(2000, took)
		}
	})
}

func TestAQuickQueryMayAskLateInItsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := shapeOf("SELECT f(v) FROM t").Budget(100, 700*time.Microsecond, 0)
		time.Sleep(5 * time.Millisecond)
		for range 10 {
			require.NoError(t, budget.Spend(3, 30))
		}
	})
}

func TestTheSourcesTurns(t *testing.T) {
	const cost, auto, ms = 1e5, -1, time.Millisecond
	shape := shapeOf("SELECT sum(v) FROM t")
	require.Equal(t, Turn{70 * ms, untilTheEnd}, shape.TurnWhileBehind(cost, auto))
	require.Equal(t, Turn{0, untilTheEnd}, shape.TurnWhileBehind(cost, 0))
	require.Equal(t, []Turn{{1400 * ms, untilTheEnd}}, shape.Turns(cost, auto, 5_000_000))
	require.Equal(t, []Turn{{1400 * ms, untilTheEnd}}, shape.Turns(cost, auto, 0))
	require.Equal(t, []Turn{{100 * ms, 100 * ms}, {1400 * ms, untilTheEnd}}, shape.Turns(cost, auto, 50_000), "a cost that the table's size does not explain")
	require.Equal(t, []Turn{{1000 * ms, untilTheEnd}}, shape.Turns(cost, auto, 500_000), "a short turn that reaches the last")

	shape.RanOnSource(cost, time.Second)
	require.Equal(t, []Turn{{100 * ms, untilTheEnd}}, shape.Turns(cost, 0.1, 50_000))
	shape.RanAccelerated(cost, 50*ms)
	require.Equal(t, Turn{time.Second, untilTheEnd}, shape.TurnWhileBehind(cost, 0), "a shape that has won")
	require.Equal(t, []Turn{{time.Second, untilTheEnd}}, shape.Turns(cost, 0, 50_000))
}

func TestATrickleOfAsksIsGivenUpEarly(t *testing.T) {
	const ask = 500 * time.Microsecond
	for name, c := range map[string]struct {
		rows    int64
		between time.Duration
		// Each ask has this share of the values of the one before.
		shrink float64
		asks   int
	}{
		"each vector of a large table": {10_000_000, ask, 1, 8},
		"ever fewer values":            {10_000_000, ask, 0.9, 60},
		"each vector of a small one":   {500_000, ask, 1, 60},
		"few vectors":                  {10_000_000, 10 * ask, 1, 60},
	} {
		synctest.Test(t, func(t *testing.T) {
			budget, trickle, asks := shapeOf("SELECT f(v) FROM t").Budget(1e5, time.Second, 0), Trickle{Rows: c.rows}, 0
			for err := error(nil); err == nil && asks < 60; asks++ {
				time.Sleep(c.between + ask)
				err = budget.Follow(&trickle, int(2000*math.Pow(c.shrink, float64(asks))), ask, 1)
			}
			require.Equal(t, c.asks, asks, name)
		})
	}
}

func TestSlowCallOutweighsItsCost(t *testing.T) {
	s := shapeOf("SELECT * FROM report(1)")
	_, err := s.WeighCall(10, -1)
	require.Error(t, err)
	s.RanOnSource(10, time.Second)
	require.Nil(t, s.Settled())
	require.False(t, accepts(s, 10), "a look-up was only kept waiting")
	estimate, err := s.WeighCall(10, 500)
	require.NoError(t, err)
	require.Equal(t, time.Second, estimate)
}

func TestCallWithoutFromIsProbedOnceItIsSlow(t *testing.T) {
	s := shapeOf("SELECT report(1)")
	require.False(t, s.NoTable)
	require.NotNil(t, s.Settled())
	s.RanOnSource(0, time.Second)
	require.Nil(t, s.Settled())
	require.True(t, shapeOf("SELECT pg_advisory_lock(1)").NoTable)
}
