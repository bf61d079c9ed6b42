package advise

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"accelproxy/internal/report"
)

// shown is how many statements and blockers people see. JSON has all.
const shown = 25

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// Document implements report.Reporter.
func (study *Study) Document() report.Document {
	d := report.Document{
		Title:    "What acceleration would do for " + study.Database,
		Subtitle: fmt.Sprintf("%d statements from %s, %s.", len(study.Statements), study.Workload, study.At.Format("2006-01-02 15:04 MST")),
		Figures: []report.Figure{
			{Label: "Time offloaded", Value: percent(study.TimeShare)},
			{Label: "Statements offloaded", Value: percent(study.StatementShare)},
			{Label: "Calls offloaded", Value: percent(study.CallShare)},
			{Label: "Their speed-up (estimate)", Value: fmt.Sprintf("%.1fx", study.Speedup)},
			{Label: "Overall speed-up (estimate)", Value: fmt.Sprintf("%.1fx", study.OverallSpeedup)},
		},
	}
	if slices.ContainsFunc(study.Statements, func(s *Statement) bool { return !s.Measured && s.Route == onAccelerator }) {
		d.Subtitle += " Times marked ~ are guessed from the planner's cost; --measure runs the queries."
	}
	if slices.ContainsFunc(study.Statements, func(s *Statement) bool { return s.sql == hiddenText }) {
		d.Subtitle += " Other roles' statements are hidden from this one, so the shares are too low."
	}
	tables := report.Section{Title: "Tables to add, best first", Note: "The last column is the time offloaded with that table and those above it.",
		Columns: []string{"Table", "Rows ", "Size ", "Writes a second ", "Statements ", "Cumulative "}}
	for _, t := range study.Tables {
		if t.Copied {
			t.Name += " (added)"
		}
		tables.Add(t.Name, humanize.Comma(t.Rows), size(t.Bytes), humanize.CommafWithDigits(t.Writes, 1), strconv.Itoa(t.Statements), percent(t.Unlocked))
	}
	blockers := report.Section{Title: "What keeps the rest on the source", Columns: []string{"Reason", "Cause", "Statements ", "Time ", "What to do"}}
	for _, b := range study.Blockers[:min(len(study.Blockers), shown)] {
		blockers.Add(b.Reason, b.Detail, strconv.Itoa(b.Statements), percent(b.TimeShare), b.Fix)
	}
	indexes := report.Section{Title: "Indexes that only offloaded statements use", Columns: []string{"Index", "Table", "Size ", "Statements ", "Scans so far "},
		Note: "Work outside this study may need them, and so does failback. Drop one only after its scans have stopped rising."}
	for _, x := range study.Indexes {
		indexes.Add(x.Name, x.Table, size(x.Bytes), strconv.Itoa(x.Statements), humanize.Comma(x.Scans))
	}
	statements := report.Section{Title: "The costliest statements", Columns: []string{"Statement", "Calls ", "Time now ", "Estimate ", "Route"}}
	for _, s := range study.Statements[:min(len(study.Statements), shown)] {
		now, route := s.Source.String(), s.Route
		if !s.Measured {
			now = "~" + now
		}
		if s.Reason != "" {
			route += ": " + s.Reason
		}
		name := s.Name
		if short := fmt.Sprintf("%.200s", name); s.normalized && short != name {
			name = short + "…"
		}
		statements.Add(name, humanize.Comma(s.Calls), now, s.Estimate.String(), route)
	}
	d.Sections, d.Snippets = []report.Section{tables, blockers, indexes, statements}, study.nextSteps()
	return d
}
