package validate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"accelproxy/console"
	"accelproxy/control"
)

const (
	recordProcedure = "record_validation"
	// shownFindings is how many of a run's items the console lists.
	shownFindings = 20
)

type viewRow struct {
	At                 time.Time        `json:"at" sql:"timestamptz"`
	Run                string           `json:"run" sql:"text"`
	Kind               string           `json:"kind" sql:"text"`
	Name               string           `json:"name" sql:"text"`
	Grade              Grade            `json:"grade" sql:"text"`
	Reason             string           `json:"reason,omitempty" sql:"text"`
	Differences        []string         `json:"differences,omitempty" sql:"text[]"`
	Action             string           `json:"action,omitempty" sql:"text"`
	Role               string           `json:"role,omitempty" sql:"text"`
	Shape              string           `json:"shape,omitempty" sql:"text"`
	SourceTime         control.Interval `json:"source_time,omitzero" sql:"interval"`
	AcceleratorTime    control.Interval `json:"accelerator_time,omitzero" sql:"interval"`
	SourceRows         *int64           `json:"source_rows" sql:"int8"`
	AcceleratorRows    *int64           `json:"accelerator_rows" sql:"int8"`
	SourceHash         *string          `json:"source_hash" sql:"text"`
	AcceleratorHash    *string          `json:"accelerator_hash" sql:"text"`
	SourceSummary      *float64         `json:"source_summary" sql:"float8"`
	AcceleratorSummary *float64         `json:"accelerator_summary" sql:"float8"`
}

// View is accel.validations.
func (s *Service) View() control.View {
	return control.NewView("validations", func(_ context.Context, viewer *control.Viewer) (rows []viewRow, _ error) {
		for _, run := range s.store.list() {
			for _, item := range run.Items {
				if viewer.SeesQueriesOf(item.Role) {
					rows = append(rows, rowOf(run, item, slices.Contains(viewer.Roles, item.Role)))
				}
			}
		}
		return rows, nil
	})
}

// rowOf tells of row data only to a viewer who has the rights with which it was read.
func rowOf(run Run, item Item, withData bool) viewRow {
	row := viewRow{At: run.At, Run: run.Kind, Kind: item.Kind, Name: item.title(), Grade: item.Grade, Action: item.Action, Role: item.Role, Shape: item.Shape}
	if withData || item.Source != nil {
		row.Reason = item.Reason
	}
	s, a := item.Source, item.Accelerator
	if s == nil || a == nil {
		return row
	}
	row.SourceTime, row.AcceleratorTime = control.Interval(s.Time.Duration()), control.Interval(a.Time.Duration())
	if withData {
		row.Differences, row.SourceRows, row.AcceleratorRows = item.Differences, &s.Rows, &a.Rows
		row.SourceHash, row.AcceleratorHash, row.SourceSummary, row.AcceleratorSummary = &s.Hash, &a.Hash, &s.Summary, &a.Summary
	}
	return row
}

// Procedure takes the result of a Remote run.
func (s *Service) Procedure() control.Procedure {
	return control.Procedure{Name: recordProcedure, Params: []string{"run"}, Run: func(ctx context.Context, args []string) ([]string, error) {
		run, err := decodeRun([]byte(args[0]))
		if err != nil {
			return nil, fmt.Errorf("not a validation: %w", err)
		}
		run.Kind = manualRun
		s.record(ctx, &run)
		text, err := json.Marshal(run)
		return []string{string(text)}, err
	}}
}

// Console lists the runs for the console, each with its worst items first.
func (s *Service) Console() (shown []console.Validation) {
	for _, run := range s.store.list() {
		t := run.Tally()
		v := console.Validation{At: run.At.Local(), OK: t.OK, ProbablyOK: t.ProbablyOK, Differing: t.Differing, NotAccelerated: t.NotAccelerated}
		for _, grade := range []Grade{ProbablyNotOK, ProbablyOK, NotAccelerated} {
			for _, item := range run.Items {
				if item.Grade == grade && len(v.Findings) < shownFindings {
					detail := strings.TrimSuffix(item.Reason+"; "+item.Action, "; ")
					v.Findings = append(v.Findings, console.Finding{Name: item.title(), Grade: string(grade), Detail: detail, Rows: item.Differences})
				}
			}
		}
		shown = append(shown, v)
	}
	return shown
}
