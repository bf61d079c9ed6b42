package console

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"accelproxy/validate"
)

// grades are the worst last.
var grades = []validate.Grade{validate.OK, validate.ProbablyOK, validate.NotAccelerated, validate.ProbablyNotOK}

func severity(item validate.Item) int { return slices.Index(grades, item.Grade) }

type runRow struct {
	validate.Run
	Counts              validate.Tally
	Href, Tone, Verdict string
}

// runID can be worked out from accel.validations, whose times are rounded to microseconds.
func runID(run validate.Run) string {
	return strconv.FormatInt(run.At.Round(time.Microsecond).UnixMilli(), 10)
}

func (f frame) runLink(run validate.Run, pairs ...string) string {
	return f.To("validation", append(pairs, "run", runID(run))...)
}

// runRowOf gives green only to a run that finished, compared something, and found nothing.
func runRowOf(f frame, run validate.Run) runRow {
	row := runRow{Run: run, Counts: run.Tally(), Href: f.runLink(run), Tone: bad}
	switch t := row.Counts; {
	case t.Differing > 0:
		row.Verdict = plural(t.Differing, "difference")
	case run.Unfinished() != "":
		row.Verdict = "did not finish"
	case t.OK+t.ProbablyOK == 0:
		row.Tone, row.Verdict = idle, "nothing compared"
	default:
		row.Tone, row.Verdict = good, count(t.OK+t.ProbablyOK)+" ok"
	}
	return row
}

func validationsOf(_ context.Context, f frame) (list[runRow], bool) {
	l := listing[runRow]{
		columns: []column[runRow]{
			{title: "Began", compare: func(a, b runRow) int { return a.At.Compare(b.At) }, descending: true},
			textColumn("Kind", "", func(r runRow) string { return r.Kind }),
			textColumn("Result", "grow", func(r runRow) string { return r.Tone + r.Verdict }),
			numberColumn("OK", "wide", func(r runRow) int { return r.Counts.OK }),
			numberColumn("Probably OK", "wide", func(r runRow) int { return r.Counts.ProbablyOK }),
			numberColumn("Not OK", "wide", func(r runRow) int { return r.Counts.Differing }),
			numberColumn("Not compared", "wide", func(r runRow) int { return r.Counts.NotAccelerated }),
		},
		sort:    "began",
		filters: []filter[runRow]{{value: "failed", keeps: func(r runRow) bool { return r.Tone == bad }}},
		text: func(r runRow) string {
			words := []string{r.Kind, r.Verdict, moment(r.At), r.Problem}
			for _, item := range r.Items {
				words = append(words, item.Title())
			}
			return strings.Join(words, " ")
		},
	}
	for _, kind := range []string{"nightly", "manual", "shadow"} {
		l.filters = append(l.filters, filter[runRow]{value: kind, keeps: func(r runRow) bool { return r.Kind == kind }})
	}
	var rows []runRow
	for _, run := range f.DB.Validations() {
		rows = append(rows, runRowOf(f, run))
	}
	return l.of(f, rows), true
}

type validationPage struct {
	runRow
	List list[validate.Item]
}

func validationOf(_ context.Context, f frame) (p validationPage, found bool) {
	runs := f.DB.Validations()
	at := slices.IndexFunc(runs, func(run validate.Run) bool { return runID(run) == f.query.Get("run") })
	if at < 0 {
		return p, false
	}
	side := func(s *validate.Side) validate.Side {
		if s == nil {
			return validate.Side{}
		}
		return *s
	}
	l := listing[validate.Item]{
		columns: []column[validate.Item]{
			textColumn("Name", "grow", validate.Item.Title),
			{title: "Grade", compare: func(a, b validate.Item) int { return severity(a) - severity(b) }, descending: true},
			numberColumn("Rows", "wide", func(i validate.Item) int64 { return side(i.Source).Rows }),
			numberColumn("Source", "wide", func(i validate.Item) float64 { return float64(side(i.Source).Time) }),
			numberColumn("Accelerator", "wide", func(i validate.Item) float64 { return float64(side(i.Accelerator).Time) }),
		},
		sort: "grade",
		text: func(i validate.Item) string { return i.Title() + " " + i.Reason + " " + i.Shape },
	}
	for _, grade := range slices.Backward(grades) {
		l.filters = append(l.filters, filter[validate.Item]{value: string(grade), keeps: func(i validate.Item) bool { return i.Grade == grade }})
	}
	return validationPage{runRowOf(f, runs[at]), l.of(f, runs[at].Items)}, true
}
