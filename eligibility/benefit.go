package eligibility

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"
)

const (
	// DefaultMinCost is about 20 ms of the source's time, twice what the round trip through DuckDB costs.
	DefaultMinCost = 3000
	// firstPace is the time per unit of planner cost, until the source's own has been seen.
	firstPace = 7 * time.Microsecond
	// slow is the time on the source after which a shape is looked at again.
	slow = 15 * time.Millisecond
	// On a saturated source every statement is slow, so that happens at most this often.
	lookAgainEvery = time.Second
	// A run that is verySlow outweighs the planner's cost, unless that is a mere look-up's.
	verySlow   = 100 * time.Millisecond
	lookUpCost = 30
	// A shape stops paying for probes after this many in a row found it cheap; more if it has been heavy too.
	cheapRun, cheapRunAfterHeavy = 2, 1000
	// retryEvery is the longest that a shape that lost to the source waits for another try.
	retryEvery = 256
)

var (
	tooCheap     = &Refusal{Reason: NoGain, Detail: "the planner's cost is under accel.min_cost"}
	slower       = &Refusal{Reason: NoGain, Detail: "the source has been as fast"}
	mostlyResult = &Refusal{Reason: NoGain, Detail: "most of its time goes into sending its rows"}
	byIndex      = &Refusal{Reason: NoGain, Detail: "the source takes its few rows from an index"}
)

var cheapShape = &verdict{refusal: tooCheap}

// pace is the source's time per unit of planner cost, in nanoseconds.
type pace struct{ nanos atomic.Int64 }

func (p *pace) of(cost float64) time.Duration {
	nanos := p.nanos.Load()
	if nanos == 0 {
		nanos = int64(firstPace)
	}
	return time.Duration(min(cost*float64(nanos), float64(time.Hour)))
}

// learn moves slowly and within bounds: one query that waited for a lock must not change every verdict.
func (p *pace) learn(cost float64, elapsed time.Duration) {
	seen := min(max(time.Duration(float64(elapsed)/cost), firstPace/4), firstPace*4)
	p.nanos.Store(int64((7*p.of(1) + seen) / 8))
}

// timing is what executions of about the same planner cost have taken on each side.
type timing struct {
	source, accelerator time.Duration
	losses              int
}

func (s *Shape) timing(cost float64) *timing {
	if s.timings == nil {
		s.timings = map[int]*timing{}
	}
	bucket := int(math.Log2(cost + 1))
	if s.timings[bucket] == nil {
		s.timings[bucket] = &timing{}
	}
	return s.timings[bucket]
}

// blend follows a faster time at once, since noise only ever adds.
func blend(old, seen time.Duration) time.Duration {
	if old == 0 || seen < old {
		return seen
	}
	return (3*old + seen) / 4
}

// Weigh is the benefit test. It returns the source's likely time, or a *Refusal. A negative minCost is the default.
func (s *Shape) Weigh(cost, minCost float64) (time.Duration, error) {
	return s.weigh(cost, minCost, minCost < 0 && cost >= lookUpCost)
}

// WeighCall is Weigh for a plan whose cost leaves out what a function does.
func (s *Shape) WeighCall(cost, minCost float64) (time.Duration, error) {
	return s.weigh(cost, minCost, true)
}

// weigh lets a slow run outweigh a low cost if the planner may be far too hopeful.
func (s *Shape) weigh(cost, minCost float64, hopeful bool) (time.Duration, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	t := s.timing(cost)
	if minCost < 0 {
		minCost = DefaultMinCost
	}
	if cost < minCost && (!hopeful || t.source < verySlow) {
		if s.cheap++; cost >= DefaultMinCost {
			s.settled.CompareAndSwap(cheapShape, nil)
		} else if s.cheap >= s.runToSettle() {
			s.settled.Store(cheapShape)
		}
		return 0, tooCheap
	}
	s.settled.CompareAndSwap(cheapShape, nil)
	// A call that was slow once may be a write that waited for a lock, and soon stops paying for probes again.
	s.cheap, s.heavy = 0, s.heavy || cost >= min(minCost, lookUpCost)
	estimate := cmp.Or(t.source, s.pace.of(cost))
	if t.accelerator <= estimate {
		t.losses = 0
	} else if t.losses++; t.losses == 1 || t.losses&(t.losses-1) != 0 && t.losses%retryEvery != 0 {
		// One slow run may have been bad luck, so the accelerator gets the 2nd, 4th, 8th turn and so on.
		return 0, slower
	}
	return estimate, nil
}

func (s *Shape) runToSettle() int32 {
	if s.heavy {
		return cheapRunAfterHeavy
	}
	return cheapRun
}

// WeighResult refuses a query whose time goes into sending its result, which both sides must do.
func WeighResult(bytes float64, estimate time.Duration) error {
	const nanosPerByte = 20
	if bytes*nanosPerByte > float64(estimate/2) {
		return mostlyResult
	}
	return nil
}

// WeighStored refuses a model build whose result, of so many values and bytes, would take too long to send back.
func WeighStored(values, bytes float64, estimate time.Duration) error {
	const nanosPerValue, nanosPerByte = 300, 20
	if values*nanosPerValue+bytes*nanosPerByte > float64(estimate/2) {
		return mostlyResult
	}
	return nil
}

// WeighProbes refuses a query if ranking so many rows would take longer than the source does over all of it, when some
// of its cost goes into so many index probes. Once the source's time has been seen, that counts instead.
func (s *Shape) WeighProbes(cost, ofProbes, probes, ranked float64) error {
	const perProbe, perRanked = 5 * time.Microsecond, 80 * time.Nanosecond
	s.mutex.Lock()
	defer s.mutex.Unlock()
	guess := s.pace.of(max(cost-ofProbes, 0)) + time.Duration(probes*float64(perProbe))
	if time.Duration(ranked*float64(perRanked)) > cmp.Or(s.timing(cost).source, guess) {
		return byIndex
	}
	return nil
}

// RanAccelerated learns from an execution. cost is zero if the benefit test did not run.
func (s *Shape) RanAccelerated(cost float64, elapsed time.Duration) {
	if cost > 0 {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		t := s.timing(cost)
		t.accelerator = blend(t.accelerator, elapsed)
	}
}

// GaveUp learns from an execution that was left to the source after so long. It counts as a clear loss.
func (s *Shape) GaveUp(cost float64, elapsed time.Duration) {
	elapsed = max(elapsed, 2*s.OnSource(cost))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timing(cost).accelerator = elapsed
}

// OnSource is the source's likely time.
func (s *Shape) OnSource(cost float64) time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return cmp.Or(s.timing(cost).source, s.pace.of(cost))
}

// KnownSlower reports whether the source has been seen to take at least so long.
func (s *Shape) KnownSlower(cost float64, than time.Duration) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.timing(cost).source >= than
}

// Promising reports whether the latest probe, if any, found it heavy.
func (s *Shape) Promising() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.cheap == 0
}

// RanOnSource learns from an execution. cost is zero if the planner was not asked.
func (s *Shape) RanOnSource(cost float64, elapsed time.Duration) {
	if cost == 0 && elapsed < slow {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if elapsed >= slow && s.settled.Load() == cheapShape && time.Since(s.lookedAgain) > lookAgainEvery {
		// Only a few executions look: with many clients, all would be probed at once, some while they hold locks.
		s.looks.Store(s.runToSettle())
		s.cheap, s.lookedAgain = 0, time.Now()
	}
	if cost > 0 {
		t := s.timing(cost)
		t.source = blend(t.source, elapsed)
	}
	if cost >= DefaultMinCost {
		s.pace.learn(cost, elapsed)
	}
}
