package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"accelproxy/internal/report"
)

// Report is a run, with its speed-ups and the days before it.
type Report struct {
	Run
	Database string `json:"database"`
	Totals   Tally  `json:"totals"`
	Speedups []Band `json:"speedups"`
	Days     []Day  `json:"days"`
	Warning  string `json:"warning,omitempty"`
}

// Band adds up the queries whose time on the source lies in one range.
type Band struct {
	Range       string        `json:"source_time"`
	Queries     int           `json:"queries"`
	Source      report.Millis `json:"source_ms"`
	Accelerator report.Millis `json:"accelerator_ms"`
}

// Day counts the items of one day's runs.
type Day struct {
	Date string `json:"date"`
	Tally
}

var bandLimits = []time.Duration{time.Second, 10 * time.Second, time.Minute, 5 * time.Minute}

func newReport(run Run, days []Day) Report {
	r := Report{Run: run, Totals: run.Tally(), Days: append([]Day{}, days...)}
	for _, limit := range bandLimits {
		r.Speedups = append(r.Speedups, Band{Range: fmt.Sprintf("under %.0f s", limit.Seconds())})
	}
	r.Speedups = append(r.Speedups, Band{Range: "longer"})
	for _, item := range run.Items {
		if item.Kind == queryItem && item.Source != nil {
			at, _ := slices.BinarySearch(bandLimits, item.Source.Time.Duration()+1)
			band := &r.Speedups[at]
			band.Queries++
			band.Source += item.Source.Time
			band.Accelerator += item.Accelerator.Time
		}
	}
	return r
}

// Document implements report.Reporter.
func (r Report) Document() report.Document {
	d := report.Document{Title: "Validation of " + r.Database, Subtitle: strings.TrimSpace(r.At.Format("2006-01-02 15:04:05 MST ") + r.Warning)}
	if problem := r.Unfinished(); problem != "" {
		d.Figures = append(d.Figures, report.Figure{Label: string(unfinished), Value: problem, Alarm: true})
	}
	for i, count := range r.Totals.counts() {
		if grade := []Grade{OK, ProbablyOK, ProbablyNotOK, NotAccelerated}[i]; count != "0" || grade == OK {
			d.Figures = append(d.Figures, report.Figure{Label: string(grade), Value: count, Alarm: grade == ProbablyNotOK})
		}
	}
	columns := []string{"Name", "Grade", "Source ", "Accelerator ", "Speed-up ", "Rows ", "Hash", "Summary ", "Note"}
	const note = "Where the sides differ, the source's value comes first."
	tables, queries := report.Section{Title: "Tables", Note: note, Columns: columns}, report.Section{Title: "Queries", Note: note, Columns: columns}
	faults := report.Section{Title: "Differences", Columns: []string{"Name", "Difference", "Action"}}
	for _, item := range r.Items {
		if item.Kind == tableItem {
			tables.Add(item.cells()...)
		} else {
			queries.Add(item.cells()...)
		}
		if item.Grade == ProbablyNotOK {
			faults.Add(item.Title(), item.Reason, item.Action)
		}
		for _, row := range item.Differences {
			faults.Add("", row, "")
		}
	}
	bands := report.Section{Title: "Speed-up by source time", Note: "Each query ran once on each side.",
		Columns: []string{"Source time", "Queries ", "Source ", "Accelerator ", "Speed-up "}}
	for _, b := range r.Speedups {
		if b.Queries > 0 {
			bands.Add(b.Range, strconv.Itoa(b.Queries), b.Source.String(), b.Accelerator.String(), report.Speedup(b.Source, b.Accelerator))
		}
	}
	days := report.Section{Title: "Grades by day", Columns: []string{"Day", "OK ", "Probably OK ", "Differing ", "Not compared "}}
	for _, day := range r.Days {
		days.Add(append([]string{day.Date}, day.counts()...)...)
	}
	d.Sections = []report.Section{faults, tables, queries, bands, days}
	return d
}

func (t Tally) counts() []string {
	return []string{strconv.Itoa(t.OK), strconv.Itoa(t.ProbablyOK), strconv.Itoa(t.Differing), strconv.Itoa(t.NotAccelerated)}
}

func (i Item) cells() []string {
	if i.Source == nil {
		return []string{i.Title(), string(i.Grade), "", "", "", "", "", "", i.Reason}
	}
	s, a := i.Source, i.Accelerator
	pair := func(show func(*Side) string) string {
		return strings.Join(slices.Compact([]string{show(s), show(a)}), " / ")
	}
	return []string{i.Title(), string(i.Grade), s.Time.String(), a.Time.String(), report.Speedup(s.Time, a.Time),
		pair(func(s *Side) string { return humanize.Comma(s.Rows) }), pair(func(s *Side) string { return fmt.Sprintf("%.8s", s.Hash) }),
		pair(func(s *Side) string { return report.Number(s.Summary) }), cmp.Or(i.Reason, i.Action)}
}
