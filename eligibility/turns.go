package eligibility

import (
	"math"
	"time"
)

const (
	// Where the source shares the node's cores, a race slows both. So by default it begins only when a run is clearly lost.
	autoShare, leastAuto = 2, 100 * time.Millisecond
	// A busy table takes up to usualWait to catch up, whatever the query.
	usualWait = 50 * time.Millisecond
	// A run that takes plausiblePerRow for each row of its largest table, and leastPlausible, does far more than scan it.
	plausiblePerRow, leastPlausible = time.Microsecond, 10 * time.Millisecond
	untilTheEnd                     = time.Duration(math.MaxInt64)
)

// HeadStart is the share of the source's likely time for which the accelerator runs alone. A negative one is the default.
type HeadStart float64

func (h HeadStart) of(likely time.Duration) time.Duration {
	if h < 0 {
		return max(autoShare*likely, leastAuto)
	}
	return time.Duration(float64(h) * float64(likely))
}

// Turn is when the source starts on a query that the accelerator has not answered, and for how long it may run.
type Turn struct{ After, For time.Duration }

// outlook is the source's likely time, whether that has been measured, and whether the accelerator has beaten it.
func (s *Shape) outlook(cost float64) (likely time.Duration, measured, won bool) {
	likely = s.OnSource(cost)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	t := s.timing(cost)
	return likely, t.source > 0, t.accelerator > 0 && t.accelerator < likely
}

// TurnWhileBehind is the source's while the copy catches up.
func (s *Shape) TurnWhileBehind(cost float64, head HeadStart) Turn {
	likely, _, won := s.outlook(cost)
	switch {
	case won:
		return Turn{max(likely, usualWait), untilTheEnd}
	case head < 0:
		return Turn{max(likely/lossPart, usualWait), untilTheEnd}
	}
	return Turn{head.of(likely), untilTheEnd}
}

// Turns are the source's from then on, for a query whose largest table has so many rows, or zero if that is not known.
func (s *Shape) Turns(cost float64, head HeadStart, rows int64) []Turn {
	likely, measured, won := s.outlook(cost)
	last := Turn{head.of(likely), untilTheEnd}
	switch {
	case won:
		return []Turn{{max(last.After, likely), untilTheEnd}}
	case measured || rows == 0:
		return []Turn{last}
	}
	// The planner can be out by a factor of thousands, as when a subquery stops at its first row. A short turn tells.
	plausible := max(time.Duration(rows)*plausiblePerRow, leastPlausible)
	first := Turn{head.of(plausible), max(head.of(plausible), plausible)}
	if first.After+first.For < last.After {
		return []Turn{first, last}
	}
	return []Turn{{min(first.After, last.After), untilTheEnd}}
}
