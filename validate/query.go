package validate

import (
	"context"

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
		err = s.grade(ctx, &item, query, top)
	}
	return s.settle(ctx, item, err)
}

func (s session) answer(ctx context.Context, item *Item, query wire.Request, ordered bool) (a answers, err error) {
	err = s.atOneCommit(ctx, item, query, func(pin) (same bool, err error) {
		a, err = s.both(ctx, query, nil)
		return err == nil && a.same(ordered), err
	})
	return a, err
}

func (s session) grade(ctx context.Context, item *Item, query wire.Request, top *pg.SelectStmt) error {
	ordered := len(top.SortClause) > 0
	a, err := s.answer(ctx, item, query, ordered)
	if err != nil {
		return err
	}
	item.Grade, item.Source, item.Accelerator = OK, a.source.side(ordered), a.copy.side(ordered)
	if a.same(ordered) {
		return nil
	}
	// Ties may be the cause. Under a total order they cannot be.
	total, complete := false, false
	if a.source.rows == a.copy.rows && (picksRows(top) || a.sameRows()) {
		var second answers
		sorted := query
		if sorted.SQL, complete, err = breakTies(query.SQL, a.source.types); err == nil {
			second, err = s.answer(ctx, item, sorted, true)
		}
		if total = err == nil; total {
			query = sorted
			second.source.elapsed, second.copy.elapsed = a.source.elapsed, a.copy.elapsed
			a, item.Source, item.Accelerator = second, second.source.side(true), second.copy.side(true)
		}
	}
	switch apart := a.apart(); {
	case total && a.same(true):
		item.Reason = "the same once ties are broken"
	case total && a.sameRows():
		item.Grade, item.Reason = ProbablyNotOK, "the rows come in another order"
	case apart == "":
		item.Grade, item.Reason = ProbablyOK, "the hashes differ, but counts and summaries agree within 0.01%"
	default:
		item.Grade, item.Reason = ProbablyNotOK, apart
		if excuse := s.excuse(ctx, item, query, a.source, total && complete); excuse != "" {
			item.Grade, item.Reason = ProbablyOK, apart+", but "+excuse
		}
	}
	return ctx.Err()
}

// shuffles leaves one chance in a thousand of missing that a single pair of rows is tied.
const shuffles = 10

// excuse says why a query's answers may be far apart, or is "" if the source gives the same one however its
// ties fall.
func (s session) excuse(ctx context.Context, item *Item, query wire.Request, like *digest, tiesBroken bool) string {
	shuffled := query
	var construct string
	var err error
	if shuffled.SQL, construct, err = shuffleTies(query.SQL, tiesBroken); construct == "" {
		return ""
	}
	varies := false
	compare := func(pin) (bool, error) {
		first := newDigest(like.types)
		err := s.readSource(ctx, query, first.add)
		for i := 0; i < shuffles && err == nil && !varies; i++ {
			other := newDigest(like.types)
			err = s.readSource(ctx, shuffled, other.add)
			varies = answers{first, other}.apart() != ""
		}
		return true, err
	}
	if err == nil {
		err = s.atOneCommit(ctx, item, query, compare)
	}
	switch {
	case err != nil:
		return "with " + construct + " the query may have more than one right answer"
	case varies:
		return "PostgreSQL's own answer varies too, with how ties fall under " + construct
	}
	return ""
}
