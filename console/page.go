package console

import (
	"cmp"
	"slices"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/priority"
	"accelproxy/validate"
)

// The page shows what needs attention first, and leaves the rest to the views.
const (
	shownTables  = 25
	shownQueries = 8
	shownRuns    = 14
)

type page struct {
	Database, Version string
	Now               time.Time
	monitor.Condition
	history.Totals
	Ready, Hidden     int
	Bytes             int64
	Charts            []chart
	Shown             []replica.TableStatus
	OnSource, Gainers []history.Query
	Queue             []queueRow
	Nodes             []Node
	Validations       []validate.Run
}

type queueRow struct {
	Level           priority.Level
	Running, Queued int
}

func (cfg Database) page(version string) page {
	c, queries := cfg.Monitor.Latest(), cfg.History.Queries()
	p := page{Database: cfg.Source + "/" + cfg.Name, Version: version, Now: time.Now(), Condition: c, Totals: cfg.History.Totals(),
		Ready: c.Count(replica.Ready), Charts: charts(cfg.Monitor.Points())}
	urgency := []replica.State{replica.Loading, replica.Unsupported, replica.Disabled, replica.Ready}
	p.Shown = first(shownTables, slices.SortedFunc(slices.Values(c.Tables), func(a, b replica.TableStatus) int {
		return cmp.Or(slices.Index(urgency, a.State)-slices.Index(urgency, b.State), cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Name, b.Name))
	}))
	p.Hidden = len(c.Tables) - len(p.Shown)
	for _, table := range c.Tables {
		p.Bytes += table.Bytes
	}
	p.OnSource = top(queries, false, func(q history.Query) time.Duration { return q.Source.Time })
	p.Gainers = top(queries, true, func(q history.Query) time.Duration { return q.Saved })
	local := Node{Name: "local", Ready: p.Ready, Lag: c.Lag, Problem: cmp.Or(c.Status.Problem, down(c))}
	for level := priority.Critical; level >= priority.Low; level-- {
		p.Queue = append(p.Queue, queueRow{level, c.Running[level], c.Queued[level]})
		local.Queries += c.Running[level] + c.Queued[level]
	}
	if p.Nodes = []Node{local}; c.Nodes != nil {
		p.Nodes = c.Nodes
	}
	if cfg.Validations != nil {
		p.Validations = first(shownRuns, cfg.Validations())
	}
	return p
}

func down(c monitor.Condition) string {
	if c.State == monitor.Down {
		return "no answer"
	}
	return ""
}

func top(queries []history.Query, accelerated bool, by func(history.Query) time.Duration) []history.Query {
	queries = slices.DeleteFunc(slices.Clone(queries), func(q history.Query) bool { return q.Accelerated != accelerated })
	slices.SortFunc(queries, func(a, b history.Query) int { return cmp.Or(cmp.Compare(by(b), by(a)), cmp.Compare(a.Shape, b.Shape)) })
	return first(shownQueries, queries)
}

func first[T any](n int, list []T) []T { return list[:min(n, len(list))] }
