package ducksql

import (
	"fmt"
	"math"
	"slices"

	"accelproxy/eligibility"
	"accelproxy/eligibility/tree"
	"accelproxy/offload/pgsql"
)

func (p *printer) window(w *tree.Window) string {
	defer p.enter()()
	p.windowing = true
	partition, sql := p.exprs(w.Partition), ""
	if len(partition) > 0 {
		sql = "PARTITION BY " + list(mapped(partition, p.groupable))
	}
	if w.Frame&tree.FrameRange != 0 && (w.Start != nil || w.End != nil) {
		sql += " ORDER BY " + p.let(p.rangeKey(w)) + pgsql.Direction(w.Order[0])
	} else if key := p.leaderKey(w, partition); key != "" {
		sql += " ORDER BY " + key
	} else {
		sql += p.orderBy(w.Order)
	}
	if w.Frame&tree.FrameGiven != 0 {
		sql += pickWord(w.Frame, frameUnits) + " BETWEEN" + p.offset(w, w.Start) + pickWord(w.Frame, frameStarts) +
			" AND" + p.offset(w, w.End) + pickWord(w.Frame, frameEnds) + pickWord(w.Frame, frameExclusions)
	}
	return " OVER (" + sql + ")"
}

// noteLeaders finds the windows of which a filter keeps only each partition's first rows.
func (p *printer) noteLeaders(filter *tree.Expr) {
	switch {
	case filter == nil:
	case filter.Op == tree.And:
		for _, part := range filter.Args {
			p.noteLeaders(part)
		}
	case filter.Op == tree.Call && slices.Contains([]string{"=", "<=", "<"}, filter.Func.Name) && filter.Args[1].Constant:
		e := filter.Args[0]
		for e.Op == tree.Ref && e.Column.Def != nil {
			e = e.Column.Def
		}
		if e.Op == tree.Aggregate && e.Func.Name == "row_number" {
			p.leaders = append(p.leaders, e.Over.Window)
		}
	}
}

// leaderKey folds the order of such a window into one key, for DuckDB then finds the first rows without a sort.
func (p *printer) leaderKey(w *tree.Window, partition []value) string {
	if len(w.Order) < 2 || !slices.Contains(p.leaders, w) {
		return ""
	}
	// Where partitions are tiny, a sort is faster.
	const tiny = 0.25
	if p.statistics(firstOrigin(partition)).Share > tiny {
		return ""
	}
	return p.sortKey(w.Order)
}

var (
	frameUnits  = map[int32]string{tree.FrameRange: "RANGE", tree.FrameRows: "ROWS", tree.FrameGroups: "GROUPS"}
	frameStarts = map[int32]string{
		tree.FrameStartUnbounded: "UNBOUNDED PRECEDING", tree.FrameStartCurrent: "CURRENT ROW",
		tree.FrameStartPreceding: "PRECEDING", tree.FrameStartFollowing: "FOLLOWING",
	}
	frameEnds = map[int32]string{
		tree.FrameEndUnbounded: "UNBOUNDED FOLLOWING", tree.FrameEndCurrent: "CURRENT ROW",
		tree.FrameEndPreceding: "PRECEDING", tree.FrameEndFollowing: "FOLLOWING",
	}
	frameExclusions = map[int32]string{
		tree.FrameExcludeCurrent: "EXCLUDE CURRENT ROW", tree.FrameExcludeGroup: "EXCLUDE GROUP", tree.FrameExcludeTies: "EXCLUDE TIES",
	}
)

func pickWord(frame int32, words map[int32]string) string {
	for bit, word := range words {
		if frame&bit != 0 {
			return " " + word
		}
	}
	return ""
}

func (p *printer) offset(w *tree.Window, e *tree.Expr) string {
	if e == nil {
		return ""
	}
	v := p.expr(e)
	k := v.known
	if k == nil || k.null || k.integer < 0 || k.days < 0 || k.months < 0 || v.spelled || v.special || k.text != "" && k.text[0] == '-' {
		eligibility.Unsupportedf("a frame offset that is negative or not constant")
	}
	p.plan.CanFail = true
	switch {
	case !e.Type.Is("interval"):
	case w.Order[0].Expr.Type.Is("interval"):
		return " " + call("epoch_us", v.sql)
	case w.Order[0].Expr.Type.Is("time"):
		// As in a sum with a time, months and days do not count.
		return " " + fmt.Sprint(k.integer)
	}
	return " " + v.sql
}

// rangeKey is the key of a frame that reaches a distance from it, which no rank can stand for.
func (p *printer) rangeKey(w *tree.Window) string {
	v := p.expr(w.Order[0].Expr)
	calendar := false
	for _, e := range []*tree.Expr{w.Start, w.End} {
		if e != nil && e.Constant {
			k := p.constant(e).known
			calendar = calendar || k.days != 0 || k.months != 0
		}
	}
	switch {
	case class(v.typ) == "int":
		return cast(v.sql, "BIGINT")
	case class(v.typ) == "float":
		return cast(v.sql, "DOUBLE")
	case v.typ.Is("interval", "time"):
		return call("epoch_us", v.sql)
	case v.typ.Is("numeric") && v.fits():
		return v.asDecimal().sql
	case family(v.typ) == "moment" && !v.special && (!calendar || !v.typ.Is("timestamptz") || IsUTC(p.sessionZone().name)):
		return asTimestamp(v).sql
	}
	eligibility.Unsupportedf("this RANGE frame over %s", v.typ.SQL)
	return ""
}

func requirePositive(v value, function string) {
	if _, ok := v.within(1, math.MaxInt32); !ok {
		eligibility.Unsupportedf("%s without a positive constant", function)
	}
}

func ranking(g gathering) (value, bool) {
	if g.e.Func.Name == "ntile" {
		requirePositive(g.args[0], "ntile")
		return value{sql: cast(g.of("ntile", g.args[0].sql), "INTEGER")}, true
	}
	return value{sql: g.of(g.e.Func.Name)}, true
}

func neighbour(g gathering) (value, bool) {
	if g.e.Func.Name == "nth_value" {
		requirePositive(g.args[1], "nth_value")
	}
	results := g.args[:1:1]
	if len(g.args) == 3 {
		results = append(results, g.args[2])
	}
	results, form := align(results)
	args := mapped(g.args, sqlOf)
	over := func(part func(value) string) string {
		for i, v := range results {
			args[2*i] = part(v)
		}
		return g.of(g.e.Func.Name, args...)
	}
	if form.scaleSQL != "" {
		form.scaleSQL = over(value.ownScale)
	}
	return form.with(over(sqlOf)), true
}

// keepSigns has the sign of each float pass through a block beside it. DuckDB finds the first rows of each partition
// six times faster without a sort, but then turns -0 into 0.
func (p *printer) keepSigns(s *tree.Select) {
	numbers := slices.ContainsFunc(used(s.Out), func(c *tree.Column) bool { return c.Def.Op == tree.Aggregate && c.Def.Func.Name == "row_number" })
	if !numbers && (s.Limit == nil || p.correlated == 0) {
		return
	}
	for _, c := range used(tree.Columns(s.From)) {
		if v := p.values[c]; class(c.Type) == "float" {
			p.values[c] = v.with(choose(p.let(call("signbit", v.sql)), "(- abs("+v.sql+"))", v.sql))
		}
	}
}
