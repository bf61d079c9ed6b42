package summary

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
)

// mostEdges bounds the units of time that one query reads from the table.
const mostEdges = 8

var (
	// edgeUnits are finest first, since an edge is read row by row.
	edgeUnits    = []string{"hour", "day", "week", "month"}
	intervalType = &tree.Type{OID: pgtype.IntervalOID, SQL: "pg_catalog.interval", Builtin: "interval"}
	plus         = &tree.Function{Schema: "pg_catalog", Name: "+", Builtin: true, Operator: true, Kind: "f"}
)

// atEdge states a comparison of a time with any constant, such as now() - interval '7 days', or returns nil. The unit in
// which the constant falls is then read from the table: see tree.Edges.
func (c *cover) atEdge(e *tree.Expr) *tree.Expr {
	if e.Op != tree.Call || !e.Func.Builtin || !slices.Contains([]string{"<", "<=", ">", ">="}, e.Func.Name) {
		return nil
	}
	at := slices.IndexFunc(e.Args, func(arg *tree.Expr) bool { return !arg.Constant })
	moment, bound, edges := e.Args[at], e.Args[1-at], &c.source.Edges
	truncated := moment.Op == tree.Call && moment.Func.Name == "date_trunc" || moment.Op == tree.Cast && moment.Args[0].Type.Is("date")
	if !moment.Type.Is("timestamp", "timestamptz") || truncated || !bound.Constant || bound.Op == tree.Once || !bound.Type.Is("date", "timestamp", "timestamptz") {
		return nil
	}
	units, clock := edgeUnits, tree.TimestampType
	if moment.Type.Is("timestamptz") || bound.Type.Is("timestamptz") {
		clock = tree.TimestamptzType
	}
	zoned := clock == tree.TimestamptzType && !c.speller.InUTC()
	switch {
	case c.proposing:
		units = []string{"day"}
	case c.has(replica.AsKey, moment), len(edges.Bounds) >= 2*mostEdges, edges.Moment != nil && !edges.Moment.Equal(moment):
		return nil
	case edges.Moment != nil:
		units = []string{edges.Unit}
	}
	for _, unit := range units {
		key := c.truncation(moment, unit)
		if key == nil || unit == "hour" && zoned {
			continue
		}
		if c.proposing {
			return withArg(e, at, castTo(c.key(key), moment.Type))
		}
		start := constant(tree.Call, dateTrunc, clock, literal(unit, tree.TextType), constant(tree.Cast, nil, clock, bound))
		next := constant(tree.Call, plus, clock, start, literal("1 "+unit, intervalType))
		if zoned && !c.speller.Holds("("+startsUnit(start, clock, unit)+" AND "+startsUnit(next, clock, unit)+")") {
			return nil
		}
		if edges.Moment == nil {
			column := c.column(key.Type, nil)
			*edges = tree.Edges{Moment: moment, Key: tree.Stored{Column: column, Of: key}, Start: castTo(column.Ref(), moment.Type), Unit: unit}
		}
		edges.Bounds = append(edges.Bounds, constant(tree.Cast, nil, moment.Type, start), constant(tree.Cast, nil, moment.Type, next))
		return withArg(e, at, c.read(&c.source.Keys, moment, moment.Type, nil))
	}
	return nil
}

func constant(op tree.Op, f *tree.Function, t *tree.Type, args ...*tree.Expr) *tree.Expr {
	return (&tree.Expr{Op: op, Func: f, Type: t, Args: args}).Sealed()
}
