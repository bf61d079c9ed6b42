package control

import "context"

type nodeRow struct {
	Name      string   `json:"name" sql:"text"`
	Address   string   `json:"address,omitempty" sql:"text"`
	Reachable bool     `json:"reachable" sql:"bool"`
	Problem   string   `json:"problem,omitempty" sql:"text"`
	Lag       Interval `json:"lag" sql:"interval"`
	Ready     int      `json:"tables_ready" sql:"int4"`
	Queries   int      `json:"queries" sql:"int4"`
	Served    int64    `json:"served" sql:"int8"`
}

func (r *Router) nodes(ctx context.Context, viewer *Viewer) (rows []nodeRow, _ error) {
	for _, n := range r.condition(ctx, viewer).Nodes {
		row := nodeRow{Name: n.Name, Reachable: n.Reachable, Lag: Interval(n.Lag), Ready: n.Ready, Queries: n.Queries, Served: n.Pins}
		if viewer.Monitor {
			row.Address, row.Problem = n.Address, n.Problem
		}
		rows = append(rows, row)
	}
	return rows, nil
}
