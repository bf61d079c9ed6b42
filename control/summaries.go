package control

import (
	"context"
	"errors"
	"strings"
	"time"

	"accelproxy/eligibility"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const longestName = 63

// SummaryProcedures are create_mqt and drop_mqt. define reads a query in the caller's session.
func SummaryProcedures(nodes replica.Controller, define func(wire.Backend, string) (replica.Definition, error)) []Procedure {
	send := func(ctx context.Context, action replica.Action, d replica.Definition) ([]string, error) {
		return nodes.Control(ctx, replica.Command{Action: action, Summaries: []replica.SummaryNote{{Definition: d}}})
	}
	create := func(ctx context.Context, backend wire.Backend, args []string) ([]string, error) {
		if name := args[0]; len(name) > longestName || strings.HasPrefix(name, replica.AutomaticPrefix) {
			return nil, wire.Errorf("42602", "the name must have at most %d bytes, and not start with %s", longestName, replica.AutomaticPrefix)
		}
		d, err := define(backend, args[1])
		if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
			return nil, wire.Errorf(notSupported, "this query cannot define a materialized query table: %s", refusal.Why())
		} else if err != nil {
			return nil, err
		}
		d.Name, d.Written = args[0], args[1]
		return send(ctx, replica.CreateSummary, d)
	}
	drop := func(ctx context.Context, args []string) ([]string, error) {
		lines, err := send(ctx, replica.DropSummary, replica.Definition{Name: args[0]})
		if err == nil && len(lines) == 0 {
			err = wire.Errorf(undefinedObject, "no materialized query table is named %q; accel.mqts lists them", args[0])
		}
		return lines, err
	}
	return []Procedure{
		{Name: string(replica.CreateSummary), Params: []string{"name", "query"}, RunOn: create},
		{Name: string(replica.DropSummary), Params: []string{"name"}, Run: drop},
	}
}

type summaryRow struct {
	Name      string               `json:"name" sql:"text"`
	State     replica.SummaryState `json:"state" sql:"text"`
	Reason    string               `json:"reason,omitempty" sql:"text"`
	Automatic bool                 `json:"automatic" sql:"bool"`
	Groups    int64                `json:"groups" sql:"int8"`
	Uses      int64                `json:"uses" sql:"int8"`
	LastUsed  time.Time            `json:"last_used,omitzero" sql:"timestamptz"`
	Upkeep    Interval             `json:"upkeep" sql:"interval"`
	TimeZone  string               `json:"time_zone" sql:"text"`
	Query     string               `json:"query" sql:"text"`
}

// SummariesView is accel.mqts. A definition may hold the literals of any role's query, so it follows
// pg_stat_activity's rule.
func SummariesView(nodes replica.Controller) View {
	return NewView("mqts", func(ctx context.Context, viewer *Viewer) (rows []summaryRow, _ error) {
		if !viewer.Monitor {
			return nil, nil
		}
		status, err := nodes.Status(ctx)
		for _, m := range status.Summaries {
			row := summaryRow{Name: m.Name, State: m.State, Reason: m.Reason, Groups: m.Groups, Uses: m.Uses, LastUsed: m.LastUsed,
				Upkeep: Interval(m.Upkeep), TimeZone: m.TimeZone, Query: m.Written}
			if row.Automatic = strings.HasPrefix(m.Name, replica.AutomaticPrefix); row.Automatic {
				row.Query = m.SQL
			}
			rows = append(rows, row)
		}
		return rows, err
	})
}
