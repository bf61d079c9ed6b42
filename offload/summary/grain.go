package summary

import (
	"fmt"
	"slices"
	"strings"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/pgsql"
)

// grains gives, for each field of a time, the truncations that keep it, coarsest first.
var grains = map[string][]string{
	"year":    {"year", "quarter", "month", "day", "hour"},
	"quarter": {"quarter", "month", "day", "hour"},
	"month":   {"month", "day", "hour"},
	"week":    {"week", "day", "hour"},
	"isoyear": {"week", "day", "hour"},
	"day":     days, "dow": days, "isodow": days, "doy": days,
	"hour": {"hour"},
}

var (
	days      = []string{"day", "hour"}
	allGrains = []string{"year", "quarter", "month", "week", "day", "hour"}
	dateTrunc = &tree.Function{Schema: "pg_catalog", Name: "date_trunc", Builtin: true, Kind: "f"}
)

// coarsen states an expression of a time over a key that truncates the time, if that changes nothing: the month
// of a day, or whether a day is before a midnight. Otherwise it returns nil.
func (c *cover) coarsen(e *tree.Expr) *tree.Expr {
	at, units, bound := grainOf(e)
	if units == nil || !e.Args[at].Type.Is("timestamp", "timestamptz") {
		return nil
	}
	moment := e.Args[at]
	if c.proposing && bound != nil {
		// The next query's bound is another day.
		units = days
	}
	for _, unit := range units {
		// A zone may shift by half an hour.
		if unit == "hour" && moment.Type.Is("timestamptz") && !c.speller.InUTC() {
			continue
		}
		if key := c.truncation(moment, unit); key != nil && (bound == nil || c.speller.Holds(startsUnit(bound, moment.Type, unit))) {
			return withArg(e, at, castTo(c.key(key), moment.Type))
		}
	}
	return nil
}

// truncation returns the key that truncates a time to a unit, or nil if the summary has none.
func (c *cover) truncation(moment *tree.Expr, unit string) *tree.Expr {
	keys := []*tree.Expr{tree.Derived(tree.Expr{Op: tree.Call, Type: moment.Type, Func: dateTrunc, Args: []*tree.Expr{literal(unit, tree.TextType), moment}})}
	if unit == "day" {
		keys = append(keys, castTo(moment, tree.DateType))
	}
	if found := slices.IndexFunc(keys, func(key *tree.Expr) bool { return c.has(replica.AsKey, key) }); found >= 0 {
		return keys[found]
	}
	return nil
}

func withArg(e *tree.Expr, at int, arg *tree.Expr) *tree.Expr {
	changed := *e
	changed.Args = slices.Clone(e.Args)
	changed.Args[at] = arg
	return &changed
}

func castTo(e *tree.Expr, t *tree.Type) *tree.Expr {
	return tree.Derived(tree.Expr{Op: tree.Cast, Type: t, Args: []*tree.Expr{e}})
}

// grainOf names the operand that may be truncated, and the units. A bound must be the start of the unit.
func grainOf(e *tree.Expr) (at int, units []string, bound *tree.Expr) {
	if e.Op == tree.Cast && e.Type.Is("date") {
		return 0, days, nil
	}
	if e.Op != tree.Call || !e.Func.Builtin || e.Names != nil {
		return 0, nil, nil
	}
	if e.Func.Name == "date" {
		return 0, days, nil
	}
	if len(e.Args) != 2 {
		return 0, nil, nil
	}
	switch e.Func.Name {
	case "date_trunc", "extract", "date_part":
		if e.Args[0].Op == tree.Literal {
			return 1, grains[strings.ToLower(e.Args[0].Text)], nil
		}
	case "<=", ">":
		at = 1
		fallthrough
	case ">=", "<":
		if bound = e.Args[1-at]; bound.Constant && bound.Op != tree.Once && (bound.Type == e.Args[at].Type || bound.Type.Is("date", "timestamp")) {
			return at, allGrains, bound
		}
	}
	return 0, nil, nil
}

// startsUnit is a condition for PostgreSQL. It also asks that the day before had 24 hours: a clock that is put
// back can strike midnight twice.
func startsUnit(bound *tree.Expr, t *tree.Type, unit string) string {
	step, length := "day", "24 hours"
	if unit == "hour" {
		step, length = "hour", "1 hour"
	}
	return fmt.Sprintf(`(SELECT CASE WHEN pg_catalog.isfinite(b) THEN pg_catalog.date_trunc('%s', b) %[2]s b AND
		(b %[3]s pg_catalog.date_trunc('%[4]s', b %[3]s INTERVAL '1 microsecond')) %[2]s INTERVAL '%[5]s' END
		FROM (SELECT CAST(%[6]s AS %[7]s)) AS s(b))`,
		unit, "OPERATOR(pg_catalog.=)", "OPERATOR(pg_catalog.-)", step, length, pgsql.Constant(bound), t.SQL)
}
