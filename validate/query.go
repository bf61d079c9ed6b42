package validate

import (
	"context"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"accelproxy/control/history"
	"accelproxy/eligibility/bind"
	"accelproxy/internal/sqltext"
	"accelproxy/internal/wire"
)

// checkQuery grades one statement. What the accelerator would not take is not run at all.
func (s session) checkQuery(ctx context.Context, name string, query wire.Request) (Item, error) {
	item := Item{Kind: queryItem, Name: name, Role: s.conn.Config().User, Shape: history.ShapeName(sqltext.Shape([]byte(query.SQL)))}
	top, err := bind.Parse(query.SQL)
	if err == nil {
		g := grading{session: s, item: &item, query: query, top: top}
		err = g.grade(ctx)
	}
	return s.settle(ctx, item, err)
}

// grading is the work on one query.
type grading struct {
	session
	item  *Item
	query wire.Request
	top   *pg.SelectStmt
	// strict is known from the first answer on. It is loosened where PostgreSQL's own answer is seen to vary.
	strict []strictness
	// tiesBroken is set once query has been given a total order.
	tiesBroken bool
}

func (g *grading) digest(types []uint32) *digest {
	if len(g.strict) != len(types) {
		g.strict = strictnessOf(g.top, types)
	}
	return newDigest(types, g.strict)
}

func (g *grading) answer(ctx context.Context, query wire.Request, ordered bool) (a answers, err error) {
	err = g.atOneCommit(ctx, g.item, query, func(pin) (same bool, err error) {
		a, err = g.both(ctx, query, g.digest, nil)
		return err == nil && a.same(ordered), err
	})
	return a, err
}

func (g *grading) grade(ctx context.Context) error {
	item, ordered := g.item, len(g.top.SortClause) > 0
	a, err := g.answer(ctx, g.query, ordered)
	if err != nil {
		return err
	}
	item.Grade, item.Source, item.Accelerator = OK, a.source.side(ordered), a.copy.side(ordered)
	if a.same(ordered) {
		return nil
	}
	// Ties may be the cause. Under a total order they cannot be.
	sorted := false
	if a.source.rows == a.copy.rows && (picksRows(g.top) || ordered && a.apart() == "") {
		var second answers
		if second, sorted = g.answerSorted(ctx, a); sorted {
			a, item.Source, item.Accelerator = second, second.source.side(true), second.copy.side(true)
		}
	}
	switch apart := a.apart(); {
	case sorted && a.same(true):
		item.Reason = "the same once ties are broken"
	case apart == "" && sorted && ordered && !a.inOrder():
		item.Grade, item.Reason = ProbablyNotOK, "the rows come in another order"
	case apart == "":
		item.Grade, item.Reason = ProbablyOK, g.allowance(a)
	default:
		item.Grade, item.Reason = ProbablyNotOK, apart
		if excuse := g.excuse(ctx, a); excuse != "" {
			item.Grade, item.Reason = ProbablyOK, apart+", but "+excuse
		}
	}
	return ctx.Err()
}

// answerSorted asks again with the ties broken, and goes on with that query if it can be answered.
func (g *grading) answerSorted(ctx context.Context, first answers) (a answers, answered bool) {
	query := g.query
	sql, complete, err := breakTies(query.SQL, first.source.types, g.strict)
	if query.SQL = sql; err == nil {
		a, err = g.answer(ctx, query, true)
	}
	if err != nil {
		return a, false
	}
	g.query, g.tiesBroken = query, complete
	a.source.elapsed, a.copy.elapsed = first.source.elapsed, first.copy.elapsed
	return a, true
}

// allowance says in what answers that are not apart may have differed.
func (g *grading) allowance(a answers) string {
	switch {
	case !a.source.whole():
		return fmt.Sprintf("it has over %d floats, whose totals agree within 0.01%%; all else is the same", mostApproximate)
	case slices.Contains(g.strict, approximate):
		return "each row's floats agree within 0.01%, and all else is the same"
	case slices.Contains(g.strict, unordered):
		return "an aggregate without ORDER BY gathered the same items in another order"
	}
	return "equal values are spelled differently, such as 1.0 and 1.00"
}

// excuse says why answers that are apart may both be right, or is "". It forgives only what varies in PostgreSQL's own
// answer, and compares the rest again.
func (g *grading) excuse(ctx context.Context, a answers) string {
	shuffled := g.query
	var construct string
	var err error
	if shuffled.SQL, construct, err = shuffleTies(g.query.SQL, g.tiesBroken); err != nil || construct == "" {
		return ""
	}
	for a.apart() != "" {
		varies, columns, err := g.variation(ctx, shuffled, a.source.types)
		switch {
		case err != nil && construct != summation:
			return "with " + construct + " the query may have more than one right answer"
		case err != nil, !varies, columns == nil && a.columnsApart() != nil:
			return ""
		}
		if columns == nil {
			break
		}
		g.strict = slices.Clone(g.strict)
		for _, i := range columns {
			if g.strict[i] == exact && isNumber(a.source.types[i]) {
				g.strict[i] = approximate
			} else {
				g.strict[i] = undecided
			}
		}
		if a, err = g.answer(ctx, g.query, false); err != nil {
			return "with " + construct + " the query has more than one right answer"
		}
	}
	return "PostgreSQL's own answer varies too, with the order in which rows reach " + construct
}

// shuffles leaves one chance in a thousand of missing that a single pair of rows is tied.
const shuffles = 10

// variation runs a query on the source with its ties in random orders, until its answer varies. It names the columns that
// then vary by themselves.
func (g *grading) variation(ctx context.Context, shuffled wire.Request, types []uint32) (varies bool, columns []int, err error) {
	err = g.atOneCommit(ctx, g.item, g.query, func(pin) (bool, error) {
		first := g.digest(types)
		err := g.readSource(ctx, g.query, first.add)
		for i := 0; i < shuffles && err == nil && columns == nil; i++ {
			other := answers{first, g.digest(types)}
			if err = g.readSource(ctx, shuffled, other.copy.add); other.apart() != "" {
				varies, columns = true, other.columnsApart()
			}
		}
		return true, err
	})
	return varies, columns, err
}
