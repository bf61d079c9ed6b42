package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"accelproxy/control/history"
)

// queryRow is one shape over the range, whoever ran it.
type queryRow struct {
	Shape, Text, Href string
	Roles             []string
	history.Totals
	// Cause is that of its latest run on the source.
	history.Cause
	Summaries []string
	Tables    []uint32
	Last      time.Time
	// lastAccelerated tells of its latest run.
	lastAccelerated bool
}

func (q queryRow) stayed() bool      { return q.Source.Calls > 0 }
func (q queryRow) accelerated() bool { return q.Accelerator.Calls > 0 }

// stillStays leaves out a query that has since moved to the accelerator.
func (q queryRow) stillStays() bool {
	return q.stayed() && (!q.lastAccelerated || q.Source.Calls >= q.Accelerator.Calls)
}

// Time is that of all its runs.
func (q queryRow) Time() time.Duration { return q.Accelerator.Time + q.Source.Time }

// add takes the roles in the order in which they last ran it.
func (q *queryRow) add(one history.Query) {
	q.Add(one.Recent, 1)
	q.Roles, q.Last, q.lastAccelerated = append(q.Roles, one.Role), one.Last, one.Accelerated
	if one.Recent.Source.Calls > 0 {
		q.Cause = one.LastStay
	}
	if one.Recent.Accelerator.Calls > 0 {
		q.Summaries = one.Summaries
	}
	if one.Tables != nil {
		q.Tables = one.Tables
	}
}

func queryRows(f frame) []queryRow {
	rows := map[uint64]queryRow{}
	for _, one := range f.DB.History.QueriesOver(f.Range) {
		row, known := rows[one.Shape]
		if !known {
			name := history.ShapeName(one.Shape)
			row = queryRow{Shape: name, Text: one.Text, Href: f.To("query", "shape", name)}
		}
		row.add(one)
		rows[one.Shape] = row
	}
	for _, row := range rows {
		slices.Sort(row.Roles)
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b queryRow) int { return cmp.Compare(a.Shape, b.Shape) })
}

var queryListing = listing[queryRow]{
	columns: []column[queryRow]{
		textColumn("Query", "grow", func(q queryRow) string { return q.Text }),
		numberColumn("Calls", "", queryRow.Calls),
		numberColumn("Accelerated mean", "wide", func(q queryRow) time.Duration { return q.Accelerator.Mean() }),
		numberColumn("Source mean", "wide", func(q queryRow) time.Duration { return q.Source.Mean() }),
		numberColumn("Total", "", queryRow.Time),
		numberColumn("Saved", "wide", func(q queryRow) time.Duration { return q.Saved }),
		numberColumn("Last run", "wide", func(q queryRow) int64 { return q.Last.UnixNano() }),
	},
	sort: "total",
	filters: []filter[queryRow]{
		{"accelerated", "", queryRow.accelerated}, {"source", "on the source", queryRow.stayed},
		{"unfinished", "did not finish", func(q queryRow) bool { return q.Unfinished > 0 }},
	},
	text: func(q queryRow) string {
		return strings.Join(slices.Concat([]string{q.Text, q.Shape, q.Reason, q.Detail}, q.Roles, q.Summaries), " ")
	},
}

func queriesOf(_ context.Context, f frame) (list[queryRow], bool) {
	return queryListing.of(f, queryRows(f)), true
}
