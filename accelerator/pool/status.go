package pool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"accelproxy/internal/replica"
)

// usefulness orders the states in which nodes hold one table, best first.
var usefulness = []replica.State{replica.Ready, replica.Loading, replica.Disabled, replica.Unsupported}

// Status shows each table as its best node holds it. There is a Problem only when no node is healthy.
func (p *Pool) Status(ctx context.Context) (replica.Status, error) {
	members := p.members()
	each(members, func(_ int, m *member) { m.refresh(ctx) })
	var total replica.Status
	var problems []string
	var usable, paused int
	tables := map[uint32]replica.TableStatus{}
	placement := map[uint32][]replica.Placement{}
	for _, m := range members {
		now := m.read()
		node := replica.NodeStatus{Name: m.Name, Address: m.Address, Reachable: now.client != nil, Pins: now.pins}
		if err := now.unusable(); err != nil {
			node.Problem = err.Error()
		} else {
			node.Lag, node.Ready = now.status.Lag, len(now.ready)
			node.Queries = add(&total, tables, now.status)
			for _, t := range now.status.Tables {
				placement[t.OID] = append(placement[t.OID], replica.Placement{Node: m.Name, State: t.State, Lag: t.Lag})
			}
			if usable == 0 || now.status.Backlog < total.Backlog {
				total.Backlog = now.status.Backlog
			}
			usable, paused = usable+1, paused+against(now.status.Paused)
			if now.status.Problem != "" {
				node.Problem = "node " + m.Name + ": " + now.status.Problem
			}
		}
		if total.Nodes = append(total.Nodes, node); node.Problem != "" {
			problems = append(problems, node.Problem)
		}
	}
	if len(problems) == len(members) {
		total.Problem = strings.Join(problems, "; ")
	}
	total.Paused = paused > 0 && paused == usable
	total.Tables = slices.SortedFunc(maps.Values(tables), replica.TableStatus.Compare)
	for i, t := range total.Tables {
		total.Lag, total.Tables[i].Placement = max(total.Lag, t.Lag), placement[t.OID]
	}
	return total, ctx.Err()
}

// add counts one node's status in, and returns the number of its queries.
func add(total *replica.Status, tables map[uint32]replica.TableStatus, node replica.Status) (queries int) {
	total.AppliedRows, total.RetainedWAL = max(total.AppliedRows, node.AppliedRows), max(total.RetainedWAL, node.RetainedWAL)
	total.Cluster = cmp.Or(total.Cluster, node.Cluster)
	for level := range node.Queued {
		total.Queued[level] += node.Queued[level]
		total.Running[level] += node.Running[level]
		queries += node.Queued[level] + node.Running[level]
	}
	for _, e := range node.Expressions {
		if !slices.ContainsFunc(total.Expressions, func(o replica.ExpressionStatus) bool { return o.ExpressionKey == e.ExpressionKey }) {
			total.Expressions = append(total.Expressions, e)
		}
	}
	for _, s := range node.Summaries {
		if at := slices.IndexFunc(total.Summaries, func(o replica.SummaryStatus) bool { return o.Name == s.Name }); at < 0 {
			total.Summaries = append(total.Summaries, s)
		} else if s.State == replica.SummaryReady {
			total.Summaries[at] = s
		}
	}
	for _, t := range node.Tables {
		best, known := tables[t.OID]
		if !known || cmp.Or(slices.Index(usefulness, t.State)-slices.Index(usefulness, best.State), cmp.Compare(t.Lag, best.Lag)) < 0 {
			best, t = t, best
		}
		if t.Reload != nil && (best.Reload == nil || t.Reload.At.After(best.Reload.At)) {
			best.Reload = t.Reload
		}
		tables[best.OID] = best
	}
	return queries
}
