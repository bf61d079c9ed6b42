package control

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

func (r *Router) builtinViews() []View {
	return []View{NewView("tables", r.tables), NewView("status", r.status), NewView("queries", r.queries), NewView("activity", r.activity),
		NewView("nodes", r.nodes)}
}

func (r *Router) condition(ctx context.Context, viewer *Viewer) monitor.Condition {
	c := monitor.Check(ctx, r.Copy, r.History)
	if c.Problem != "" && !viewer.Monitor { // it can name hosts, files and other roles' tables
		c.Problem = "the accelerator is " + string(c.State) + "; members of pg_read_all_stats see why"
	}
	return c
}

type tableRow struct {
	Name     string        `json:"name" sql:"text"`
	State    replica.State `json:"state" sql:"text"`
	Reason   string        `json:"reason,omitempty" sql:"text"`
	Rows     *int64        `json:"rows" sql:"int8"`
	Bytes    int64         `json:"bytes" sql:"int8"`
	Lag      Interval      `json:"lag" sql:"interval"`
	Progress float64       `json:"progress" sql:"numeric(3,2)"`
	Keys     string        `json:"organizing_keys,omitempty" sql:"text"`
	Ordered  *float64      `json:"ordered" sql:"numeric(3,2)"`
	OID      uint32        `json:"relid" sql:"oid"`
	Place    string        `json:"placement" sql:"text"`
	Key      string        `json:"distribution_key,omitempty" sql:"text"`
	Skew     *float64      `json:"skew" sql:"numeric(6,2)"`
	Files    *int          `json:"files" sql:"int4"`
}

func (r *Router) tables(ctx context.Context, viewer *Viewer) (rows []tableRow, err error) {
	status := r.condition(ctx, viewer)
	if status.State == monitor.Down {
		return nil, wire.Errorf(notReady, "%s", status.Problem)
	}
	var oids []uint32
	for _, t := range status.Tables {
		oids = append(oids, t.OID)
	}
	access, err := viewer.Tables(oids)
	for _, t := range status.Tables {
		row := tableRow{Name: t.Schema + "." + t.Name, State: t.State, Reason: t.Reason, Bytes: t.Bytes,
			Lag: Interval(t.Lag), Progress: t.Progress, OID: t.OID, Place: t.Place()}
		if access[t.OID].Counted {
			if t.Keys != "" {
				row.Keys, row.Ordered = t.Keys, &t.Ordered
			}
			if d := t.Distribution; d != nil {
				if row.Key, row.Files = d.Key, &d.Files; d.Skew > 0 {
					row.Skew = &d.Skew
				}
			}
			if t.State != replica.Unsupported {
				row.Rows = &t.Rows
			}
		}
		if access[t.OID].Listed {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b tableRow) int { return cmp.Compare(a.Name, b.Name) })
	return rows, err
}

type statusRow struct {
	State       string    `json:"state" sql:"text"`
	Problem     string    `json:"problem,omitempty" sql:"text"`
	Lag         *Interval `json:"lag" sql:"interval"`
	RetainedWAL *int64    `json:"retained_wal" sql:"int8"`
	Tables      int       `json:"tables" sql:"int4"`
	Ready       int       `json:"tables_ready" sql:"int4"`
	Queued      int       `json:"queued" sql:"int4"`
	Running     int       `json:"running" sql:"int4"`
	AppliedRows int64     `json:"applied_rows" sql:"int8"`
	Accelerated int64     `json:"accelerated_queries" sql:"int8"`
	Saved       Interval  `json:"time_saved" sql:"interval"`
}

func (r *Router) status(ctx context.Context, viewer *Viewer) ([]statusRow, error) {
	status, totals := r.condition(ctx, viewer), r.History.Totals()
	row := statusRow{State: string(status.State), Problem: status.Problem, Tables: len(status.Tables), Ready: status.Count(replica.Ready),
		AppliedRows: status.AppliedRows, Accelerated: totals.Accelerator.Calls, Saved: Interval(totals.Saved)}
	if status.State != monitor.Down {
		row.Lag, row.RetainedWAL = new(Interval(status.Lag)), &status.RetainedWAL
	}
	for level := range status.Queued {
		row.Queued += status.Queued[level]
		row.Running += status.Running[level]
	}
	return []statusRow{row}, nil
}

// Status is the row of accel.status in JSON, as an admin sees it. It needs no connection to the source.
func (r *Router) Status(ctx context.Context) ([]byte, error) {
	rows, _ := r.status(ctx, &Viewer{Admin: true, Monitor: true})
	return json.Marshal(rows)
}

type queryRow struct {
	Shape            string    `json:"shape" sql:"text"`
	Query            string    `json:"query" sql:"text"`
	Role             string    `json:"role" sql:"text"`
	Route            string    `json:"route" sql:"text"`
	Reason           string    `json:"reason,omitempty" sql:"text"`
	Detail           string    `json:"detail,omitempty" sql:"text"`
	Advice           string    `json:"advice,omitempty" sql:"text"`
	Calls            int64     `json:"calls" sql:"int8"`
	AcceleratorCalls int64     `json:"accelerator_calls" sql:"int8"`
	AcceleratorMean  Interval  `json:"accelerator_mean,omitzero" sql:"interval"`
	SourceCalls      int64     `json:"source_calls" sql:"int8"`
	SourceMean       Interval  `json:"source_mean,omitzero" sql:"interval"`
	Total            Interval  `json:"total_time" sql:"interval"`
	Saved            Interval  `json:"time_saved" sql:"interval"`
	Last             time.Time `json:"last_run" sql:"timestamptz"`
	Errors           int64     `json:"errors" sql:"int8"`
	Cancels          int64     `json:"cancels" sql:"int8"`
	Timeouts         int64     `json:"timeouts" sql:"int8"`
}

func (r *Router) queries(_ context.Context, viewer *Viewer) (rows []queryRow, _ error) {
	for _, q := range r.History.Queries() {
		if viewer.SeesQueriesOf(q.Role) {
			rows = append(rows, queryRow{
				Shape: history.ShapeName(q.Shape), Query: q.Text, Role: q.Role, Route: q.Route(), Reason: q.Reason, Detail: q.Detail, Advice: q.Advice,
				Calls: q.Calls(), Total: Interval(q.Accelerator.Time + q.Source.Time),
				AcceleratorCalls: q.Accelerator.Calls, AcceleratorMean: Interval(q.Accelerator.Mean()),
				SourceCalls: q.Source.Calls, SourceMean: Interval(q.Source.Mean()), Saved: Interval(q.Saved), Last: q.Last,
				Errors: q.Outcomes[history.Failed], Cancels: q.Outcomes[history.Cancelled], Timeouts: q.Outcomes[history.TimedOut],
			})
		}
	}
	return rows, nil
}

type activityRow struct {
	PID      uint32    `json:"pid" sql:"int4"`
	Role     string    `json:"role" sql:"text"`
	Priority string    `json:"priority" sql:"text"`
	Started  time.Time `json:"started" sql:"timestamptz"`
	Elapsed  Interval  `json:"elapsed" sql:"interval"`
	Query    string    `json:"query" sql:"text"`
}

func (r *Router) activity(_ context.Context, viewer *Viewer) (rows []activityRow, _ error) {
	for _, q := range r.History.Running() {
		if viewer.SeesQueriesOf(q.Role) {
			rows = append(rows, activityRow{q.PID, q.Role, q.Priority.String(), q.Started, Interval(time.Since(q.Started)), q.SQL})
		}
	}
	return rows, nil
}
