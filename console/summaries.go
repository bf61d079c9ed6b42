package console

import (
	"context"
	"strings"
	"time"

	"accelproxy/control/history"
	"accelproxy/internal/replica"
)

// The kinds of summaryRow.
const (
	namedSummary     = "named"
	automaticSummary = "automatic"
	storedExpression = "stored expression"
)

// summaryRow is a summary or a stored expression: what is computed ahead for the queries' sake.
type summaryRow struct {
	Name, Kind, Text, Reason string
	State                    replica.SummaryState
	// Size counts a summary's groups, or the values that have been computed.
	Uses, Size int64
	Upkeep     time.Duration
	LastUsed   time.Time
	// Href leads to the queries that it serves, or to its table.
	Href, Link string
}

func summariesOf(_ context.Context, f frame) (list[summaryRow], bool) {
	l := listing[summaryRow]{
		columns: []column[summaryRow]{
			textColumn("Name", "grow", func(s summaryRow) string { return s.Name }),
			textColumn("State", "", func(s summaryRow) string { return string(s.State) }),
			numberColumn("Uses", "", func(s summaryRow) int64 { return s.Uses }),
			numberColumn("Groups or values", "wide", func(s summaryRow) int64 { return s.Size }),
			numberColumn("Upkeep", "wide", func(s summaryRow) time.Duration { return s.Upkeep }),
			numberColumn("Last used", "wide", func(s summaryRow) int64 { return s.LastUsed.Unix() }),
		},
		sort: "uses",
		text: func(s summaryRow) string { return s.Name + " " + s.Text + " " + s.Link },
	}
	for _, kind := range []string{namedSummary, automaticSummary, storedExpression} {
		l.filters = append(l.filters, filter[summaryRow]{value: kind, keeps: func(s summaryRow) bool { return s.Kind == kind }})
	}
	return l.of(f, summaryRows(f)), true
}

// summaryRows leaves out the literals that came from queries.
func summaryRows(f frame) (rows []summaryRow) {
	for _, s := range f.Condition.Summaries {
		row := summaryRow{Name: s.Name, Kind: namedSummary, Text: s.Written, Reason: s.Reason, State: s.State,
			Uses: s.Uses, Size: s.Groups, Upkeep: s.Upkeep, LastUsed: s.LastUsed, Href: f.To("queries", "q", s.Name), Link: "its queries"}
		if strings.HasPrefix(s.Name, replica.AutomaticPrefix) {
			row.Kind, row.Text = automaticSummary, history.Text(s.SQL)
		}
		rows = append(rows, row)
	}
	for _, e := range f.Condition.Expressions {
		rows = append(rows, summaryRow{Name: e.Name(), Kind: storedExpression, Text: strings.TrimPrefix(history.Text("SELECT "+e.Written), "SELECT "),
			Reason: e.Reason, State: e.State, Uses: e.Uses, Size: e.Computed, Upkeep: e.Upkeep, LastUsed: e.LastUsed, Href: f.tableLink(e.Table), Link: e.TableName})
	}
	return rows
}
