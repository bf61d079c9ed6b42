package summary

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"accelproxy/control"
	"accelproxy/eligibility"
	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

const (
	reportEvery, reportTimeout = 500 * time.Millisecond, 5 * time.Second
	// mostNotes and longestWish bound a report.
	mostNotes, longestWish = 1000, 16 << 10
	longestName            = 63
)

// Service is a proxy's share of summaries: the procedures, the view, and reports to the nodes, which decide.
type Service struct {
	Nodes replica.Controller
	// Automatic lets queries ask for summaries.
	Automatic bool

	// reporting keeps the view from overtaking a report.
	reporting sync.Mutex
	mutex     sync.Mutex
	notes     map[replica.Definition]int64
	// served has the shapes whose latest query read a summary.
	served map[uint64]bool
}

// Note counts what a query used and wanted.
func (s *Service) Note(shape uint64, r *Rewriter) {
	definitions := slices.Clone(r.Wanted)
	for _, name := range r.Used {
		definitions = append(definitions, replica.Definition{Name: name})
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.served == nil || len(s.served) > mostNotes {
		s.served = map[uint64]bool{}
	}
	if s.served[shape] = true; r.Used == nil {
		delete(s.served, shape)
	}
	if definitions == nil {
		return
	}
	if s.notes == nil {
		s.notes = map[replica.Definition]int64{}
	}
	for _, d := range definitions {
		if d.SQL == "" || len(s.notes) < mostNotes && len(d.SQL) <= longestWish {
			s.notes[d]++
		}
	}
}

// Serves reports whether a shape's latest query read a summary. Sorting the table would do nothing for it.
func (s *Service) Serves(shape uint64) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.served[shape]
}

// Run reports until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reportEvery):
			s.report(ctx)
		}
	}
}

// report does not try again: a node that misses one only counts too few queries.
func (s *Service) report(ctx context.Context) {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	s.mutex.Lock()
	notes := s.notes
	s.notes = nil
	s.mutex.Unlock()
	if notes == nil {
		return
	}
	command := replica.Command{Action: replica.NoteSummaries}
	for d := range maps.Keys(notes) {
		command.Summaries = append(command.Summaries, replica.SummaryNote{Definition: d, Queries: notes[d]})
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	_, _ = s.Nodes.Control(ctx, command)
}

// Procedures are create_mqt and drop_mqt. define reads a query in the caller's session.
func (s *Service) Procedures(define func(wire.Backend, string) (replica.Definition, error)) []control.Procedure {
	send := func(ctx context.Context, action replica.Action, d replica.Definition) ([]string, error) {
		return s.Nodes.Control(ctx, replica.Command{Action: action, Summaries: []replica.SummaryNote{{Definition: d}}})
	}
	create := func(ctx context.Context, backend wire.Backend, args []string) ([]string, error) {
		if name := args[0]; len(name) > longestName || strings.HasPrefix(name, replica.AutomaticPrefix) {
			return nil, wire.Errorf("42602", "the name must have at most %d bytes, and not start with %s", longestName, replica.AutomaticPrefix)
		}
		d, err := define(backend, args[1])
		if refusal, ok := errors.AsType[*eligibility.Refusal](err); ok {
			return nil, wire.Errorf("0A000", "this query cannot define a materialized query table: %s", Why(refusal))
		} else if err != nil {
			return nil, err
		}
		d.Name, d.Written = args[0], args[1]
		return send(ctx, replica.CreateSummary, d)
	}
	drop := func(ctx context.Context, args []string) ([]string, error) {
		lines, err := send(ctx, replica.DropSummary, replica.Definition{Name: args[0]})
		if err == nil && len(lines) == 0 {
			err = wire.Errorf("42704", "no materialized query table is named %q; accel.mqts lists them", args[0])
		}
		return lines, err
	}
	return []control.Procedure{
		{Name: string(replica.CreateSummary), Params: []string{"name", "query"}, RunOn: create},
		{Name: string(replica.DropSummary), Params: []string{"name"}, Run: drop},
	}
}

// Why words the refusal of a definition.
func Why(refusal *eligibility.Refusal) string {
	if refusal.Reason == eligibility.Unsupported {
		return refusal.Detail
	}
	return refusal.Error()
}

type viewRow struct {
	Name      string               `json:"name" sql:"text"`
	State     replica.SummaryState `json:"state" sql:"text"`
	Reason    string               `json:"reason,omitempty" sql:"text"`
	Automatic bool                 `json:"automatic" sql:"bool"`
	Groups    int64                `json:"groups" sql:"int8"`
	Uses      int64                `json:"uses" sql:"int8"`
	LastUsed  time.Time            `json:"last_used,omitzero" sql:"timestamptz"`
	Upkeep    control.Interval     `json:"upkeep" sql:"interval"`
	TimeZone  string               `json:"time_zone" sql:"text"`
	Query     string               `json:"query" sql:"text"`
}

// View is accel.mqts. A definition may hold the literals of any role's query, so it follows pg_stat_activity's rule.
func (s *Service) View() control.View {
	return control.NewView("mqts", func(ctx context.Context, viewer *control.Viewer) (rows []viewRow, _ error) {
		if !viewer.Monitor {
			return nil, nil
		}
		s.report(ctx)
		status, err := s.Nodes.Status(ctx)
		for _, m := range status.Summaries {
			row := viewRow{Name: m.Name, State: m.State, Reason: m.Reason, Groups: m.Groups, Uses: m.Uses, LastUsed: m.LastUsed,
				Upkeep: control.Interval(m.Upkeep), TimeZone: m.TimeZone, Query: m.Written}
			if row.Automatic = strings.HasPrefix(m.Name, replica.AutomaticPrefix); row.Automatic {
				row.Query = m.SQL
			}
			rows = append(rows, row)
		}
		return rows, err
	})
}
