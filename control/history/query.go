package history

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// QuerySlots is how many steps a query's timeline has in each range.
	QuerySlots = 24
	keptCauses = 4
	keptRuns   = 8
)

// Side is the work that one engine has done.
type Side struct {
	Calls int64         `json:"calls,omitempty"`
	Time  time.Duration `json:"time,omitempty"`
}

// Mean is the time of one call, or zero.
func (s Side) Mean() time.Duration { return s.Time / time.Duration(max(s.Calls, 1)) }

// Totals count executions, however they ended.
type Totals struct {
	Accelerator Side `json:"accelerator,omitzero"`
	Source      Side `json:"source,omitzero"`
	// Saved estimates how much longer the source would have taken. It can be negative.
	Saved time.Duration `json:"saved,omitempty"`
	// Unfinished counts those whose outcome was not OK.
	Unfinished int64 `json:"unfinished,omitempty"`
}

// Add counts other in, times a factor of 1 or -1.
func (t *Totals) Add(other Totals, factor int64) {
	t.Accelerator.Calls += factor * other.Accelerator.Calls
	t.Source.Calls += factor * other.Source.Calls
	t.Unfinished += factor * other.Unfinished
	t.Accelerator.Time += time.Duration(factor * int64(other.Accelerator.Time))
	t.Source.Time += time.Duration(factor * int64(other.Source.Time))
	t.Saved += time.Duration(factor * int64(other.Saved))
}

// Calls counts both sides.
func (t Totals) Calls() int64 { return t.Accelerator.Calls + t.Source.Calls }

// Cause is one reason for which a query has stayed on the source.
type Cause struct {
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
	Advice string `json:"advice,omitempty"`
}

// Stay counts the runs that had one cause.
type Stay struct {
	Cause
	Runs int64     `json:"runs"`
	Last time.Time `json:"last"`
}

// Query is what is known of one shape as one role ran it.
type Query struct {
	Shape uint64 `json:"shape"`
	Role  string `json:"role"`
	// Text is cut at some thousand bytes.
	Text string `json:"-"`
	// Accelerated and Cause tell of its latest run.
	Accelerated bool `json:"accelerated"`
	Cause       `json:"cause,omitzero"`
	First       time.Time `json:"first"`
	Last        time.Time `json:"last"`
	Totals      `json:"totals"`
	// Outcomes counts the runs by Outcome.
	Outcomes [outcomeCount]int64 `json:"outcomes"`
	// Recent are the totals of the range that was asked for, and LastStay is its latest run on the source.
	Recent   Totals `json:"-"`
	LastStay Cause  `json:"-"`
	// Summaries and Expressions served its latest accelerated run. Tables are as it was last bound.
	Summaries   []string `json:"summaries,omitempty"`
	Expressions []string `json:"expressions,omitempty"`
	Tables      []uint32 `json:"tables,omitempty"`
}

// Route names the engine of the latest run.
func (q Query) Route() string { return Route(q.Accelerated) }

// Route names an engine.
func Route(accelerated bool) string {
	if accelerated {
		return "accelerator"
	}
	return "source"
}

// Ended is one of a query's latest runs.
type Ended struct {
	At          time.Time     `json:"at"`
	Accelerated bool          `json:"accelerated"`
	Outcome     Outcome       `json:"outcome"`
	Elapsed     time.Duration `json:"elapsed"`
	Reason      string        `json:"reason,omitempty"`
}

// Profile is all that is kept of a Query.
type Profile struct {
	Query
	FullText string           `json:"text"`
	Timeline Timeline[Totals] `json:"timeline"`
	// Stages add up the accelerated runs. Overhead is what the stages cost the runs that then went to the source.
	Stages   Stages        `json:"stages"`
	Overhead time.Duration `json:"overhead"`
	// Baseline has the runs that the source has finished, against which savings are measured.
	Baseline Side `json:"baseline"`
	// Stays and Runs are the latest few, oldest first.
	Stays []Stay  `json:"stays,omitempty"`
	Runs  []Ended `json:"runs"`
}

// add returns the execution as it counts in any totals. For a known query it allocates only to grow the timeline.
func (p *Profile) add(e *Execution, now time.Time) (one Totals) {
	if e.Accelerated {
		one.Accelerator, p.Cause = Side{1, e.Elapsed}, Cause{}
		if was := cmp.Or(p.Baseline.Mean(), e.Estimate); was > 0 && e.Outcome == OK {
			one.Saved = was - e.Elapsed
		}
		p.Summaries, p.Expressions = e.Summaries, e.Expressions
	} else {
		one.Source, p.Cause = Side{1, e.Elapsed}, p.stay(Cause{e.Reason, e.Detail, e.Advice}, now)
		if e.Outcome == OK {
			p.Baseline = Side{p.Baseline.Calls + 1, p.Baseline.Time + e.Elapsed}
		}
	}
	for stage, took := range e.Stages {
		if e.Accelerated {
			p.Stages[stage] += took
		} else {
			p.Overhead += took
		}
	}
	if p.Outcomes[e.Outcome]++; e.Outcome != OK {
		one.Unfinished = 1
	}
	if e.Tables != nil {
		p.Tables = e.Tables
	}
	p.Accelerated, p.Last = e.Accelerated, now
	p.Add(one, 1)
	for _, slot := range p.Timeline.At(now, QuerySlots) {
		slot.Add(one, 1)
	}
	p.Runs = append(slices.Delete(p.Runs, 0, max(0, len(p.Runs)+1-keptRuns)), Ended{now, e.Accelerated, e.Outcome, e.Elapsed, e.Reason})
	return one
}

// stay counts a cause. A verdict that was remembered for the shape comes without its detail, and counts with the one that had it.
func (p *Profile) stay(cause Cause, now time.Time) Cause {
	stay := Stay{Cause: cause}
	for i, old := range slices.Backward(p.Stays) {
		if old.Reason == cause.Reason && (cause.Detail == "" || cause.Detail == old.Detail) {
			stay, p.Stays = old, slices.Delete(p.Stays, i, i+1)
			break
		}
	}
	if stay.Runs++; stay.Runs == 1 {
		stay.Detail = strings.Clone(stay.Detail) // It can be a part of a long statement.
	}
	stay.Last = now
	p.Stays = append(slices.Delete(p.Stays, 0, max(0, len(p.Stays)+1-keptCauses)), stay)
	return stay.Cause
}

// clone shares only what never changes.
func (p *Profile) clone() Profile {
	c := *p
	c.Timeline, c.Stays, c.Runs = p.Timeline.Clone(), slices.Clone(p.Stays), slices.Clone(p.Runs)
	return c
}

// over is the query with its totals for a range.
func (p *Profile) over(r Range, now time.Time) Query {
	q := p.Query
	for _, slot := range p.Timeline.Within(r, now, QuerySlots) {
		q.Recent.Add(slot.Value, 1)
	}
	if n := len(p.Stays); n > 0 {
		q.LastStay = p.Stays[n-1].Cause
	}
	return q
}
