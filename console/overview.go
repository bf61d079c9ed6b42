package console

import (
	"context"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
)

// The overview shows what needs attention first, and links to the rest.
const (
	shownQueries = 5
	shownTables  = 6
	shownRuns    = 3
)

type overview struct {
	history.Totals
	Ready             int
	Charts            []chart
	OnSource, Gainers []queryRow
	Tables            []tableRow
	Cluster           cluster
	Running, Queued   int
	Runs              []runRow
}

func overviewOf(ctx context.Context, f frame) (o overview, found bool) {
	c, slots, queries := f.Condition, f.DB.Monitor.Over(f.Range), queryRows(f)
	o = overview{Ready: c.Count(replica.Ready), Charts: overviewCharts(f, slots)}
	for _, slot := range slots {
		o.Add(slot.Value.Totals, 1)
	}
	o.OnSource = top(shownQueries, queries, queryRow.stillStays, func(q queryRow) time.Duration { return q.Source.Time })
	o.Gainers = top(shownQueries, queries, queryRow.accelerated, func(q queryRow) time.Duration { return q.Saved })
	o.Tables = top(shownTables, tableRows(f), func(tableRow) bool { return true }, func(t tableRow) int { return -t.urgency() })
	o.Cluster, _ = clusterOf(ctx, f)
	o.Running, o.Queued = sum(c.Running), sum(c.Queued)
	// Each kind has places of its own, so that manual runs do not push the nights out.
	shown := map[bool]int{}
	for _, run := range f.DB.Validations() {
		if shown[run.Nightly()]++; shown[run.Nightly()] <= shownRuns {
			o.Runs = append(o.Runs, runRowOf(f, run))
		}
	}
	return o, true
}

func sum(byPriority [4]int) (total int) {
	for _, n := range byPriority {
		total += n
	}
	return total
}

func overviewCharts(f frame, slots []history.Slot[monitor.Samples]) []chart {
	type samples = monitor.Samples
	axis := timeAxis{step: f.Range.Step(monitor.Slots), to: f.Now, from: f.Now.Add(-f.Range.Length())}
	if len(slots) > 0 { // A young proxy's charts are not left empty.
		axis.from = axis.to.Add(-min(f.Range.Length(), max(f.Range.Length()/10, f.Now.Sub(time.Unix(slots[0].Start, 0)))))
	}
	away := func(s samples) bool { return s.Up < s.Time }
	lag := plot[samples]{title: "Replication lag", floor: 0.1, format: seconds, marked: away, series: []series[samples]{
		{class: "lag", of: func(s samples) (float64, bool) { return s.Lag.Seconds(), s.Up > 0 }}}}
	applied := plot[samples]{title: "Rows applied a second", floor: 10, format: rate, marked: away, series: []series[samples]{
		{class: "apply", of: func(s samples) (float64, bool) { return float64(s.AppliedRows) / s.Up.Seconds(), s.Up > 0 }}}}
	queries := plot[samples]{title: "Queries a second", floor: 1, format: rate, series: []series[samples]{
		{"accelerator", "accelerator", func(s samples) (float64, bool) { return float64(s.Accelerator.Calls) / s.Time.Seconds(), s.Time > 0 }},
		{"source", "source", func(s samples) (float64, bool) { return float64(s.Source.Calls) / s.Time.Seconds(), s.Time > 0 }}}}
	charts := []chart{lag.draw(axis, slots), applied.draw(axis, slots), queries.draw(axis, slots)}
	if f.Condition.State == monitor.Down {
		charts[0].Lines[0].Latest, charts[1].Lines[0].Latest = "unknown", "unknown"
	}
	return charts
}
