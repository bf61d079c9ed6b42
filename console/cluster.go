package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"accelproxy/control/history"
	"accelproxy/control/monitor"
	"accelproxy/internal/replica"
	"accelproxy/priority"
)

type cluster struct {
	Nodes     []replica.NodeStatus
	Databases []databaseRow
	// Trino is nil unless it is configured. Distributed are the tables that it reads.
	Trino       *replica.ClusterStatus
	Distributed []tableRow
}

type databaseRow struct {
	Database
	monitor.Condition
	// Server stands for Database.Source, whose name Condition has too.
	Server, Href string
	Ready        int
	Bytes        int64
}

func clusterOf(_ context.Context, f frame) (cluster, bool) {
	c := f.Condition
	all := cluster{Nodes: c.Nodes, Trino: c.Cluster}
	all.Distributed = slices.DeleteFunc(tableRows(f), func(t tableRow) bool { return t.Distribution == nil })
	if c.Nodes == nil {
		local := replica.NodeStatus{Name: "local", Address: "this machine", Ready: c.Count(replica.Ready), Lag: c.Lag,
			Queries: sum(c.Running) + sum(c.Queued), Pins: f.DB.History.Totals().Accelerator.Calls}
		if c.State == monitor.Down || c.State == monitor.Failing {
			local.Problem = c.Problem
		}
		all.Nodes = []replica.NodeStatus{local}
	}
	for _, db := range f.Databases {
		row := databaseRow{Database: db, Condition: db.Monitor.Latest(), Server: db.Source, Href: f.To("", "db", db.Name)}
		row.Ready = row.Count(replica.Ready)
		for _, table := range row.Tables {
			row.Bytes += table.Bytes
		}
		all.Databases = append(all.Databases, row)
	}
	return all, true
}

// cause is a node's problem, for a place that names the node already.
func cause(node replica.NodeStatus) string {
	return strings.TrimPrefix(node.Problem, "node "+node.Name+": ")
}

type running struct {
	List  list[history.Running]
	Queue []queueRow
}

type queueRow struct {
	Level           priority.Level
	Running, Queued int
}

var runningListing = listing[history.Running]{
	columns: []column[history.Running]{
		textColumn("Query", "grow", func(q history.Running) string { return q.SQL }),
		textColumn("Role", "wide", func(q history.Running) string { return q.Role }),
		numberColumn("Priority", "wide", func(q history.Running) priority.Level { return q.Priority }),
		numberColumn("PID", "", func(q history.Running) uint32 { return q.PID }),
		numberColumn("Elapsed", "", func(q history.Running) time.Duration { return -time.Duration(q.Started.UnixNano()) }),
	},
	sort: "elapsed",
	text: func(q history.Running) string { return q.SQL + " " + q.Role },
}

func runningOf(_ context.Context, f frame) (running, bool) {
	r := running{List: runningListing.of(f, f.DB.History.Running())}
	for level := priority.Critical; level >= priority.Low; level-- {
		r.Queue = append(r.Queue, queueRow{level, f.Condition.Running[level], f.Condition.Queued[level]})
	}
	return r, true
}
