package console

import (
	"context"
	"strings"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

type summaryRow struct {
	replica.SummaryStatus
	Automatic bool
	Text      string
}

var summaryListing = listing[summaryRow]{
	columns: []column[summaryRow]{
		textColumn("Name", "grow", func(s summaryRow) string { return s.Name }),
		textColumn("State", "", func(s summaryRow) string { return string(s.State) }),
		numberColumn("Uses", "", func(s summaryRow) int64 { return s.Uses }),
		numberColumn("Groups", "wide", func(s summaryRow) int64 { return s.Groups }),
		numberColumn("Upkeep", "wide", func(s summaryRow) time.Duration { return s.Upkeep }),
		numberColumn("Last used", "wide", func(s summaryRow) int64 { return s.LastUsed.Unix() }),
	},
	sort: "uses",
	filters: []filter[summaryRow]{
		{value: "named", keeps: func(s summaryRow) bool { return !s.Automatic }}, {value: "automatic", keeps: func(s summaryRow) bool { return s.Automatic }},
	},
	text: func(s summaryRow) string { return s.Name + " " + s.Text },
}

func summariesOf(_ context.Context, f frame) (list[summaryRow], bool) {
	var rows []summaryRow
	for _, s := range f.Condition.Summaries {
		row := summaryRow{s, strings.HasPrefix(s.Name, replica.AutomaticPrefix), s.Written}
		if row.Automatic { // It can hold the literals of the queries that asked for it.
			row.Text = history.Text(s.SQL)
		}
		rows = append(rows, row)
	}
	return summaryListing.of(f, rows), true
}
