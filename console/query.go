package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"accelproxy/control/history"
)

const shownLatestRuns = 8

// stageMeanings are in the order of history.Stage.
var stageMeanings = [len(history.Stages{})]string{
	"PostgreSQL checks and plans it", "names and types are resolved", "for the copy to be current, and in the queue",
	"it is translated for the accelerator", "the accelerator works", "PostgreSQL computes parts of it", "rows go to the client",
}

// queryPage is one shape. The embedded row covers the range; the rest covers the time since First.
type queryPage struct {
	queryRow
	SQL     []piece
	First   time.Time
	Charts  []chart
	Stages  []stageRow
	Stays   []history.Stay
	Runs    []endedRow
	ByRole  []history.Profile
	Read    []tableRow
	Stored  []string
	Barred  string
	Ever    history.Totals
	Outcome map[history.Outcome]int64
	// Overhead is the mean time that the proxy took over a run before it left that to the source.
	Overhead time.Duration
}

type stageRow struct {
	Name, Meaning string
	Mean          time.Duration
	Share         float64
	// X and Width place its bar after those before it, out of 100.
	X, Width string
}

type endedRow struct {
	history.Ended
	Role string
}

func queryOf(_ context.Context, f frame) (p queryPage, found bool) {
	shape, err := strconv.ParseUint(f.query.Get("shape"), 16, 64)
	if p.ByRole = f.DB.History.Profiles(shape, f.Range); err != nil || p.ByRole == nil {
		return p, false
	}
	p.Shape, p.SQL, p.First, p.Outcome = history.ShapeName(shape), layOut(p.ByRole[0].FullText), f.Now, map[history.Outcome]int64{}
	p.Barred, _ = f.DB.History.Barred(shape)
	var stages history.Stages
	for _, profile := range p.ByRole {
		p.merge(profile)
		for stage, took := range profile.Stages {
			stages[stage] += took
		}
	}
	p.Stages, p.Charts = stageRows(stages, p.Ever.Accelerator.Calls), queryCharts(f, p.ByRole)
	p.Overhead /= time.Duration(max(p.Ever.Source.Calls, 1))
	slices.SortFunc(p.Stays, func(a, b history.Stay) int {
		return cmp.Or(cmp.Compare(b.Runs, a.Runs), cmp.Compare(a.Reason+a.Detail, b.Reason+b.Detail))
	})
	p.Runs = top(shownLatestRuns, p.Runs, func(endedRow) bool { return true }, func(e endedRow) int64 { return e.At.UnixNano() })
	slices.SortFunc(p.ByRole, func(a, b history.Profile) int { return cmp.Compare(a.Role, b.Role) })
	p.Read = slices.DeleteFunc(tableRows(f), func(t tableRow) bool { return !slices.Contains(p.Tables, t.OID) })
	return p, true
}

func (p *queryPage) merge(profile history.Profile) {
	p.add(profile.Query)
	p.Ever.Add(profile.Totals, 1)
	if p.Overhead += profile.Overhead; profile.First.Before(p.First) {
		p.First = profile.First
	}
	if profile.Accelerator.Calls > 0 {
		p.Summaries, p.Stored = profile.Summaries, profile.Expressions
	}
	for outcome, runs := range profile.Outcomes {
		if runs > 0 {
			p.Outcome[history.Outcome(outcome)] += runs
		}
	}
	for _, run := range profile.Runs {
		p.Runs = append(p.Runs, endedRow{run, profile.Role})
	}
	for _, stay := range profile.Stays {
		at := slices.IndexFunc(p.Stays, func(other history.Stay) bool { return other.Cause == stay.Cause })
		if at < 0 {
			p.Stays = append(p.Stays, stay)
		} else if p.Stays[at].Runs += stay.Runs; stay.Last.After(p.Stays[at].Last) {
			p.Stays[at].Last = stay.Last
		}
	}
}

// Speedup compares the sides' means over the range, if it has run on both.
func (p queryPage) Speedup() string {
	if !p.stayed() || !p.accelerated() {
		return ""
	}
	return rate(float64(p.Source.Mean())/float64(max(p.Accelerator.Mean(), 1))) + "×"
}

func stageRows(stages history.Stages, runs int64) (rows []stageRow) {
	var total, before time.Duration
	for _, took := range stages {
		total += took
	}
	if total <= 0 || runs == 0 {
		return nil
	}
	for stage, took := range stages {
		share := float64(took) / float64(total)
		rows = append(rows, stageRow{history.Stage(stage).String(), stageMeanings[stage], took / time.Duration(runs), share,
			coordinate(100 * float64(before) / float64(total)), coordinate(100 * share)})
		before += took
	}
	return rows
}

func queryCharts(f frame, profiles []history.Profile) []chart {
	type totals = history.Totals
	merged := map[int64]totals{}
	for _, p := range profiles {
		for _, slot := range p.Timeline.Within(f.Range, f.Now, history.QuerySlots) {
			sum := merged[slot.Start]
			sum.Add(slot.Value, 1)
			merged[slot.Start] = sum
		}
	}
	var slots []history.Slot[totals]
	for _, start := range slices.Sorted(maps.Keys(merged)) {
		slots = append(slots, history.Slot[totals]{Start: start, Value: merged[start]})
	}
	bySide := func(of func(history.Side) float64) []series[totals] {
		return []series[totals]{
			{"accelerator", "accelerator", func(t totals) (float64, bool) { return of(t.Accelerator), t.Accelerator.Calls > 0 }},
			{"source", "source", func(t totals) (float64, bool) { return of(t.Source), t.Source.Calls > 0 }},
		}
	}
	axis := timeAxis{f.Now.Add(-f.Range.Length()), f.Now, f.Range.Step(history.QuerySlots)}
	runs := plot[totals]{title: "Runs", floor: 2, format: rate, bars: true, series: bySide(func(s history.Side) float64 { return float64(s.Calls) })}
	mean := plot[totals]{title: "Mean time", floor: 0.01, format: seconds, dotted: true, series: bySide(func(s history.Side) float64 { return s.Mean().Seconds() })}
	return []chart{runs.draw(axis, slots), mean.draw(axis, slots)}
}
