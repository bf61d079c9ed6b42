package validate

import (
	"context"
	"slices"
	"time"

	"accelproxy/control"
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
		for _, run := range s.Runs() {
			if problem := run.Unfinished(); problem != "" && viewer.Monitor {
				rows = append(rows, viewRow{At: run.At, Run: run.Kind, Kind: "run", Name: "the run", Grade: unfinished, Reason: problem})
			}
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
	row := viewRow{At: run.At, Run: run.Kind, Kind: item.Kind, Name: item.Title(), Grade: item.Grade, Action: item.Action, Role: item.Role, Shape: item.Shape}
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
