package control

import (
	"context"
	"time"

	"accelproxy/internal/replica"
)

type expressionRow struct {
	Name       string               `json:"name" sql:"text"`
	Table      string               `json:"table_name" sql:"text"`
	Expression string               `json:"expression" sql:"text"`
	State      replica.SummaryState `json:"state" sql:"text"`
	Reason     string               `json:"reason,omitempty" sql:"text"`
	TimeZone   string               `json:"time_zone,omitempty" sql:"text"`
	Computed   int64                `json:"computed" sql:"int8"`
	Failed     int64                `json:"failed" sql:"int8"`
	Uses       int64                `json:"uses" sql:"int8"`
	LastUsed   time.Time            `json:"last_used,omitzero" sql:"timestamptz"`
	Upkeep     Interval             `json:"upkeep" sql:"interval"`
}

// ExpressionsView is accel.stored_expressions. Like accel.mqts, it holds the literals of any role's queries.
func ExpressionsView(nodes replica.Controller) View {
	return NewView("stored_expressions", func(ctx context.Context, viewer *Viewer) (rows []expressionRow, _ error) {
		if !viewer.Monitor {
			return nil, nil
		}
		status, err := nodes.Status(ctx)
		for _, e := range status.Expressions {
			rows = append(rows, expressionRow{e.Name(), e.TableName, e.Written, e.State, e.Reason, e.TimeZone,
				e.Computed, e.Failed, e.Uses, e.LastUsed, Interval(e.Upkeep)})
		}
		return rows, err
	})
}
